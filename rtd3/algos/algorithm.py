"""What an algorithm is: its networks, and its rule for one update."""

from typing import TYPE_CHECKING, ClassVar

from torch import Tensor, nn

from rtd3.nets.encoder import AnyEncoder
from rtd3.nets.policy_net import PolicyNet
from rtd3.settings import AlgoSettings
from rtd3.system.registry import Registry

if TYPE_CHECKING:
    from rtd3.algos.update import Update


class Algorithm(nn.Module):
    """Its submodules are the online networks. The learner makes the targets, as a copy of it."""

    actions: ClassVar[str]  # those that it trains on: continuous, discrete or mixed
    stochastic: ClassVar[bool] = False  # what `model.stochastic` must be for it
    draws_noise: ClassVar[bool] = False  # whether it calls `Update.noise`
    adam_epsilon = 1e-8
    critic_width = 0  # of the hidden layer that it hands to `Update.fit_values`, if any

    def __init__(self, net: PolicyNet, settings: AlgoSettings) -> None:
        super().__init__()
        self.settings = settings

    @staticmethod
    def first_policy_update(settings: AlgoSettings) -> int:
        return 1

    @property
    def encoders(self) -> list[AnyEncoder]:
        """The policy's, then the critics' if they have their own."""
        raise NotImplementedError

    def groups(self) -> dict[str, list[nn.Module]]:
        """What each optimiser trains. The one that fits the values is named `critic`."""
        raise NotImplementedError

    def values_of(self, outputs: Tensor) -> Tensor:
        """The values that the critics' outputs stand for."""
        return outputs

    def value(self, features: Tensor, action: Tensor) -> Tensor:
        """`[N]`: what the critics expect of the actions, in the values' unit. For the report."""
        raise NotImplementedError

    def learn(self, update: "Update") -> None:
        raise NotImplementedError


ALGORITHMS = Registry[type[Algorithm]]("rtd3.algos", "algo.name")
