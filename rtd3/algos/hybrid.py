"""TD3 for actions with continuous and discrete parts.

As in P-DQN, the critics read the continuous numbers, and put out what each
option adds. The actor learns to name their best options, so a deployed policy needs no critic.
"""

import torch
from torch import Tensor, nn

from rtd3.algos.algorithm import ALGORITHMS
from rtd3.algos.leash import surprise
from rtd3.algos.td3 import TD3
from rtd3.algos.update import ACTOR, CRITIC, Update
from rtd3.nets.choices import best, legal
from rtd3.nets.heads import MixedActor, OptionValues
from rtd3.nets.policy_net import PolicyNet
from rtd3.settings import AlgoSettings

_NAMING = 0.1  # the weight of naming the options, beside values of a few units
_HEAD_START = 0.02  # in those units, at a leash of 1


@ALGORITHMS.register("hybrid")
class Hybrid(TD3):
    actions = "mixed"
    actor: MixedActor

    def learn(self, update: Update) -> None:
        continuous, choices = self.actor.continuous, self.options.choices

        with torch.no_grad():
            target = update.target
            unbounded, scores = target.actor.parts(update.next_features(ACTOR))
            numbers = self.smoothed(unbounded.tanh(), update)
            values, hidden = target.critics(update.next_features(CRITIC), numbers)
            added, _ = target.options(hidden)
            next_q = self.cautious(values + (added * update.best_next(scores)).sum(dim=-1))
        target_q = update.returns + update.discount * next_q

        numbers, picked = update.action[:, :continuous], update.action[:, continuous:]
        q, hidden = self.critics(update.features(CRITIC), numbers)
        added, paid = ((x * picked).sum(dim=-1) for x in self.options(hidden))
        reward = self.critics.rewards(hidden) + paid if self.critics.reward_head else None
        update.fit_values(q + added, target_q, hidden, reward, self.imitation(update))

        if update.number % self.settings.policy_delay == 0:
            unbounded, scores = self.actor.parts(update.features(ACTOR))
            numbers = unbounded.tanh()
            value, hidden = self.critics(update.features(CRITIC), numbers, first_only=True)
            added = self.options(hidden, for_actor=True)[0][0]
            # On a leash, another option must be clearly better than the one that was taken.
            head_start = _HEAD_START / update.leash * picked if update.leash else 0
            picked = best(choices, legal(added.detach() + head_start, update.legal))
            value = value + (added * picked).sum(dim=-1)
            naming = surprise(choices, scores, picked, update.legal)
            losses = self.penalty(unbounded) - value + _NAMING / len(choices) * naming
            update.minimise("actor", update.leashed(losses, numbers, value))
            update.move_targets()

    def __init__(self, net: PolicyNet, settings: AlgoSettings) -> None:
        super().__init__(net, settings)
        self.options = OptionValues(self.critics, net.sizes.choices)

    def value(self, features: Tensor, action: Tensor) -> Tensor:
        numbers, picked = action.tensor_split([self.actor.continuous], dim=1)
        values, hidden = self.critics(features, numbers)
        return torch.mean(values + (self.options(hidden)[0] * picked).sum(dim=-1), dim=0)

    def groups(self) -> dict[str, list[nn.Module]]:
        groups = super().groups()
        groups["critic"].append(self.options)
        return groups
