"""The auxiliary loss: predicting what follows a step."""

import torch
from torch import Tensor, nn

from rtd3.nets.policy_net import PolicyNet
from rtd3.replay.batch import Batch

# A map between two wide layers goes through one of this size, or it would grow with their product.
PREDICTOR_RANK = 128


class Predictor(nn.Module):
    """Predicts the next observation and the reward, linearly from what a network has computed."""

    shares: Tensor

    def __init__(
        self, net: PolicyNet, width: int, obs_share: float, reward_share: float, rank: float
    ) -> None:
        super().__init__()
        self.leading, self.images = net.inputs.observed_size, net.read_size - net.inputs.size
        size = self.leading + self.images
        self.linear: nn.Module
        if min(width, size + 1) <= 2 * rank:
            self.linear = nn.Linear(width, size + 1)
        else:
            narrow = nn.Linear(width, int(rank), bias=False)
            self.linear = nn.Sequential(narrow, nn.Linear(int(rank), size + 1))
        # With goals, the reward depends on what the features never see.
        shares = [obs_share / max(size, 1)] * size + [0.0 if net.sizes.goal else reward_share]
        self.register_buffer("shares", torch.tensor(shares))

    def forward(self, given: Tensor, inputs: Tensor, reward: Tensor, batch: Batch) -> Tensor:
        """The loss, from `[..., L * B, width]` of the trained steps, and the window's inputs."""
        errors = self._errors(given, inputs, reward, batch)
        return weighted_squares(errors, batch.weight.view(-1, 1) * self.shares)

    @torch.no_grad()
    def surprise(self, given: Tensor, inputs: Tensor, reward: Tensor, batch: Batch) -> Tensor:
        """`[L * B]`: how far each next observation was missed. The batch's mean is 0, and twice
        as far is 1. So it makes staying alive neither better nor worse."""
        miss, real = self._errors(given, inputs, reward, batch)[:, :-1].norm(dim=1), batch.mask
        mean = (miss * real.flatten()).sum() / real.sum()
        relative: Tensor = (miss - mean) / (mean + 1e-6)
        return relative

    def _errors(self, given: Tensor, inputs: Tensor, reward: Tensor, batch: Batch) -> Tensor:
        after = batch.burn_in + 1
        read = inputs[after : after + len(reward)]
        observed = read[..., : self.leading], read[..., read.shape[-1] - self.images :]
        actual = torch.cat([*observed, reward.unsqueeze(-1)], dim=-1).flatten(0, 1)
        errors: Tensor = self.linear(given) - actual
        return errors


def weighted_squares(errors: Tensor, weights: Tensor) -> Tensor:
    return (errors * errors * weights).sum()
