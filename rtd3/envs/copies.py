"""Whether an episode repeats, and whether two copies of an environment can live side by side."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from rtd3.envs import calls
from rtd3.envs.generators import preserved_generators
from rtd3.envs.layout import Layout
from rtd3.envs.make import Env


def trace(env: Env, layout: Layout, seed: int, actions: Iterable[Any]) -> list[bytes | float]:
    """The observations and rewards of an episode, until it or `actions` ends."""
    seen: list[bytes | float] = [layout.obs.encode(calls.reset(env, seed)).tobytes()]
    for action in actions:
        obs, reward, terminated, truncated, _ = calls.step(env, action)
        seen += [layout.obs.encode(obs).tobytes(), reward]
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
            yield layout.actions.apply(np.full(layout.actions.size, 0.5, np.float32))[0]

    def seen(disturb: bool) -> list[bytes | float]:
        return trace(moved, layout, 0, actions(disturb))

    try:
        with preserved_generators():
            alone = seen(False)
            return seen(True) != alone and seen(False) == alone
    except Exception:
        return False  # The real episodes will meet the fault, and say at which step.
