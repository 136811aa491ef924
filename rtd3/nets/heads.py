"""The feed-forward networks that read the encoder's features."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rtd3.kernels import heads as kernels
from rtd3.nets import compiled
from rtd3.nets.choices import means
from rtd3.settings import ModelSettings
from rtd3.spaces.choices import Choices

# A value is this many times the outputs that stand for one step's reward and advantage. In the
# values' unit a typical reward is about that large, so those outputs are of unit size.
ONE_STEP = 0.2
# The logarithm of a stochastic actor's deviation stays so far from this middle.
MIDDLE_LOG, WIDTH_LOG = -1.5, 3.5


class Values(NamedTuple):
    """What the critics make of N actions. With one critic, the first axis may be left out."""

    q: Tensor  # [critics, N]
    # For the added losses, as far as the critics have them:
    hidden: Tensor | None = None  # [critics, N, H] the last hidden layer
    reward: Tensor | None = None  # [critics, N] the reward head's output
    options: Tensor | None = None  # [N, options] the value of each discrete option
    effect: Tensor | None = None  # [N, E] the effect model's output


class MLP(nn.Module):
    def __init__(self, sizes: Sequence[int], layer_norm: bool = False) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(sizes))
        self.layer_norm = layer_norm

    def forward(self, x: Tensor) -> Tensor:
        kernel, definition = partial(kernels.mlp, self.layer_norm), partial(mlp, self.layer_norm)
        output: Tensor = compiled.call(kernel, definition, [x], self._weights)[0]
        return output

    @cached_property
    def _weights(self) -> compiled.Weights:
        return compiled.Weights((x, name) for x in self.layers for name in ("weight", "bias"))


def mlp(layer_norm: bool, x: Tensor, *weights: Tensor) -> tuple[Tensor]:
    for i in range(0, len(weights), 2):
        x = F.linear(_activate(x, layer_norm) if i else x, *weights[i : i + 2])
    return (x,)


def ensemble(
    layer_norm: bool, count: int, gain: float, features: Tensor, action: Tensor, *weights: Tensor
) -> tuple[Tensor, Tensor]:
    """The values and the last hidden layer of the first `count` of a stack of critics."""
    x = torch.cat([features, gain * action], dim=-1).expand(count, -1, -1)
    own = [weight[:count] for weight in weights]
    for i in range(0, len(own) - 2, 2):
        x = _activate(batched_linear(x, *own[i : i + 2]), layer_norm)
    return batched_linear(x, *own[-2:]).squeeze(-1), x


def batched_linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`[C, N, I]`, `[C, I, O]` and `[C, 1, O]` to `[C, N, O]`."""
    if weight.shape[2] == 1:  # For one output, a batched product is five times slower than this.
        return (x * weight.mT).sum(dim=-1, keepdim=True) + bias
    return torch.baddbmm(bias, x, weight)


def _activate(x: Tensor, layer_norm: bool) -> Tensor:
    return (F.layer_norm(x, x.shape[-1:]) if layer_norm else x).relu_()


class Actor(MLP):
    """Features to an action in [-1, 1]."""

    def forward(self, x: Tensor) -> Tensor:
        return self.unbounded(x).tanh()

    def unbounded(self, x: Tensor) -> Tensor:
        return super().forward(x)


class GaussianActor(Actor):
    """After the action come the deviations with which it explores, before the tanh."""

    def __init__(self, sizes: Sequence[int], layer_norm: bool) -> None:
        super().__init__([*sizes[:-1], 2 * sizes[-1]], layer_norm)

    def forward(self, x: Tensor) -> Tensor:
        mean, log_deviation = self.distribution(x)
        return torch.cat([mean.tanh(), log_deviation.exp()], dim=-1)

    def distribution(self, x: Tensor) -> tuple[Tensor, Tensor]:
        mean, spread = self.unbounded(x).chunk(2, dim=-1)
        return mean, MIDDLE_LOG + WIDTH_LOG * spread.tanh()


class MixedActor(Actor):
    """Features to the continuous numbers in [-1, 1], and then a score for each option."""

    def __init__(self, sizes: Sequence[int], layer_norm: bool, choices: Choices) -> None:
        super().__init__(sizes, layer_norm)
        self.continuous = sizes[-1] - choices.size

    def forward(self, x: Tensor) -> Tensor:
        numbers, scores = self.parts(x)
        return torch.cat([numbers.tanh(), scores], dim=-1)

    def parts(self, x: Tensor) -> tuple[Tensor, Tensor]:
        output = self.unbounded(x)
        return output[..., : self.continuous], output[..., self.continuous :]


class ValueHead(MLP):
    def value_weights(self) -> Sequence[Tensor]:
        """Those that the values are proportional to."""
        return [*self.layers[-1].parameters()]

    def with_rewards(self, x: Tensor) -> tuple[Tensor, Tensor | None]:
        """Each option's value, and its expected reward if the head learns that."""
        return self(x), None


class DuellingHead(ValueHead):
    """Features to a value per option: its share of the state's value, plus its centred advantage.

    An action's value is the sum over its choices.
    """

    def __init__(self, sizes: Sequence[int], layer_norm: bool, choices: Choices) -> None:
        super().__init__([*sizes[:-1], 1 + sizes[-1]], layer_norm)
        self.choices = choices

    def forward(self, x: Tensor) -> Tensor:
        output = super().forward(x)
        value, advantages = output[..., :1] / len(self.choices), output[..., 1:]
        return value + advantages - means(self.choices, advantages)


class RewardingHead(ValueHead):
    """A duelling head in which an action's value is its expected reward plus all the rest.

    That reward is learnt from the rewards alone, without the noise of any later step.
    """

    def __init__(self, sizes: Sequence[int], layer_norm: bool, choices: Choices) -> None:
        super().__init__([*sizes[:-1], 1 + 2 * sizes[-1]], layer_norm)
        self.choices = choices
        for parameter in self.layers[-1].parameters():  # so that no action starts out far ahead
            parameter.data *= 0.1

    def forward(self, x: Tensor) -> Tensor:
        return self.with_rewards(x)[0]

    def with_rewards(self, x: Tensor) -> tuple[Tensor, Tensor]:
        output = super().forward(x)
        advantages, rewards = output[..., 1:].chunk(2, dim=-1)
        own = advantages - means(self.choices, advantages) + rewards.detach()
        return output[..., :1] / len(self.choices) + ONE_STEP * own, rewards


class EffectModel(MLP):
    """What an action does here: u + v * (E a), where the features give u and v.

    The product can hold a hidden gain times an action, which layers that add learn only slowly.
    """

    def __init__(self, features: int, actions: int, size: int) -> None:
        super().__init__([features, 2 * size, 2 * size, 2 * size], layer_norm=True)
        self.embedding = nn.Parameter(torch.randn(actions, size) * 1.5 / actions**0.5)

    def of(self, features: Tensor, action: Tensor, learns: bool) -> Tensor:
        """Unless it `learns`, only the action gets a gradient."""
        with torch.set_grad_enabled(learns and torch.is_grad_enabled()):
            u, v = self(features).chunk(2, dim=1)
        return torch.addcmul(u, v, action @ (self.embedding if learns else self.embedding.detach()))


class Critics(nn.Module):
    """`count` independent critics, with the weights of each layer in one stack."""

    def __init__(self, count: int, features: int, actions: int, model: ModelSettings) -> None:
        super().__init__()
        effects = model.effect_size * bool(actions)
        self.effect = EffectModel(features, actions, effects) if effects else None
        input_size = features + actions + effects
        self.count, self.layer_norm, self.action_gain = count, model.layer_norm, model.action_gain
        self.reward_head, sizes = model.reward_head, model.head_sizes
        self.depth, self.hidden_size = len(sizes), [input_size, *sizes][-1]
        for i, (a, b) in enumerate(
            [*pairwise([input_size, *sizes, 1]), *[(self.hidden_size, 1)] * self.reward_head]
        ):
            for name, shape in (("weight", (count, a, b)), ("bias", (count, 1, b))):
                initial = torch.empty(shape).uniform_(-(a**-0.5), a**-0.5)  # as nn.Linear
                self.register_parameter(f"{name}{i}", nn.Parameter(initial))
        names = (f"{name}{i}" for i in range(self.depth + 1) for name in ("weight", "bias"))
        self._weights = compiled.Weights((self, name) for name in names)

    def forward(self, features: Tensor, action: Tensor, first_n: int = 0) -> tuple[Tensor, Tensor]:
        """`[N, F]` and `[N, A]` to values `[count, N]` and the last hidden layer `[count, N, H]`.

        `first_n` is for an actor: only so many critics run, and their weights get no gradient.
        """
        effect = self.effect.of(features, action, learns=False) if self.effect else None
        return self._values(features, action, effect, first_n)

    def _values(
        self, features: Tensor, action: Tensor, effect: Tensor | None, first_n: int
    ) -> tuple[Tensor, Tensor]:
        if effect is not None:
            action = torch.cat([action, effect / self.action_gain], dim=1)
        options = self.layer_norm, first_n or self.count, self.action_gain
        kernel, definition = (
            partial(kernels.ensemble, self.count, *options),
            partial(ensemble, *options),
        )
        values, x = compiled.call(
            kernel, definition, [features, action], self._weights, bool(first_n)
        )
        if self.reward_head:  # As in `RewardingHead`. The actor follows the gradient of both parts.
            rewards = self.rewards(x, first_n)
            values = values + ONE_STEP * (rewards if first_n else rewards.detach())
        return values, x

    def judge(self, features: Tensor, action: Tensor) -> Values:
        """The critics read the effect, and only its prediction trains it."""
        effect = self.effect.of(features, action, learns=True) if self.effect else None
        q, hidden = self._values(features, action, None if effect is None else effect.detach(), 0)
        return Values(q, hidden, self.rewards(hidden) if self.reward_head else None, effect=effect)

    def rewards(self, hidden: Tensor, first_n: int = 0) -> Tensor:
        weight, bias = (getattr(self, f"{name}{self.depth + 1}") for name in ("weight", "bias"))
        if first_n:
            weight, bias = weight.detach()[:first_n], bias.detach()[:first_n]
        return batched_linear(hidden, weight, bias).squeeze(-1)

    def value_weights(self) -> Sequence[Tensor]:
        return [*self.parameters(recurse=False)][2 * self.depth :]


class OptionValues(nn.Module):
    """What each option adds to a critic's value, from its last hidden layer."""

    def __init__(self, critics: Critics, choices: Choices) -> None:
        super().__init__()
        self.choices, self.reward_head = choices, critics.reward_head
        width, bound = choices.size * (1 + self.reward_head), 0.1 * critics.hidden_size**-0.5
        weight = torch.empty(critics.count, critics.hidden_size, width).uniform_(-bound, bound)
        self.weight, self.bias = nn.Parameter(weight), nn.Parameter(0 * weight[:, :1])

    def value_weights(self) -> Sequence[Tensor]:
        return [self.weight, self.bias]

    def forward(self, hidden: Tensor, for_actor: bool = False) -> tuple[Tensor, Tensor]:
        """`[C, N, H]` to `[C, N, options]`: for the values, and for a reward head's output."""
        output = batched_linear(hidden, self.weight[: len(hidden)], self.bias[: len(hidden)])
        parts = [x - means(self.choices, x) for x in output.split(self.choices.size, dim=-1)]
        own, rewards = parts[0], parts[-1]
        if self.reward_head:
            own = own + (rewards if for_actor else rewards.detach())
        return ONE_STEP * own, rewards
