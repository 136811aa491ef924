"""The unit in which values are learnt."""

import math

import torch
from torch import Tensor, nn

from rtd3.replay.batch import Batch

# No batch's squares exceed the scale's by more than this, however long the first reward took.
_SURPRISE = 10


class RewardScale(nn.Module):
    """Statistics of the rewards trained on so far, so that their scale does not matter."""

    means: Tensor  # of the reward, its square, and the square of the n-step return
    peaks: Tensor  # the largest mean squares of a batch: of the centred reward, and of the return
    count: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(3, dtype=torch.float64))
        self.register_buffer("peaks", torch.zeros(2, dtype=torch.float64))
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self._limit = math.inf

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Count a batch in. Returns the unit of the critics' values, and its rewards `[L, B]`
        with mean 0 and deviation 1."""
        if batch.reward_limit < self._limit:  # What was trained on may have proved a bad reading.
            sound = self.peaks[0].maximum(self.means[1]) <= (2 * batch.reward_limit) ** 2
            for statistic in self.buffers():
                statistic.mul_(sound)
        self._limit = batch.reward_limit
        reward, mask = batch.reward.double(), batch.mask.flatten().double()
        terms = torch.stack([reward, reward.square(), batch.returns.double().square()])
        latest = terms.flatten(1) @ (mask / mask.sum())
        self.count.add_(1)
        self.means.lerp_(latest, 1 / self.count)
        mean, square, return_square = self.means.unbind()
        spread = latest[1] + mean * (mean - 2 * latest[0])
        floors = (
            torch.maximum(self.peaks, torch.stack([spread, latest[2]]), out=self.peaks) / _SURPRISE
        )
        # Three times the typical n-step return keeps most tasks' values within a few units.
        unit = torch.where(return_square > 0, 3 * return_square.maximum(floors[1]).sqrt(), 1.0)
        # The variance, raised a little so that the rounding of a constant reward is not blown up.
        variance = (square - 0.999999 * mean.square() + 1e-60).maximum(floors[0])
        # Padding is not in the statistics, so it could lie any number of deviations away.
        return unit.float(), ((reward - mean) * batch.mask * variance.rsqrt()).float()
