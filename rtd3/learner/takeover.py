"""How much freedom a policy has beside a controller or a log. It earns that by its returns.

Freedom multiplies the leash, or the part of a correction's range that the policy may use. Below 1
it also scales down the exploration.
"""

import math
from dataclasses import dataclass, field
from statistics import fmean, pstdev

from rtd3.learner.stretches import Stretch
from rtd3.settings.schema import DataSettings

_SLACK = 4  # A leash of twice an action's width holds nothing back.
FIRST_REACH = 1 / 16  # of a correction's range
_LEAST, _CLOSE = -3, 1  # doublings: the fewest, and up to where an episode is the controller's
_ENOUGH, _RECENT = 3, 50  # of those episodes
_TOLERANCE = 0.25  # of their deviation. With returns that far below theirs, freedom stays level.
_FINEST = 0.05  # of their mean: what takes the place of a smaller deviation
_LUCK = 2  # deviations. A return further above theirs earns no more.
_UNGUARDED = 0.1  # the leash that time alone brings, where no controller can take over again


@dataclass
class Takeover:
    doublings: float = 0.0
    reference: list[float] = field(default_factory=list)  # returns, of the controller or the log
    free: list[float] = field(default_factory=list)  # the latest, since its freedom was last cut

    def add(self, stretch: Stretch, data: DataSettings, since_warm_up: int) -> None:
        """Doing as well as the reference doubles freedom in `data.leash_steps`."""
        total_reward, steps = stretch.total_reward, stretch.steps
        is_close = stretch.freedom <= 2**_CLOSE  # It may have had more than there is by now.
        most = most_doublings(data)
        is_free = not is_close and self.doublings >= most - 1
        self.free = [*self.free[1 - _RECENT :], total_reward] if is_free else []
        if len(self.reference) >= _ENOUGH and since_warm_up > 0:
            mean, deviation = fmean(self.reference), pstdev(self.reference)
            unit = max(deviation, _FINEST * abs(mean), 1e-30)
            # A few episodes may underrate the controller, so it gets the benefit of the doubt.
            doubt = deviation / math.sqrt(len(self.reference))
            lead = min((total_reward - mean) / unit, _LUCK) - doubt / unit
            moved = self.doublings + (1 + lead / _TOLERANCE) * steps / data.leash_steps
            self.doublings = min(moved, most)
        self.doublings = max(self.doublings, _least_doublings(data, since_warm_up))
        if is_close:
            self.refer_to(total_reward)

    def refer_to(self, total_reward: float) -> None:
        self.reference = [*self.reference[1 - _RECENT :], total_reward]


def _least_doublings(data: DataSettings, since_warm_up: int) -> float:
    """A short leash brings a controller's returns back, but not a log's: it only holds the policy
    to its copy. If that earns less than the log, it must get room to improve."""
    if data.controller or not data.leash:
        return _LEAST
    return max(min(since_warm_up / data.leash_steps, math.log2(_UNGUARDED / data.leash)), _LEAST)


def most_doublings(data: DataSettings) -> float:
    """One more than it takes to reach any action."""
    return math.log2(_SLACK / data.leash if data.leash else 2 / FIRST_REACH)


def leash_of(data: DataSettings, freedom: float) -> float | None:
    """None once it is too long to matter."""
    return leash if data.leash and (leash := data.leash * freedom) < 0.999 * _SLACK else None
