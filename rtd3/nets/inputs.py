"""What the networks read at a step, scaled by statistics that belong to the checkpoint."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rtd3.kernels.scaling import FARTHEST, scale_rows
from rtd3.nets import compiled
from rtd3.spaces.columns import LARGEST

LINEAR = 5.0  # deviations
_JUMPY = 0.55  # a reading's deviation in a step, as a share of that over all
Tensors = dict[str, Tensor]  # by column


def squash(x: Tensor, linear: Any = LINEAR, tail: Any = 1.0) -> Tensor:
    """`x` itself up to `linear`, and then its logarithm: distinct numbers stay distinct, and none
    is large."""
    near = x.clamp(-linear, linear)
    squashed: Tensor = near + tail * (x - near).clamp(-FARTHEST, FARTHEST).asinh()
    return squashed


class Scaler(nn.Module):
    mean: Tensor
    scale: Tensor
    squashing: Tensor  # the arguments of `squash`, which the weights were trained with

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))
        self.register_buffer("squashing", torch.tensor([LINEAR, 1.0]))
        self._weights = compiled.Weights((self, name) for name in ("mean", "scale", "squashing"))

    def fit(self, mean: np.ndarray, std: np.ndarray, where: np.ndarray | bool = True) -> None:
        # No epsilon in the divisor: it would erase a channel whose values lie near 1e-6.
        varies = std > 1e-7 * np.abs(mean) + 1e-30
        scale = 1 / np.where(varies, std, np.maximum(np.abs(mean), 1))
        for own, new in (self.mean, mean.clip(-LARGEST, LARGEST)), (self.scale, scale):
            own.copy_(torch.from_numpy(np.where(where, new, own.cpu().numpy())))
        self.squashing.copy_(torch.tensor([LINEAR, 1.0]))

    def forward(self, x: Tensor) -> Tensor:
        (mean, scale, squashing), table = self._weights.current()
        fits = x.shape[-1:] == mean.shape and x.dtype == mean.dtype
        if table is not None and fits and x.numel() and not x.requires_grad:
            out = np.empty_like(given := compiled.array(x))
            scale_rows(out.reshape(-1, x.shape[-1]), given.reshape(-1, x.shape[-1]), table)
            return torch.from_numpy(out)
        return squash((x - mean) * scale, squashing[0], squashing[1])


class Inputs(nn.Module):
    """Joins the observation, its change, its averages, any flags, the previous action and reward.

    It reads the columns `vector` and `averages`: a running average of the vector for each of
    `spans`. No weight goes into an average, so a stored one never goes stale. `flags` are the
    sizes of the columns `mask` and `absent`, as far as it reads those.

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
        flags: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__()
        self.obs_size, self.averages, self.flags = obs_size, len(spans), dict(flags or {})
        self.difference, self.action, self.reward = difference, action, reward
        self.observed_size = obs_size * (1 + difference)  # the leading columns
        self.size = self.observed_size + obs_size * self.averages + sum(self.flags.values())
        self.size += action_size * action + reward
        self.scaler = Scaler(self.size)
        rates = torch.tensor([1 / span for span in spans]).repeat_interleave(obs_size)
        self.register_buffer("rates", rates, persistent=False)

    def of_the_past(self) -> Tensor:
        """`[size]`: 1 for the inputs that tell of earlier steps. The change of a reading that moves
        smoothly is a present speed; that of one which jumps only shows its previous value."""
        scale, n = self.scaler.scale, self.obs_size
        past, flags_at = torch.ones_like(scale), self.observed_size + n * self.averages
        past[:n] = past[flags_at : flags_at + sum(self.flags.values())] = 0
        if self.difference:
            past[n : 2 * n] = scale[:n] > _JUMPY * scale[n : 2 * n]
        return past

    def averaged(self, older: Tensor | None, vector: Tensor) -> Tensor:
        """The averages once they have taken `vector` in."""
        newest = torch.cat([vector] * self.averages, dim=-1)
        if older is None:
            return newest
        return older + self.rates * (newest - older).clamp(-LARGEST, LARGEST)

    def forward(
        self, obs: Tensors, prev_obs: Tensors, prev_action: Tensor, prev_reward: Tensor
    ) -> Tensor:
        """Before scaling."""
        parts = [obs["vector"]]
        if self.difference:
            parts.append(obs["vector"] - prev_obs["vector"])
        if self.averages:
            parts.append(obs["averages"])
        parts += [obs[name].float() for name in self.flags]
        if self.action:
            parts.append(prev_action)
        if self.reward:
            parts.append(prev_reward.unsqueeze(-1))
        return torch.cat(parts, dim=-1)
