"""How far ahead the agent looks, where nobody has set `algo.gamma`.

The farther it looks, the more noise its values carry, so the horizon is as short as the episodes
allow. The values bootstrap through a time limit. With a horizon beyond the steps that are left
on average, half an episode, they would count costs that never come, and ending early would pay.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

_SHORTEST, LONGEST = 20, 300  # steps
_LEAST_SHARE, _MOST_SHARE = 1 / 6, 1 / 2  # of the longest episode
_FIRST, _GROWTH = 50, 0.2  # the most at first, and what that gains with the root of the steps
_RECENT = 50  # episodes


@dataclass
class Horizon:
    steps: int = 0
    longest: int = 0  # steps of an episode, also of one that is still running
    endings: int = 0  # episodes that ended by themselves
    until_end: float = 0.0  # their recent mean length: an end counts only if it is in view

    def add(self, steps: np.ndarray, terminated: np.ndarray) -> None:
        """For each new step: its number in its episode, from 1, and whether it terminated."""
        numbers = steps.tolist()
        self.steps, self.longest = self.steps + len(numbers), max([self.longest, *numbers])
        for length in steps[terminated].tolist():
            self.endings += 1
            self.until_end += (length - self.until_end) / min(self.endings, _RECENT)

    @property
    def gamma(self) -> float:
        wanted = max(self.until_end, _LEAST_SHARE * self.longest)
        most = min(_MOST_SHARE * self.longest, _FIRST + _GROWTH * self.steps**0.5, LONGEST)
        return 1 - 1 / max(min(wanted, most), _SHORTEST)

    def state_dict(self) -> dict[str, Any]:
        return asdict(self)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
