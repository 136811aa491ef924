"""`reset`, `step` and `close`, with what they return checked."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from rtd3.errors import Rtd3Error, describe
from rtd3.spaces.values import untracked
from rtd3.system.progress import say

Env = gym.Env[Any, Any]
Outcome = tuple[Any, float, bool, bool, dict[str, Any]]

OLD_API_REMEDY = (
    "Port it to Gymnasium: subclass gymnasium.Env, let reset(*, seed=None, options=None) return "
    "(obs, info), and step(action) return (obs, reward, terminated, truncated, info)."
)
BATCHED_REMEDY = (
    "Make it a gymnasium.vector.VectorEnv, as ManiSkill's ManiSkillVectorEnv does: with num_envs, "
    'single_observation_space, single_action_space and metadata["autoreset_mode"].'
)
MULTI_AGENT_REMEDY = (
    "It has several agents, and rtd3 trains one. Wrap it in a gymnasium.Env whose step() plays the "
    "other agents' moves, or one that joins all agents in Dict spaces and pays one reward."
)


def exited(request: SystemExit) -> Rtd3Error:
    """Let through, an exit code of 0 would pass for a finished job."""
    return Rtd3Error(
        f"The environment called sys.exit({request.code!r}). "
        "To end an episode, return terminated or truncated; for a fault, raise an exception."
    )


def reset(env: Env, seed: int) -> Any:
    """Start an episode, and return its first observation."""
    return reset_with_info(env, seed)[0]


def reset_with_info(env: Env, seed: int) -> tuple[Any, dict[str, Any]]:
    try:
        result: Any = env.reset(seed=seed)
    except SystemExit as request:
        raise exited(request) from None
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
        raise Rtd3Error(f"reset() did not return (obs, info): the old Gym API? {OLD_API_REMEDY}")
    return result


def step(env: Env, action: Any) -> Outcome:
    return checked(*five_values(env, action))


def five_values(env: Any, action: Any) -> Any:
    """The step of a single or a vector environment."""
    try:
        result: Any = env.step(action)
    except SystemExit as request:
        raise exited(request) from None
    except ValueError as error:
        # Behind a wrapper, the old API's four values fail inside Gymnasium.
        if "(expected 5, got 4)" not in str(error):
            raise
        result = ()
    if not (isinstance(result, (tuple, list)) and len(result) == 5):
        raise Rtd3Error(f"step() did not return five values: the old Gym API? {OLD_API_REMEDY}")
    return result


def checked(obs: Any, reward: Any, terminated: Any, truncated: Any, info: Any) -> Outcome:
    try:
        if not isinstance(reward, (float, int, np.floating)):
            reward = untracked(reward)
            reward = reward.item() if isinstance(reward, np.ndarray) else reward
        number = float(reward)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not abs(number) < 3e38:
        raise Rtd3Error(
            f"The reward is {reward!s:.200}. Make step() return one finite number for it."
            f"{_why_several(reward)}"
        )
    info = info if isinstance(info, dict) else {}
    try:
        return obs, number, bool(terminated), bool(truncated), info
    except (ValueError, RuntimeError):
        raise Rtd3Error(
            f"terminated and truncated are {terminated} and {truncated}. "
            "Make step() return one bool for each."
        ) from None


def _why_several(reward: Any) -> str:
    if isinstance(reward, dict):
        return f" Is there one for each agent? {MULTI_AGENT_REMEDY}"
    if isinstance(reward, list | np.ndarray) and len(reward) > 1:
        return f" Is the environment a batch of {len(reward)} copies? {BATCHED_REMEDY}"
    return ""


def close(env: Env) -> None:
    """By now the work is done, and a fault here must neither undo it nor hide another."""
    try:
        env.close()
    except (Exception, SystemExit) as error:
        say(f"warning: The environment's close() failed ({describe(error)}).")


@contextlib.contextmanager
def closing(env: Env) -> Iterator[Env]:
    try:
        yield env
    finally:
        close(env)
