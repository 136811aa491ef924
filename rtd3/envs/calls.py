"""`reset` and `step`, with what they return checked."""

import math
from typing import Any

import numpy as np

from rtd3.envs.make import OLD_API_REMEDY, Env
from rtd3.errors import Rtd3Error


def reset(env: Env, seed: int) -> Any:
    """Start an episode, and return its first observation."""
    result: Any = env.reset(seed=seed)
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
        raise Rtd3Error(f"reset() did not return (obs, info): the old Gym API? {OLD_API_REMEDY}")
    return result[0]


def step(env: Env, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
    try:
        result: Any = env.step(action)
    except ValueError as error:
        # Behind a wrapper, the old API's four values fail inside Gymnasium.
        if "(expected 5, got 4)" not in str(error):
            raise
        result = ()
    if not (isinstance(result, tuple | list) and len(result) == 5):
        raise Rtd3Error(f"step() did not return five values: the old Gym API? {OLD_API_REMEDY}")
    obs, reward, terminated, truncated, info = result
    try:
        number = float(reward.item() if isinstance(reward, np.ndarray) else reward)
    except (TypeError, ValueError):
        number = math.nan
    if not abs(number) < 3e38:
        raise Rtd3Error(f"The reward is {reward}. Make step() return one finite number for it.")
    return obs, number, bool(terminated), bool(truncated), info if isinstance(info, dict) else {}


def success(info: dict[str, Any]) -> bool | None:
    """What the `info` of an episode's last step says of its success, if anything."""
    value = info.get("is_success", info.get("success"))
    return None if value is None else bool(np.all(value))
