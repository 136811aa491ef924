"""What `rtd3.load` returns."""

import math
from typing import Any, Protocol

from rtd3.errors import Rtd3Error


class Policy(Protocol):
    def reset(self) -> None:
        """Forget the past. Call it at the start of each episode."""

    def act(self, obs: Any, reward: float | None = None) -> Any:
        """The action for `obs`, in the environment's own units.

        `reward` is the one that came with `obs`. Only a policy trained with
        `model.prev_reward=true` reads it, and not at an episode's first step.
        """


def required_reward(reward: float | None) -> float:
    if reward is None or not math.isfinite(reward):
        raise Rtd3Error(
            f"This policy was trained with model.prev_reward=true, and got the reward {reward}. "
            "After an episode's first step, call act(obs, reward)."
        )
    return reward
