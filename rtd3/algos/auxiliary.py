"""What both algorithms use beside their own rule."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rtd3.nets.policy_net import PolicyNet
from rtd3.replay.batch import Batch

# No batch's squares exceed the scale's by more than this, however long the first reward took.
_SURPRISE = 10
# A map between two wide layers goes through one of this size, or it would grow with their product.
PREDICTOR_RANK = 128


class Learned(NamedTuple):
    """What an update found out."""

    errors: Tensor  # [critics, L * B] each step's TD errors
    end_states: Tensor  # [B, S] the batch's `end_state`, as today's encoders compute it
    metrics: dict[str, Tensor]


class RewardScale(nn.Module):
    """Statistics of the rewards trained on so far, so that their scale does not matter."""

    means: Tensor  # of the reward, its square, and the square of the n-step return
    peaks: Tensor  # over the batches: the reward's variance, the return's square, a reward's size
    count: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(3, dtype=torch.float64))
        self.register_buffer("peaks", torch.zeros(3, dtype=torch.float64))
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self._limit = math.inf

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Count a batch in. Returns the unit of the critics' values, and its rewards `[L, B]`
        with mean 0 and deviation 1."""
        if batch.reward_limit < self._limit:  # What was trained on may have proved a bad reading.
            sound = self.peaks[2] <= 2 * batch.reward_limit
            for statistic in self.buffers():
                statistic.mul_(sound)
        self._limit = batch.reward_limit
        reward, mask = batch.reward.double(), batch.mask.flatten().double()
        terms = torch.stack([reward, reward.square(), batch.returns.double().square()])
        shares = mask / mask.sum()
        latest = terms.flatten(1) @ shares
        self.count.add_(1)
        self.means.lerp_(latest, 1 / self.count)
        mean, square, return_square = self.means.unbind()
        centred = (reward - mean) * batch.mask  # Padding could lie any number of deviations away.
        largest = (reward * batch.mask).abs().amax()
        peaks = torch.stack([centred.flatten().square() @ shares, latest[2], largest])
        floors = torch.maximum(self.peaks, peaks, out=self.peaks) / _SURPRISE
        # Three times the typical n-step return keeps most tasks' values within a few units.
        unit = torch.where(return_square > 0, 3 * return_square.maximum(floors[1]).sqrt(), 1.0)
        # The variance, raised a little so that the rounding of a constant reward is not blown up.
        variance = (square - 0.999999 * mean.square() + 1e-60).maximum(floors[0])
        return unit.float(), (centred * variance.rsqrt()).float()


class Predictor(nn.Module):
    """Predicts the next observation and the reward, linearly from what a network has computed."""

    shares: Tensor

    def __init__(
        self, net: PolicyNet, width: int, obs_share: float, reward_share: float, rank: float
    ) -> None:
        super().__init__()
        self.size = size = net.inputs.observed_size
        self.linear: nn.Module
        if min(width, size + 1) <= 2 * rank:
            self.linear = nn.Linear(width, size + 1)
        else:
            narrow = nn.Linear(width, int(rank), bias=False)
            self.linear = nn.Sequential(narrow, nn.Linear(int(rank), size + 1))
        # With goals, the reward depends on what the features never see.
        shares = [obs_share / size] * size + [0.0 if net.sizes.goal else reward_share]
        self.register_buffer("shares", torch.tensor(shares))

    def forward(self, given: Tensor, inputs: Tensor, reward: Tensor, batch: Batch) -> Tensor:
        """The loss, from `[..., L * B, width]` of the trained steps, and the window's inputs."""
        after = batch.burn_in + 1
        observed = inputs[after : after + len(reward), :, : self.size]
        actual = torch.cat([observed, reward.unsqueeze(-1)], dim=-1).flatten(0, 1)
        return weighted_squares(self.linear(given) - actual, batch.weight.view(-1, 1) * self.shares)


class EncoderPredictor(Predictor):
    """From the features and the action, and above all the reward, which tells what matters.

    That shows the encoder what to remember long before the values do.
    """

    def __init__(self, net: PolicyNet, rank: float) -> None:
        super().__init__(net, net.encoder.feature_size + net.sizes.action, 0.3, 4.0, rank)

    def forward(self, given: Tensor, inputs: Tensor, reward: Tensor, batch: Batch) -> Tensor:
        """`given` is the trained steps' features, `[L, B, F]`."""
        given = torch.cat([given, batch.action], dim=-1).flatten(0, 1)
        return super().forward(given, inputs, reward, batch)


def weighted_squares(errors: Tensor, weights: Tensor) -> Tensor:
    return (errors * errors * weights).sum()


def with_goal(net: PolicyNet, features: Tensor, goal: Tensor | None) -> Tensor:
    """What a head reads, `[L * B, F + goal]`."""
    features = features.flatten(0, -2)
    if goal is None:
        return features
    return torch.cat([features, net.goal_scaler(goal).flatten(0, 1)], dim=-1)


def masked_mean(values: Tensor, batch: Batch) -> Tensor:
    """The mean over the trained steps of values `[L * B]`."""
    return (values.detach() * batch.mask.flatten()).sum() / batch.mask.sum()
