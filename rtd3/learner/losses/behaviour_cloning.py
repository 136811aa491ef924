"""Holding a policy near the actions in its replay, where its values have been tested.

TD3+BC weighs its pull by the size of the values. Here their slope does, so that `data.leash` is a
distance, whatever the task.
"""

import math

import torch
from torch import Generator, Tensor

from rtd3.algos.algorithm import ActorLoss
from rtd3.algos.transitions import ACTOR, Transitions
from rtd3.learner.added_loss import LOSSES, AddedLoss
from rtd3.nets.choices import cross_entropy
from rtd3.nets.heads import Values
from rtd3.nets.policy_net import PolicyNet
from rtd3.replay.batch import Batch

_SHORT, _FADING = 0.02, 100  # a leash; the decay up to there, in learning rates
_PASSING = 1 / 4  # what is left of that decay after `data.leash_steps`
_LEAST_SLOPE = 0.02  # Critics that know nothing yet must not let go.
_IMITATION = 0.1  # the weight with which cloning trains a shared encoder, at a leash of 1
# For options: the gap in value that makes one e times as likely, and the pull of a leash of 1.
_SOFTNESS, _PULL = 0.05, 0.02


@LOSSES.register("leash")
class BehaviourCloning(AddedLoss):
    order = 0

    def before(
        self, windows: Batch, net: PolicyNet, leash: float | None, steps: int, rng: Generator
    ) -> None:
        """A controller's last action is the best guess at its next, and the time since the start
        the next best. A copy that goes by those is lost at its first error. So on a short leash a
        window gets another's earlier actions, and what the head makes of the past fades.

        That passes with time even if the leash stays short, or a policy that needs its memory to
        match the controller could never earn a longer one."""
        data, earlier = self.settings.data, windows.prev_action
        if not (leash and data.leash and net.sizes.continuous):
            return
        periods = max(steps - self.settings.train.warmup_steps, 0) / data.leash_steps
        share = min(_SHORT / leash, _SHORT / data.leash * _PASSING**periods, 1)
        draws = torch.rand(earlier.shape[1], 1, generator=rng, device=earlier.device)
        windows.prev_action = torch.where(draws < share, earlier.roll(1, dims=1), earlier)
        net.fade_memory(math.exp(-self.settings.algo.lr * _FADING * share))

    def for_actor(self, batch: Transitions, actor: ActorLoss) -> Tensor | None:
        """It balances the value's typical slope where the action is `leash` from the one taken."""
        if not (batch.leash and (continuous := actor.action.shape[1])):
            return None
        (slopes,) = torch.autograd.grad(actor.q.sum(), actor.action, retain_graph=True)
        slope = batch.mean(slopes.abs().mean(dim=1)).clamp(min=_LEAST_SLOPE)
        distance = (actor.action - batch.action[:, :continuous]).square().sum(dim=1)
        return slope / (2 * batch.leash) * distance * self._copied(batch)

    def for_critic(self, batch: Transitions, values: Values) -> Tensor | None:
        if not batch.leash or len(batch.encoders) > 1:
            return None
        choices, n = batch.net.sizes.choices, batch.net.sizes.continuous
        if values.options is not None:  # CQL's loss, which lowers the options that were not taken.
            miss = cross_entropy(choices, values.options / _SOFTNESS, batch.action, batch.legal)
            return batch.mean(_PULL / batch.leash * _SOFTNESS * miss * self._copied(batch))
        # A shared encoder must keep what the actions in the replay depended on.
        output = batch.net.head(batch.features(ACTOR))
        miss = (output[:, :n] - batch.action[:, :n]).square().sum(dim=1)
        if choices:
            miss = miss + cross_entropy(choices, output[:, n:], batch.action[:, n:], batch.legal)
        return batch.mean(_IMITATION / batch.leash * miss * self._copied(batch))

    def _copied(self, batch: Transitions) -> Tensor:
        """How much each step is copied. What to do where things go badly must be copied too, so it
        undoes the weighting by value. Beside a log, the run's own steps count only if a controller
        steered them: a policy that copied its own failures would keep them for good."""
        alike, recorded = batch.windows.weight / batch.weight, batch.windows.recorded
        return alike if recorded is None or self.settings.data.controller else alike * recorded
