"""The feed-forward networks that read the encoder's features."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rtd3.nets.products import batched_linear, linear

# A value is this many times the outputs that stand for one step's reward and advantage. In the
# values' unit a typical reward is about that large, so those outputs are of unit size.
ONE_STEP = 0.2


class MLP(nn.Module):
    def __init__(self, sizes: Sequence[int], layer_norm: bool = False) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(sizes))
        self.layer_norm = layer_norm

    def forward(self, x: Tensor) -> Tensor:
        for i, layer in enumerate(self.layers):
            assert isinstance(layer, nn.Linear)
            x = linear(_activate(x, self.layer_norm) if i else x, layer.weight, layer.bias)
        return x


def _activate(x: Tensor, layer_norm: bool) -> Tensor:
    return (F.layer_norm(x, x.shape[-1:]) if layer_norm else x).relu_()


class Actor(MLP):
    """Features to an action in [-1, 1]."""

    def forward(self, x: Tensor) -> Tensor:
        return self.unbounded(x).tanh()

    def unbounded(self, x: Tensor) -> Tensor:
        return super().forward(x)


class DuellingHead(MLP):
    """Features to a value per action: the state's value plus each action's centred advantage."""

    def __init__(self, sizes: Sequence[int], layer_norm: bool) -> None:
        super().__init__([*sizes[:-1], 1 + sizes[-1]], layer_norm)

    def forward(self, x: Tensor) -> Tensor:
        output = super().forward(x)
        value, advantages = output[..., :1], output[..., 1:]
        return value + advantages - advantages.mean(dim=-1, keepdim=True)


class RewardingHead(MLP):
    """A duelling head in which an action's value is its expected reward plus all the rest.

    That reward is learnt from the rewards alone, without the noise of any later step.
    """

    def __init__(self, sizes: Sequence[int], layer_norm: bool) -> None:
        super().__init__([*sizes[:-1], 1 + 2 * sizes[-1]], layer_norm)
        for parameter in self.layers[-1].parameters():  # so that no action starts out far ahead
            parameter.data *= 0.1

    def forward(self, x: Tensor) -> Tensor:
        return self.with_rewards(x)[0]

    def with_rewards(self, x: Tensor) -> tuple[Tensor, Tensor]:
        output = super().forward(x)
        advantages, rewards = output[..., 1:].chunk(2, dim=-1)
        own = advantages - advantages.mean(dim=-1, keepdim=True) + rewards.detach()
        return output[..., :1] + ONE_STEP * own, rewards


class Critics(nn.Module):
    """`count` independent critics, each layer of them all computed as one batched product."""

    def __init__(
        self,
        count: int,
        input_size: int,
        sizes: Sequence[int],
        layer_norm: bool,
        action_gain: float,
        reward_head: bool = False,
    ) -> None:
        super().__init__()
        self.count, self.layer_norm, self.action_gain = count, layer_norm, action_gain
        self.reward_head = reward_head
        self.depth, self.hidden_size = len(sizes), [input_size, *sizes][-1]
        for i, (a, b) in enumerate(
            [*pairwise([input_size, *sizes, 1]), *[(self.hidden_size, 1)] * reward_head]
        ):
            for name, shape in (("weight", (count, a, b)), ("bias", (count, 1, b))):
                initial = torch.empty(shape).uniform_(-(a**-0.5), a**-0.5)  # as nn.Linear
                self.register_parameter(f"{name}{i}", nn.Parameter(initial))

    def forward(
        self, features: Tensor, action: Tensor, first_only: bool = False
    ) -> tuple[Tensor, Tensor]:
        """`[N, F]` and `[N, A]` to values `[count, N]` and the last hidden layer `[count, N, H]`.

        `first_only` is for the actor: it runs the first critic alone, and gives it no gradient.
        """
        if self.action_gain != 1:
            action = action * self.action_gain
        x = torch.cat([features, action], dim=-1).expand(1 if first_only else self.count, -1, -1)
        for i in range(self.depth):
            x = _activate(self._layer(i, x, first_only), self.layer_norm)
        values = self._layer(self.depth, x, first_only).squeeze(-1)
        if self.reward_head:  # As in `RewardingHead`. The actor follows the gradient of both parts.
            rewards = self.rewards(x, first_only)
            values = values + ONE_STEP * (rewards if first_only else rewards.detach())
        return values, x

    def rewards(self, hidden: Tensor, first_only: bool = False) -> Tensor:
        return self._layer(self.depth + 1, hidden, first_only).squeeze(-1)

    def _layer(self, i: int, x: Tensor, first_only: bool) -> Tensor:
        weight, bias = getattr(self, f"weight{i}"), getattr(self, f"bias{i}")
        if first_only:
            weight, bias = weight.detach()[:1], bias.detach()[:1]
        return batched_linear(x, weight, bias)
