"""A cost critic for each limit: by how much an action lets its number pass the limit from here on.

What an action adds to that, beside the policy's own, comes off the critics' target at the limit's
price. So any algorithm prefers the actions that keep the limit, and the value of the policy's own
action stays its return.
"""

import torch
from torch import Tensor

from rtd3.algos.algorithm import Algorithm
from rtd3.algos.traces import lambda_returns
from rtd3.algos.transitions import ACTOR, CRITIC, Transitions
from rtd3.learner.added_loss import LOSSES, AddedLoss, Squares
from rtd3.nets.choices import best, legal
from rtd3.nets.heads import MLP, Values
from rtd3.nets.policy_net import PolicyNet
from rtd3.replay.horizon import LONGEST
from rtd3.settings import Settings


@LOSSES.register("limits")
class Limits(AddedLoss):
    """Its values are a mean excess per step, in units of the typical excess."""

    order = 150

    @staticmethod
    def applies(net: PolicyNet, algorithm: Algorithm, settings: Settings) -> bool:
        return bool(settings.train.info_limits)

    def build(self, net: PolicyNet, algorithm: Algorithm, earlier: dict[str, AddedLoss]) -> None:
        sizes, limits = net.sizes, [*self.settings.train.info_limits.values()]
        width = net.encoder.feature_size + sizes.goal + sizes.privileged + sizes.action
        self.critic = MLP([width, *net.model.head_sizes, len(limits)], layer_norm=True)
        for weights in self.critic.layers[-1].parameters():  # No action is ahead at first.
            torch.nn.init.zeros_(weights)
        self.limits: Tensor = torch.nn.Buffer(torch.tensor(limits).double(), persistent=False)

    def for_target(self, batch: Transitions, values: Values, y: Tensor) -> Tensor:
        features = batch.features(CRITIC)
        self._values = self._of(batch, features, batch.action)
        with torch.no_grad():
            options = values.options
            outputs = batch.net.head(batch.features(ACTOR)) if options is None else options
            own = self._of(batch, features, _greedy(batch, outputs, batch.legal))
            prices = y.new_tensor(batch.multipliers) * batch.reward_scale[1] / batch.unit
            return y - (self._values - own) @ prices * _horizon(batch)

    def for_critic(self, batch: Transitions, values: Values) -> Squares:
        windows, continuous = batch.windows, batch.net.sizes.continuous
        assert windows.costs is not None
        with torch.no_grad():
            excess = (windows.costs - self.limits).nan_to_num()
            typical = batch.running("excess", excess[:, 0].square().mean(dim=0)).sqrt() + 1e-30
            excess = (excess / typical).float()
            fading = windows.gamma ** torch.arange(excess.shape[1], device=excess.device)
            outputs = batch.net.head(batch.next_features(ACTOR).clone())
            action = _greedy(batch, outputs, batch.legal_next)
            later = self._of(batch, batch.next_features(CRITIC), action)
            one_step = fading @ excess / _horizon(batch) + batch.discount[:, None] * later
            y = [
                lambda_returns(windows, total, value, action, continuous, batch.trace_decay)
                for total, value in zip(one_step.T, later.T, strict=True)
            ]
        return Squares(self._values - torch.stack(y, dim=1), batch.weight[:, None])

    def _of(self, batch: Transitions, features: Tensor, action: Tensor) -> Tensor:
        """`[N, limits]`"""
        gain = batch.net.model.action_gain
        values: Tensor = self.critic(torch.cat([features, gain * action], dim=1))
        return values


def _horizon(batch: Transitions) -> float:
    return 1 / max(1 - batch.windows.gamma, 1 / LONGEST)


def _greedy(batch: Transitions, outputs: Tensor, mask: Tensor | None) -> Tensor:
    """The action that a head's outputs stand for."""
    sizes = batch.net.sizes
    numbers, scores = outputs[:, : sizes.continuous], outputs[:, sizes.continuous :]
    if not sizes.choices:
        return numbers
    return torch.cat([numbers, best(sizes.choices, legal(scores, mask))], dim=1)
