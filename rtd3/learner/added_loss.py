"""A loss that the learner adds to those of any algorithm."""

from typing import NamedTuple

from torch import Generator, Tensor, nn

from rtd3.algos.algorithm import ActorLoss, Algorithm
from rtd3.algos.transitions import Transitions
from rtd3.nets.heads import Values
from rtd3.nets.policy_net import PolicyNet
from rtd3.replay.batch import Batch
from rtd3.settings import Settings
from rtd3.system.registry import Registry


class Squares(NamedTuple):
    """The loss sum(weights * errors ** 2). The learner knows its gradient, which saves torch's."""

    errors: Tensor
    weights: Tensor

    def total(self) -> Tensor:
        return (self.errors.square() * self.weights).sum()


class AddedLoss(nn.Module):
    """Override what it adds to. Its own layers learn with the critics, and are saved."""

    order = 100  # Lower comes first. A checkpoint holds the optimiser's state in this order.
    weight = 1.0  # of `for_critic`. The chart `loss/NAME` shows it unweighted.

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings

    @staticmethod
    def applies(net: PolicyNet, algorithm: Algorithm, settings: Settings) -> bool:
        return True

    def build(self, net: PolicyNet, algorithm: Algorithm, earlier: dict[str, "AddedLoss"]) -> None:
        """Make its layers. `earlier` are the losses of a lower `order`, by name."""

    def before(
        self, windows: Batch, net: PolicyNet, leash: float | None, steps: int, rng: Generator
    ) -> None:
        """Before an update reads its `windows`, after so many `steps` of the run."""

    def for_target(self, batch: Transitions, values: Values, y: Tensor) -> Tensor:
        """The critics' target `[N]`, with any bonus."""
        return y

    def for_critic(self, batch: Transitions, values: Values) -> Tensor | Squares | None:
        """One number, or `Squares`. It trains the critics and their encoder."""
        return None

    def for_actor(self, batch: Transitions, actor: ActorLoss) -> Tensor | None:
        """`[N]`"""
        return None


LOSSES = Registry[type[AddedLoss]]("rtd3.learner.losses", "loss")


def added_losses(net: PolicyNet, algorithm: Algorithm, settings: Settings) -> dict[str, AddedLoss]:
    losses: dict[str, AddedLoss] = {}
    for name, kind in sorted(LOSSES.every().items(), key=lambda pair: (pair[1].order, pair[0])):
        if kind.applies(net, algorithm, settings):
            losses[name] = kind(settings)
            losses[name].build(net, algorithm, losses)
    return losses
