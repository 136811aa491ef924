"""TD3 for actions with continuous and discrete parts.

As in P-DQN, the critics read the continuous numbers, and put out what each
option adds. The actor learns to name their best options, so a deployed policy needs no critic.
"""

from typing import Any

import torch
from torch import Tensor, nn

from rtd3.algos.algorithm import ALGORITHMS, ActorLoss, SquaredError
from rtd3.algos.td3 import TD3
from rtd3.algos.transitions import ACTOR, CRITIC, Transitions
from rtd3.nets.choices import best, cross_entropy, legal
from rtd3.nets.heads import MixedActor, OptionValues, Values
from rtd3.nets.policy_net import PolicyNet
from rtd3.settings import AlgoSettings

_NAMING = 0.1  # the weight of naming the options, beside values of a few units
_HEAD_START = 0.02  # in those units, at a leash of 1


@ALGORITHMS.register("hybrid")
class Hybrid(TD3):
    actions = "mixed"
    actor: MixedActor

    def critic_loss(self, batch: Transitions, target: Any, rng: torch.Generator) -> SquaredError:
        with torch.no_grad():
            unbounded, scores = target.actor.parts(batch.next_features(ACTOR))
            numbers = self.smoothed(unbounded.tanh(), rng)
            next_action = torch.cat([numbers, batch.best_next(scores)], dim=1)
            next_q = target.judge(batch.next_features(CRITIC), next_action).q
        y = batch.target(self.clipped_double_q(next_q), next_action)
        return SquaredError(self.judge(batch.features(CRITIC), batch.action), y)

    def actor_loss(self, batch: Transitions, rng: torch.Generator) -> ActorLoss:
        choices, taken = self.options.choices, batch.action[:, self.actor.continuous :]
        unbounded, scores = self.actor.parts(batch.features(ACTOR))
        numbers = unbounded.tanh()
        q1, hidden = self.critics(batch.features(CRITIC), numbers, first_n=1)
        added = self.options(hidden, for_actor=True)[0][0]
        # Under behaviour cloning, another option must be clearly better than the one taken.
        head_start = _HEAD_START / batch.leash * taken if batch.leash else 0
        picked = best(choices, legal(added.detach() + head_start, batch.legal))
        q1 = q1 + (added * picked).sum(dim=-1)
        naming = _NAMING / len(choices) * cross_entropy(choices, scores, picked, batch.legal)
        return ActorLoss({"actor": naming - q1}, unbounded, numbers, q1)

    def judge(self, features: Tensor, action: Tensor) -> Values:
        numbers, picked = action.tensor_split([self.actor.continuous], dim=1)
        values = self.critics.judge(features, numbers)
        added, paid = ((x * picked).sum(dim=-1) for x in self.options(values.hidden))
        reward = None if values.reward is None else values.reward + paid
        return values._replace(q=values.q + added, reward=reward)

    def __init__(self, net: PolicyNet, settings: AlgoSettings) -> None:
        super().__init__(net, settings)
        self.options = OptionValues(self.critics, net.sizes.choices)

    def value(self, features: Tensor, action: Tensor) -> Tensor:
        return self.judge(features, action).q.mean(dim=0)

    def groups(self) -> dict[str, list[nn.Module]]:
        groups = super().groups()
        groups["critic"].append(self.options)
        return groups
