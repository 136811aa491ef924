"""An environment's `compute_reward` and `compute_terminated`, called on many goals at once."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from rtd3.envs.make import Env
from rtd3.envs.observations import GOAL_KEYS, has_goals
from rtd3.errors import Rtd3Error

# Batched calls that are compared with single ones before they are trusted.
_TRIALS = 10


class _UnreadableInfo(Mapping[str, Any]):
    """Stands in for the infos of a batch, and notes any attempt to read them."""

    touched = False

    def _refuse(self) -> Any:
        self.touched = True
        raise LookupError

    def __getitem__(self, key: str) -> Any:
        return self._refuse()

    def __iter__(self) -> Iterator[str]:
        return iter(self._refuse())

    def __len__(self) -> int:
        return int(self._refuse())


class GoalFunction:
    """Calls `f(achieved, desired, info)` once per batch if it can, and else once per goal."""

    def __init__(self, find: Callable[[], Callable[..., Any]]) -> None:
        self._find = find  # Looked up at each call: the environment may have been made anew.
        self._batched = True
        self._trials = 0

    def __call__(
        self, achieved: np.ndarray, desired: np.ndarray, info: Callable[[int], dict[str, Any]]
    ) -> np.ndarray:
        function = self._find()
        # One goal says nothing about whether the function can take many.
        telling = len(achieved) > 1
        together = (
            self._together(function, achieved, desired) if self._batched and telling else None
        )
        if together is not None and self._trials >= _TRIALS:
            return together
        singly = np.array(
            [function(achieved[i], desired[i], info(i)) for i in range(len(achieved))], np.float64
        ).reshape(len(achieved))
        if telling:
            self._trials += 1
            self._batched = together is not None and np.allclose(together, singly)
        return singly

    @staticmethod
    def _together(
        function: Callable[..., Any], achieved: np.ndarray, desired: np.ndarray
    ) -> np.ndarray | None:
        info = _UnreadableInfo()
        try:
            result = np.asarray(function(achieved, desired, info), np.float64)
        except Exception:
            return None  # A real fault shows again in the single calls.
        if info.touched:
            return None
        if result.shape == () and result == 0 and _is_constant(function):
            return np.zeros(len(achieved))
        return result.reshape(-1) if result.size == len(achieved) else None

    def state_dict(self) -> dict[str, Any]:
        return {"batched": self._batched, "trials": self._trials}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._batched, self._trials = state["batched"], state["trials"]


def _is_constant(function: Callable[..., Any]) -> bool:
    """Whether `function` reads no goal at all, as `compute_terminated` of a continuing task."""
    try:
        return function(None, None, None) is False
    except Exception:
        return False


def require_goals(env: Env) -> None:
    """Refuse an environment that lacks Gymnasium-Robotics' goal interface."""
    space = env.observation_space
    if not has_goals(space):
        raise Rtd3Error(
            "replay.her=true needs goals, and this environment has none: its observation must be "
            "a Dict with achieved_goal and desired_goal. Add them, or set replay.her=false."
        )
    assert isinstance(space, gym.spaces.Dict)
    achieved, desired = (space[key] for key in GOAL_KEYS)
    arrays = (gym.spaces.Box, gym.spaces.MultiBinary, gym.spaces.Discrete, gym.spaces.MultiDiscrete)
    if not isinstance(desired, arrays) or achieved.shape != desired.shape:
        raise Rtd3Error(
            "replay.her=true needs achieved_goal and desired_goal to be arrays of one shape, "
            f"not {achieved} and {desired}."
        )
    if not env.has_wrapper_attr("compute_reward"):
        raise Rtd3Error(
            "replay.her=true needs the environment to have "
            "compute_reward(achieved_goal, desired_goal, info). Add it, or set replay.her=false."
        )
