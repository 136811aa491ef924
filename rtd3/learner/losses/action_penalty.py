"""A penalty on the actor's output before its tanh."""

from torch import Tensor
from torch.nn import functional as F

from rtd3.algos.algorithm import ActorLoss
from rtd3.algos.transitions import Transitions
from rtd3.learner.added_loss import LOSSES, AddedLoss

# Past this, tanh has almost no slope left, and an actor that went the wrong way could not return.
_SATURATION = 2.5


@LOSSES.register("action_penalty")
class ActionPenalty(AddedLoss):
    def for_actor(self, batch: Transitions, actor: ActorLoss) -> Tensor:
        penalty = F.softshrink(actor.unbounded, _SATURATION).square()
        if weight := self.settings.algo.action_penalty:
            penalty = penalty + weight * actor.unbounded.square()
        return penalty.sum(dim=-1)
