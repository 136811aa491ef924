"""What the networks read at a step, scaled by statistics that belong to the checkpoint."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

CLIP = 10.0
Tensors = dict[str, Tensor]  # by column


class Scaler(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def fit(self, mean: np.ndarray, std: np.ndarray) -> None:
        # No epsilon in the divisor: it would erase a channel whose values lie near 1e-6.
        varies = std > 1e-7 * np.abs(mean) + 1e-30
        self.mean.copy_(torch.from_numpy(mean))
        self.scale.copy_(torch.from_numpy(1 / np.where(varies, std, np.maximum(np.abs(mean), 1))))

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.mean) * self.scale).clamp(-CLIP, CLIP)


class Inputs(nn.Module):
    """Joins the observation, its change, its averages, the mask, the previous action and reward.

    It reads the columns `vector` and `averages`: a running average of the vector for each of
    `spans`. No weight goes into an average, so a stored one never goes stale.

    At an episode's first step the previous observation and every average are the observation, and
    the previous action and reward are zero.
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
        mask_size: int = 0,
    ) -> None:
        super().__init__()
        self.obs_size, self.averages = obs_size, len(spans)
        self.difference, self.action, self.reward = difference, action, reward
        self.observed_size = obs_size * (1 + difference)  # the leading columns
        self.size = self.observed_size + obs_size * self.averages + mask_size
        self.size += action_size * action + reward
        self.scaler = Scaler(self.size)
        rates = torch.tensor([1 / span for span in spans]).repeat_interleave(obs_size)
        self.register_buffer("rates", rates, persistent=False)

    def averaged(self, older: Tensor | None, vector: Tensor) -> Tensor:
        """The averages once they have taken `vector` in."""
        newest = torch.cat([vector] * self.averages, dim=-1)
        return newest if older is None else older + self.rates * (newest - older)

    def forward(
        self, obs: Tensors, prev_obs: Tensors, prev_action: Tensor, prev_reward: Tensor
    ) -> Tensor:
        """Before scaling."""
        parts = [obs["vector"]]
        if self.difference:
            parts.append(obs["vector"] - prev_obs["vector"])
        if self.averages:
            parts.append(obs["averages"])
        if "mask" in obs:
            parts.append(obs["mask"].float())
        if self.action:
            parts.append(prev_action)
        if self.reward:
            parts.append(prev_reward.unsqueeze(-1))
        return torch.cat(parts, dim=-1)
