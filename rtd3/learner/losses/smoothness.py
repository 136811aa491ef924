"""A price on each change of a continuous action.

It follows the task's own scale. It is small beside what a step has at stake, and beside the
critics' error, within which a change may be nothing but their noise. It is lower the more the
policy already moves, so a task that needs quick switching keeps it. And it is never many times what
an action is seen to change, or the policy would hardly move at all.
"""

import torch
from torch import Tensor

from rtd3.algos.algorithm import ActorLoss, Algorithm
from rtd3.algos.transitions import ACTOR, Transitions
from rtd3.learner.added_loss import LOSSES, AddedLoss
from rtd3.nets.heads import Values
from rtd3.nets.policy_net import PolicyNet
from rtd3.settings import Settings

_TINY = 0.02  # Below such a change the price is on its square, and above it on the change itself.
_LITTLE = 0.1  # Below such a mean change the price rises no further.
_STAKES, _ERRORS = 3, 1 / 3  # the most that is paid, in each of the two
_SLOPES = 2.5  # the highest price, in the values' mean slope along an action
_RAMP = 4000  # updates. First the policy must find what moving is good for.


@LOSSES.register("smoothness")
class Smoothness(AddedLoss):
    order = 200  # It sees the target with any bonus.

    @staticmethod
    def applies(net: PolicyNet, algorithm: Algorithm, settings: Settings) -> bool:
        return bool(net.sizes.continuous and settings.algo.smoothness)

    def for_target(self, batch: Transitions, values: Values, y: Tensor) -> Tensor:
        self._errors = batch.error(values.q.detach().view(-1, len(y))[0], y)
        return y

    def for_actor(self, batch: Transitions, actor: ActorLoss) -> Tensor:
        later = batch.net.head(batch.next_features(ACTOR).clone())[:, : actor.action.shape[1]]
        changes = ((later - actor.action).square() + _TINY**2).sqrt().sum(dim=1)
        travel, q = changes * (batch.discount > 0), actor.q.detach().view(-1)
        at_stake = (q - q.sort().values[len(q) // 2]).abs() * (1 - batch.windows.gamma)
        (slopes,) = torch.autograd.grad(actor.q.sum(), actor.action, retain_graph=True)
        each = torch.stack([at_stake, self._errors.square(), travel.detach()])
        stake, squares, usual = batch.running(
            "smoothness", each @ batch.weight / batch.weight.sum()
        )
        price = torch.minimum(_STAKES * stake, _ERRORS * squares.sqrt()) / (usual + _LITTLE)
        price = price.minimum(
            _SLOPES * batch.running("slope", batch.mean(slopes.abs().mean(dim=1)))
        )
        # A correction's whole range is only that share of the action's.
        price = price * min(2 * (self.settings.data.correction or 1), 1)
        return self.settings.algo.smoothness * min(batch.updates / _RAMP, 1) ** 2 * price * travel
