"""An environment's `compute_reward` and `compute_terminated`, called on many goals at once."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from rtd3.envs.make import Env, layers
from rtd3.errors import Rtd3Error
from rtd3.spaces.observations import GOAL_KEYS, has_goals
from rtd3.spaces.values import untracked

# Batched calls that are compared with single ones before they are trusted.
_TRIALS = 10
# Lends the environment to ask. Its functions may change it: AntMaze's draw a new goal.
Judge = Callable[[], contextlib.AbstractContextManager[Env]]


class _UnreadableInfo(Mapping[str, Any]):
    """Stands in for the infos of a batch, and notes any attempt to read them."""

    touched = False

    def _refuse(self, *_: Any) -> Any:
        self.touched = True
        raise LookupError

    __getitem__ = __iter__ = __len__ = _refuse


class GoalFunction:
    """Calls `f(achieved, desired, info)` once per batch if it can, and else once per goal."""

    def __init__(self, name: str, judge: Judge) -> None:
        self._name, self._judge = name, judge
        self._batched = True
        self._trials = 0

    def __call__(
        self, achieved: np.ndarray, desired: np.ndarray, info: Callable[[int], dict[str, Any]]
    ) -> np.ndarray:
        with self._judge() as env:
            function, together = env.get_wrapper_attr(self._name), None
            # One goal says nothing about whether the function can take many.
            if (telling := len(achieved) > 1) and self._batched:
                together = _batched(function, achieved, desired)
            if together is not None and self._trials >= _TRIALS:
                return together
            results = [function(achieved[i], desired[i], info(i)) for i in range(len(achieved))]
            singly = np.array(untracked(results), np.float64).reshape(len(achieved))
        if telling:
            self._trials += 1
            self._batched = together is not None and np.allclose(together, singly)
        return singly

    def state_dict(self) -> dict[str, Any]:
        return {"batched": self._batched, "trials": self._trials}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._batched, self._trials = state["batched"], state["trials"]


def _batched(function: Any, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray | None:
    """None if it cannot take a batch."""
    info = _UnreadableInfo()
    try:
        result = np.asarray(untracked(function(achieved, desired, info)), np.float64)
        if info.touched:
            return None
        # `compute_terminated` of a continuing task reads no goal at all.
        if result.shape == () and result == 0 and function(None, None, None) is False:
            return np.zeros(len(achieved))
        return result.reshape(len(achieved))
    except Exception:
        return None  # A real fault shows again in the single calls.


@contextlib.contextmanager
def restored(env: Env) -> Iterator[Env]:
    """Lend a copy that is in use: its attributes, small arrays and generators are put back."""

    def kept(value: Any) -> Any:
        if isinstance(value, np.random.Generator):
            return value.bit_generator.state
        is_small = isinstance(value, np.ndarray) and value.size <= 1024 and value.flags.writeable
        return copy.copy(value) if is_small else None

    before = [(vars(layer), dict(vars(layer))) for layer in layers(env)]
    contents = [(value, kept(value)) for _, values in before for value in values.values()]
    try:
        yield env
    finally:
        for attributes, values in before:
            attributes.update(values)
        for value, content in contents:
            if isinstance(value, np.random.Generator):
                value.bit_generator.state = content
            elif content is not None:
                value[...] = content


def implements(env: Env, name: str, goal: np.ndarray) -> bool:
    """Whether `env` has a goal function of this name that is more than `GoalEnv`'s stub."""
    if not env.has_wrapper_attr(name):
        return False
    try:
        env.get_wrapper_attr(name)(goal, goal, {})
    except Exception as error:  # Any other may come from the made-up arguments.
        return not isinstance(error, NotImplementedError)
    return True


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
    with restored(env):
        rewards = implements(env, "compute_reward", np.zeros(desired.shape or (), desired.dtype))
    if not rewards:
        raise Rtd3Error(
            "replay.her=true needs the environment to have "
            "compute_reward(achieved_goal, desired_goal, info). Add it, or set replay.her=false."
        )
