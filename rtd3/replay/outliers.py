"""What the learner must know of rare, large rewards. No reward is changed."""

import math
from typing import Any, NamedTuple

import numpy as np

_BURST = 20  # Within so many steps, rewards belong to one event.
_SETTLED = 100  # Fewer rewards say too little of what is usual to call one odd.
_RARE = 40  # times the mean size of a reward that is not zero
_STEPS_PER_PULL = 1000


class Tail(NamedTuple):
    """Both are in the rewards' units, and infinite where no reward lies beyond them."""

    # A larger reward has this size in the statistics that set the values' unit. In a unit that
    # fitted it, the critics would learn each such event by heart, and nothing of its causes.
    rare: float = math.inf
    # While the largest reward stands alone, the threshold of a Huber loss. It grows with the run,
    # so that one step weighs no more than a small share of all the others.
    huber: float = math.inf


class RewardOutliers:
    def __init__(self) -> None:
        self.steps, self._paid, self._total = 0, 0, 0.0
        self._largest, self._step, self._second = 0.0, 0, 0.0  # of the two largest events
        self._named = 0.0

    def add(self, rewards: np.ndarray) -> None:
        for reward in rewards.tolist():
            self.steps, size = self.steps + 1, abs(reward)
            self._paid, self._total = self._paid + bool(size), self._total + size
            if size > self._second:
                if self.steps >= self._step + _BURST or not self._largest:
                    self._second = min(size, abs(self._largest))
                    self._step = self.steps if size > abs(self._largest) else self._step
                self._largest = max(self._largest, reward, key=abs)

    @property
    def _stands_alone(self) -> bool:
        """Whether its square exceeds all the others' together, were each as large as the second."""
        return 0 < self._second * math.sqrt(self.steps) < abs(self._largest)

    @property
    def tail(self) -> Tail:
        if self._stands_alone:
            return Tail(self._second, self._second * max(self.steps / _STEPS_PER_PULL, 2))
        rare = _RARE * self._total / max(self._paid, 1)
        return Tail(rare) if rare < abs(self._largest) else Tail()

    def hides_losses(self, steps: int) -> bool:
        """Whether a loss has recurred that outweighs all that so many steps earn on average."""
        recurs = self._second and not self._stands_alone
        return bool(recurs and -self._largest > 2 * steps * self._total / self.steps)

    def news(self) -> str | None:
        if not self._stands_alone or self._named == self._largest or self.steps < _SETTLED:
            return None
        self._named = self._largest
        return (
            f"At step {self._step:,} the reward was {self._largest:.6g}, far beyond all others. It "
            "is learnt as it was paid. If it was a fault, remove such with the wrapper ClipReward."
        )

    def state_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
