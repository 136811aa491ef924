"""Keeping one wrong reward from drowning all the others.

A wrong reading and a rare prize look alike until the prize comes again. So the store keeps every
reward as it was paid, and batches hold it at a limit that follows the sizes which have recurred.
"""

import bisect
import math
from typing import Any

import numpy as np

_HEADROOM = 30  # the limit, in multiples of the largest size that has recurred
_TIMES, _STEPS_PER_TIME, _MOST_TIMES = 3, 10_000, 256  # what counts as recurring
_BURST = 20  # Within so many steps, rewards past the limit are one event.
_ENDING = 1e4  # A goal or a crash may pay this many times more, the first time too.
_SETTLED = 100  # Fewer rewards say too little of what is usual to call one odd.


def held(rewards: np.ndarray, limit: float) -> np.ndarray:
    """A prize must stay worth seeking, or it would not recur. A penalty that is too mild will."""
    limit = min(limit, 3e38)  # as float32
    return np.where(rewards < -limit, -limit / 10, np.minimum(rewards, limit))


class RewardLimit:
    def __init__(self) -> None:
        self._sizes: list[float] = []  # the largest, in rising order
        self.steps, self._trusted = 0, 0.0
        self._extreme, self._extreme_step = 0.0, 0
        self._event_step = -_BURST
        self._told = 0  # of the two notes

    def _recurring(self) -> float:
        times = min(_TIMES + self.steps // _STEPS_PER_TIME, len(self._sizes))
        return self._sizes[-times] if times else 0.0

    @property
    def value(self) -> float:
        return _HEADROOM * max(self._recurring(), self._trusted) or math.inf

    def trust(self, reward: float) -> None:
        self._trusted = max(self._trusted, abs(reward))

    def add(self, reward: float, terminated: bool) -> None:
        self.steps, size, sizes = self.steps + 1, abs(reward), self._sizes
        if terminated and size <= _ENDING * self._recurring():
            self.trust(size)
        if size > (sizes[0] if len(sizes) == _MOST_TIMES else 0):
            if size > abs(self._extreme):
                self._extreme, self._extreme_step = reward, self.steps
            if size > self.value:
                if self.steps < self._event_step + _BURST:
                    return
                self._event_step = self.steps
            bisect.insort(sizes, size)
            del sizes[:-_MOST_TIMES]

    def news(self) -> str | None:
        """What the user should know: once when a reward is held back, and once if that ends."""
        beyond = abs(self._extreme) > self.value
        if self._told == 0 and beyond and self.steps >= _SETTLED:
            self._told = 1
            return (
                f"At step {self._extreme_step:,} the reward was {self._extreme:.6g}, far beyond "
                f"all others. It counts as {held(np.array(self._extreme), self.value):.3g} "
                "unless rewards of its size keep coming."
            )
        if self._told == 1 and not beyond:
            self._told = 2
            return (
                "Rewards of that size keep coming, so they now count in full. "
                "If they are faults, remove them with the wrapper ClipReward."
            )
        return None

    def state_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
