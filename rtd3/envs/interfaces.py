"""Saying what an object is that does not follow Gymnasium's interface, and what to do with it."""

import inspect
from typing import Any

import gymnasium as gym
import numpy as np

from rtd3.envs.calls import BATCHED_REMEDY, MULTI_AGENT_REMEDY, OLD_API_REMEDY, Env
from rtd3.errors import Rtd3Error
from rtd3.spaces import trees
from rtd3.spaces.values import untracked

# By the names of their base classes, so that neither library needs to be imported.
_KNOWN = {
    ("pettingzoo", "AECEnv"): f"a PettingZoo environment. {MULTI_AGENT_REMEDY}",
    ("pettingzoo", "ParallelEnv"): f"a PettingZoo environment. {MULTI_AGENT_REMEDY}",
    ("stable_baselines3", "VecEnv"): (
        "a Stable-Baselines3 VecEnv. Give env= the id or the function that makes one copy, and "
        "set env.num_envs. Leave out VecNormalize and VecFrameStack: rtd3 scales and remembers "
        "observations by itself."
    ),
}


def other_library(kind: type) -> str | None:
    """What this class is and what to do, if it is a well-known other interface."""
    bases = ((base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__)
    return next((_KNOWN[base] for base in bases if base in _KNOWN), None)


def check_class(kind: type, label: str) -> None:
    """For a registered id, which `gymnasium.make` turns into a single environment."""
    if known := other_library(kind):
        raise Rtd3Error(f"{label} is {known}")
    if issubclass(kind, gym.Env):
        return
    if issubclass(kind, gym.vector.VectorEnv):
        raise Rtd3Error(
            f"{label} is a vector environment, which gymnasium.make cannot make. "
            f"Name its class: env={kind.__module__}:{kind.__qualname__}."
        )
    raise Rtd3Error(f"{label} is not a gymnasium.Env. {OLD_API_REMEDY}")


def check_interface(env: Any, label: str) -> None:
    if known := other_library(type(env)):
        raise Rtd3Error(f"{label} is {known}")
    is_vector = isinstance(env, gym.vector.VectorEnv)
    if not (is_vector or isinstance(env, gym.Env)):
        if hasattr(env, "num_envs"):
            raise Rtd3Error(f"{label} is a batch of {env.num_envs} copies. {BATCHED_REMEDY}")
        raise Rtd3Error(
            f"{label} made a {type(env).__name__}, not a gymnasium.Env. "
            f"Does it use the old Gym API? {OLD_API_REMEDY}"
        )
    for space in ("observation_space", "action_space"):
        name = "single_" * is_vector + space
        if not isinstance(getattr(env, name, None), gym.Space):
            raise Rtd3Error(f"{label}: set self.{name} to one of gymnasium.spaces in __init__.")
    try:
        inspect.signature(env.unwrapped.reset).bind(seed=0)
    except TypeError:
        raise Rtd3Error(
            f"{label}: reset() takes no seed, as in the old Gym API. {OLD_API_REMEDY}"
        ) from None


def check_single(env: Env, obs: Any, label: str) -> None:
    """Simulators on a GPU are often a `gymnasium.Env` whose every array has a row for each copy."""
    name = "single_observation_space"
    space = env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else env.observation_space
    try:
        shapes = [(np.shape(untracked(trees.at(obs, x))), y) for x, y in trees.leaves_of(space)]
    except (LookupError, TypeError, ValueError, AttributeError):
        return  # Reading the observation says what is wrong with it.
    # For each array, the length of a leading axis that its space lacks.
    counts = {shape[0] if shape and shape[1:] == leaf.shape else 0 for shape, leaf in shapes}
    if len(counts) == 1 and (count := counts.pop()) > 1:
        raise Rtd3Error(
            f"{label} is a batch of {count} copies: reset() returned {count} observations at once. "
            f"{BATCHED_REMEDY} If it is one copy, give its observation_space that leading axis."
        )
