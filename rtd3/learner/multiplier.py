"""The price of passing a limit. A PI controller sets it, as in PID-Lagrangian (Stooke et al.,
2020), from what the training episodes come to.

It has no unit: at 1, a typical excess of the limit weighs as much as a typical reward. The
controller moves its logarithm, since the right price may lie anywhere over some powers of ten.
"""

import math
from dataclasses import dataclass

_LEAST, _FIRST, _MOST = 0.03, 0.3, 30.0
_E_FOLD = 4000  # steps. It changes no quicker, so that the policy can follow.
_PROPORTIONAL, _SMOOTHING = 1.0, 2000  # the gain; steps
_MARGIN = 0.5  # It aims this far inside the limit, in the unit of its error.
_BACKLOG = 4000  # steps for which it goes on rising after one bad episode
_RECENT = 20  # episodes


@dataclass
class Multiplier:
    integral: float = math.log(_FIRST)
    error: float = 0.0  # smoothed
    owed: float = 0.0  # error that has yet to count
    count: int = 0  # of the episodes. Of the recent ones:
    mean: float = 0.0
    variance: float = 0.0
    steps: float = 0.0

    @property
    def value(self) -> float:
        return math.exp(self.integral + _PROPORTIONAL * self.error)

    def add(self, mean: float, steps: int, limit: float) -> None:
        """An episode's. Each counts alike, however long it was, as it does in an evaluation."""
        self.count += 1
        rate, gap = 1 / min(self.count, _RECENT), mean - self.mean
        self.mean, self.steps = self.mean + rate * gap, self.steps + rate * (steps - self.steps)
        self.variance = (1 - rate) * (self.variance + rate * gap**2)
        # Where a rare event has a small limit, that limit is the finer measure.
        unit = min(math.sqrt(self.variance), abs(limit) or math.inf)
        excess = mean - limit
        error = excess / unit + _MARGIN if unit else math.copysign(bool(excess), excess)
        # An episode far past the limit counts in full, by a unit in each of those after it.
        self.owed = min(self.owed + max(error, -1), _BACKLOG / self.steps)
        now = min(self.owed, 1)
        self.owed -= now
        self.error += min(self.steps / _SMOOTHING, 1) * (now - self.error)
        moved = self.integral + now * self.steps / _E_FOLD
        self.integral = min(max(moved, math.log(_LEAST)), math.log(_MOST))
