"""What only the critics are told is what the encoder should work out from the history."""

from torch import Tensor, nn

from rtd3.algos.algorithm import Algorithm
from rtd3.algos.transitions import Transitions
from rtd3.learner.added_loss import LOSSES, AddedLoss, Squares
from rtd3.nets.heads import Values
from rtd3.nets.policy_net import PolicyNet
from rtd3.settings import Settings


@LOSSES.register("privileged")
class Privileged(AddedLoss):
    order = 3

    @staticmethod
    def applies(net: PolicyNet, algorithm: Algorithm, settings: Settings) -> bool:
        return bool(net.sizes.privileged and net.model.lstm)

    def build(self, net: PolicyNet, algorithm: Algorithm, earlier: dict[str, AddedLoss]) -> None:
        self.linear = nn.Linear(net.encoder.feature_size, net.sizes.privileged)

    def for_critic(self, batch: Transitions, values: Values) -> Squares:
        errors: Tensor = self.linear(batch.history) - batch.privileged()
        return Squares(errors, batch.weight[:, None] / errors.shape[1])
