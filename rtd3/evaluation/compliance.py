"""How surely a policy keeps its limits.

The best return is had at a limit's edge, so of the policies that look within it on a few episodes,
the best is mostly one that is not. And a rare breach takes hundreds of episodes to show.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rtd3.evaluation.comparison import Contender
from rtd3.runs.limits import excess

_ERRORS = 2  # standard errors, by which a mean must lie within its limit
_UNSEEN = 3  # Episodes that were not played may vary so many times as much as training's.
_MOST_STEPS, _MOST_EPISODES = 50_000, 1000


class Breach(NamedTuple):
    """The lower, the better. Both are 0 for a policy that is surely within its limits."""

    shown: float  # the excess of the means
    possible: float  # that of the means with their errors


def affordable(steps: int, length: int) -> int:
    """The most episodes of that `length` for one policy, after so many `steps` of training."""
    return min(min(steps // 2, _MOST_STEPS) // length, _MOST_EPISODES)


@dataclass
class Compliance:
    limits: dict[str, float]
    deviations: dict[str, float]  # of the latest training episodes' means
    least: int  # episodes
    most: int

    def of(self, who: Contender) -> Breach:
        """It plays on for as long as that could change the answer."""
        count = max(self.least, len(who.results))
        while count < self.most and self._is_open(who, count):
            count = min(2 * count, self.most)
        return Breach(self._excess(who, count, math.inf), self._excess(who, count, count))

    def _is_open(self, who: Contender, count: int) -> bool:
        may_pass = not self._excess(who, count, self.most)
        return may_pass and bool(self._excess(who, count, count, _UNSEEN))

    def _excess(self, who: Contender, count: int, as_if: float, unseen: float = 0) -> float:
        """Of the means of `count` episodes, with the errors that `as_if` episodes would leave."""
        bounds = {}
        for name, column in zip(self.limits, who.first(count)[:, 2:].T, strict=True):
            if len(values := column[~np.isnan(column)]):
                deviation = max(values.std(), unseen * self.deviations[name])
                bounds[name] = values.mean() + _ERRORS * deviation / math.sqrt(as_if)
        return float(excess(bounds, self.limits))
