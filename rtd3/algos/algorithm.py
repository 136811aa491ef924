"""What an algorithm is: its networks and its losses. The learner steps the optimisers."""

from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from rtd3.algos.transitions import Transitions
from rtd3.nets.encoder import AnyEncoder
from rtd3.nets.heads import Values
from rtd3.nets.policy_net import PolicyNet
from rtd3.settings import AlgoSettings
from rtd3.system.registry import Registry


class SquaredError(NamedTuple):
    """The loss (values.q - y) ** 2: a mean over the steps, and a sum over the critics."""

    values: Values
    y: Tensor  # [N]


class ActorLoss(NamedTuple):
    losses: dict[str, Tensor]  # [N] for each optimiser, by its name in `groups`
    # For the added losses:
    unbounded: Tensor  # [N, continuous] the actor's output before its tanh
    action: Tensor  # [N, continuous]
    q: Tensor  # [N] the value of that action


class Algorithm(nn.Module):
    """Its submodules are the online networks. The learner makes the targets, as a copy of it."""

    actions: ClassVar[str]  # those that it trains on: continuous, discrete or mixed
    stochastic: ClassVar[bool] = False  # what `model.stochastic` must be for it
    draws_noise: ClassVar[bool] = False  # whether it uses `rng`
    adam_epsilon = 1e-8
    critic_width = 0  # of the `hidden` layer in its `Values`, if they have one

    def __init__(self, net: PolicyNet, settings: AlgoSettings) -> None:
        super().__init__()
        self.settings = settings
        # The policy's, then the critics' if they have their own.
        self.encoders: list[AnyEncoder] = [net.encoder]

    def critic_loss(self, batch: Transitions, target: Any, rng: torch.Generator) -> SquaredError:
        raise NotImplementedError

    def actor_loss(self, batch: Transitions, rng: torch.Generator) -> ActorLoss | None:
        """None if the policy is the critic."""
        return None

    @staticmethod
    def delay(settings: AlgoSettings) -> int:
        """The critics' updates for each one of the actor and of the targets."""
        return 1

    def groups(self) -> dict[str, list[nn.Module]]:
        """What each optimiser trains. The one that takes `critic_loss` is named `critic`."""
        raise NotImplementedError

    def decay(self, net: PolicyNet, lr: float, earliness: float) -> None:
        """Any weight decay, after a step of the critics at that learning rate. `earliness` falls
        from 1 to 0 as the run gathers data."""

    def values_of(self, outputs: Tensor) -> Tensor:
        """The values that the critics' outputs stand for."""
        return outputs

    def value(self, features: Tensor, action: Tensor) -> Tensor:
        """`[N]`: what the critics expect of the actions, in the values' unit. For the report."""
        raise NotImplementedError

    def charts(self) -> dict[str, Tensor]:
        return {}


ALGORITHMS = Registry[type[Algorithm]]("rtd3.algos", "algo.name")
