"""Whether an episode repeats, and whether two copies of an environment can live side by side."""

from itertools import count
from typing import Any

import numpy as np

from rtd3.data.controller import Driver, driver_for
from rtd3.envs import calls
from rtd3.envs.generators import preserved_generators
from rtd3.envs.make import Env
from rtd3.settings import Settings
from rtd3.spaces.layout import Layout
from rtd3.spaces.masks import bare
from rtd3.spaces.trees import map_leaves
from rtd3.spaces.values import untracked

_REFERENCE_TRIALS = 6
# The odds at which the test ends. Independent copies reach the upper at most once in so many.
_INDEPENDENT, _SHARED = 0.03, 1e4
_WIN, _TIE, _LOSS = 1.8, 0.5, 0.2  # Their mean is at most 1 where wins and losses are as likely.


def trace(env: Env, layout: Layout, seed: int, driver: Driver, steps: int) -> list[Any]:
    """The observations and rewards of an episode's first `steps`."""
    obs = calls.reset(env, seed)
    driver.reset(seed)
    seen: list[Any] = [_contents(layout.obs.encoded(obs))]
    for _ in range(steps):
        obs, reward, terminated, truncated, _ = calls.step(env, driver.act(obs))
        seen += [_contents(layout.obs.encoded(obs)), reward]
        if terminated or truncated:
            break
    return seen


def share_state(moved: Env, other: Env, layout: Layout, settings: Settings) -> bool:
    """Whether resetting `other` changes what `moved` does next, as with one global simulator.

    Readings may be noisy and seeds ignored, so this is a sequential sign test (Wald, 1945): of two
    trials, is the one in which `other` was reset the more unusual?
    """
    driver = driver_for(settings, layout, level=0.5)

    def numbers(obs: Any) -> np.ndarray:
        return np.concatenate([*layout.obs.encoded(obs).values()], axis=None, dtype=float)

    def trial(other_seed: int | None = None) -> np.ndarray:
        """What an episode's second step changes, and pays."""
        obs = calls.reset(moved, 0)
        driver.reset(0)
        obs, _, terminated, truncated, _ = calls.step(moved, driver.act(obs))
        before = numbers(obs)
        if terminated or truncated:
            return np.zeros(len(before) + 1)
        action = driver.act(obs)
        if other_seed is not None:
            with preserved_generators():
                calls.reset(other, other_seed)
        obs, reward, *_ = calls.step(moved, action)
        return np.append(numbers(obs) - before, reward)

    if moved.unwrapped is other.unwrapped:
        return True
    try:
        with preserved_generators():
            usual = [trial()]
            if np.array_equal(usual[0], trial(1)):
                return False
            usual += [trial() for _ in range(_REFERENCE_TRIALS - 1)]
            odds, seeds, rng = 1.0, count(2), np.random.default_rng(0)
            while _INDEPENDENT < odds < _SHARED:
                # In random order, so that no drift or cycle of the environment favours either.
                order = rng.permutation(2).tolist()
                pair = {reset: trial(next(seeds) if reset else None) for reset in order}
                alone, disturbed = (_distance(pair[reset], usual) for reset in (0, 1))
                odds *= _WIN if disturbed > alone else _LOSS if disturbed < alone else _TIE
                usual.append(pair[0])
            return odds >= _SHARED
    except Exception:
        return False  # The real episodes will meet the fault, and say at which step.


@np.errstate(under="ignore")
def _distance(trial: np.ndarray, usual: list[np.ndarray]) -> float:
    """In deviations, of the reading that lies furthest out."""
    return float(np.max(np.abs(trial - np.mean(usual, axis=0)) / (np.std(usual, axis=0) + 1e-30)))


def resets_alike(env: Any) -> bool:
    """Whether a seed gives the same first observation again. `env` may be a vector environment."""
    with preserved_generators():
        first, _, again = (_contents(calls.reset(env, seed)) for seed in (0, 1, 0))
    return bool(first == again)


def _contents(obs: Any) -> Any:
    return map_leaves(lambda x: np.asarray(untracked(x)).tobytes(), bare(obs))
