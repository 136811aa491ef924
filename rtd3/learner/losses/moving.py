"""A bonus for moving the achieved goal, while few episodes do.

Hindsight learns only from episodes that move the object. Its other goals are reached by doing
nothing, so without the bonus a policy touches the object ever less.
"""

from torch import Tensor

from rtd3.algos.algorithm import Algorithm
from rtd3.algos.transitions import Transitions
from rtd3.learner.added_loss import LOSSES, AddedLoss
from rtd3.learner.schedules import moving_bonus_at
from rtd3.nets.heads import Values
from rtd3.nets.policy_net import PolicyNet
from rtd3.settings import Settings


@LOSSES.register("moving")
class Moving(AddedLoss):
    @staticmethod
    def applies(net: PolicyNet, algorithm: Algorithm, settings: Settings) -> bool:
        return bool(moving_bonus_at(settings, 1))

    def for_target(self, batch: Transitions, values: Values, y: Tensor) -> Tensor:
        """The batch's mean bonus is 0, so it makes going on neither better nor worse."""
        if (moves := batch.windows.moves) is None:
            return y
        return y + moving_bonus_at(self.settings, batch.steps) * (moves - moves.mean())
