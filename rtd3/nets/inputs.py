"""What the networks read at a step, scaled by statistics that belong to the checkpoint."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

CLIP = 10.0


class Scaler(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    @np.errstate(under="ignore")
    def fit(self, mean: np.ndarray, std: np.ndarray) -> None:
        # No epsilon in the divisor: it would erase a channel whose values lie near 1e-6.
        varies = std > 1e-7 * np.abs(mean) + 1e-30
        self.mean.copy_(torch.from_numpy(mean))
        self.scale.copy_(torch.from_numpy(1 / np.where(varies, std, np.maximum(np.abs(mean), 1))))

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.mean) * self.scale).clamp(-CLIP, CLIP)


class Inputs(nn.Module):
    """Joins the observation, its change, its averages, the previous action and the previous reward.

    Its `obs` and `prev_obs` are extended: the observation, then a running average of it for each
    of `spans`. No weight goes into an average, so a stored one never goes stale.

    At an episode's first step `prev_obs` is `obs`, every average is the observation, and the
    previous action and reward are zero.
    """

    rates: Tensor  # per element of the averages: the share of the newest observation

    def __init__(
        self,
        obs_size: int,
        action_size: int,
        difference: bool = False,
        spans: Sequence[float] = (),
        action: bool = False,
        reward: bool = False,
    ) -> None:
        super().__init__()
        self.obs_size, self.averages = obs_size, len(spans)
        self.difference, self.action, self.reward = difference, action, reward
        self.extended_size = obs_size * (1 + self.averages)
        self.observed_size = obs_size * (1 + difference)  # the leading columns
        self.size = self.extended_size + obs_size * difference + action_size * action + reward
        self.scaler = Scaler(self.size)
        rates = torch.tensor([1 / span for span in spans]).repeat_interleave(obs_size)
        self.register_buffer("rates", rates, persistent=False)

    def forward(
        self, obs: Tensor, prev_obs: Tensor, prev_action: Tensor, prev_reward: Tensor
    ) -> Tensor:
        parts = [obs[..., : self.obs_size]]
        if self.difference:
            parts.append(parts[0] - prev_obs[..., : self.obs_size])
        if self.averages:
            parts.append(obs[..., self.obs_size :])
        if self.action:
            parts.append(prev_action)
        if self.reward:
            parts.append(prev_reward.unsqueeze(-1))
        scaled: Tensor = self.scaler(torch.cat(parts, dim=-1))
        return scaled
