"""Whether an episode repeats, and whether two copies of an environment can live side by side."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from rtd3.envs import calls
from rtd3.envs.generators import preserved_generators
from rtd3.envs.layout import Layout
from rtd3.envs.make import Env, layers
from rtd3.envs.masks import bare
from rtd3.envs.values import untracked


def trace(
    env: Env, layout: Layout, seed: int, outputs: Iterable[np.ndarray]
) -> list[bytes | float]:
    """The observations and rewards of an episode, until it ends or a policy's `outputs` do."""
    obs = calls.reset(env, seed)
    seen: list[bytes | float] = [layout.obs.fingerprint(obs)]
    for output in outputs:
        action = layout.actions.single(layout.legal(output, obs))
        obs, reward, terminated, truncated, _ = calls.step(env, action)
        seen += [layout.obs.fingerprint(obs), reward]
        if terminated or truncated:
            break
    return seen


def share_state(moved: Env, other: Env, layout: Layout) -> bool:
    """Whether resetting `other` changes what `moved` does next, as with one global simulator."""

    def actions(disturb: bool) -> Iterator[Any]:
        for step in range(2):
            if step and disturb:
                with preserved_generators():
                    calls.reset(other, 1)
            yield np.full((1, layout.actions.size), 0.5)

    def seen(disturb: bool) -> list[bytes | float]:
        return trace(moved, layout, 0, actions(disturb))

    if moved.unwrapped is other.unwrapped:
        return True
    try:
        with preserved_generators():
            alone = seen(False)
            return seen(True) != alone and seen(False) == alone
    except Exception:
        return False  # The real episodes will meet the fault, and say at which step.


def unsaved_statistics(env: Env, probe: bool = False) -> str | None:
    """A warning if a wrapper carries statistics from episode to episode.

    Gymnasium's are known by their attributes. `probe` tries resets to find others.
    """
    found = [x for x in layers(env) if vars(x).keys() & {"obs_rms", "return_rms"}]
    if not found and probe and env is not env.unwrapped:
        with preserved_generators():
            # The innermost wrapper that does not repeat, around something that does.
            for layer in layers(env):
                if _repeats(layer):
                    break
                found = [] if layer is env.unwrapped else [layer]
    if not found:
        return None
    return (
        f"The wrapper {type(found[0]).__name__} depends on earlier episodes, as running statistics "
        "do. Those are not saved, so an evaluated, resumed or deployed policy gets other inputs "
        "than it was trained on. Remove it: rtd3 scales observations and rewards by itself."
    )


def _repeats(env: Env) -> bool:
    first, _, again = (_numbers(calls.reset(env, seed)) for seed in (0, 1, 0))
    return first == again


def _numbers(obs: Any) -> Any:
    obs = bare(obs)
    if isinstance(obs, dict | tuple):
        return [_numbers(part) for part in (obs.values() if isinstance(obs, dict) else obs)]
    return np.asarray(untracked(obs)).tobytes()
