"""R2D2's learner (Kapturowski et al., 2019): double Q-learning with rescaled values."""

import torch
from torch import Tensor, nn

from rtd3.algos.algorithm import ALGORITHMS, Algorithm
from rtd3.algos.leash import conservative
from rtd3.algos.update import CRITIC, Update
from rtd3.nets.encoder import AnyEncoder
from rtd3.nets.heads import RewardingHead
from rtd3.nets.policy_net import PolicyNet
from rtd3.settings import AlgoSettings

_EPSILON = 1e-3


def squash(x: Tensor) -> Tensor:
    """sign(x) (sqrt(|x| + 1) - 1) + eps x, in a form that keeps float32's precision near 0."""
    return x / ((x.abs() + 1).sqrt() + 1) + _EPSILON * x


def unsquash(y: Tensor) -> Tensor:
    """With r = sqrt(|x| + 1) - 1, |y| = eps r^2 + (1 + 2 eps) r, and |x| = r (r + 2)."""
    b = 1 + 2 * _EPSILON
    r = 2 * y / (b + (b**2 + 4 * _EPSILON * y.abs()).sqrt())
    return r * (r.abs() + 2)


@ALGORITHMS.register("r2d2")
class R2D2(Algorithm):
    actions = "discrete"

    def learn(self, update: Update) -> None:
        features = update.features(CRITIC)
        with torch.no_grad():
            # The online network picks the next action, and the target network values it.
            picked = update.best_next(self.head(update.online_next_features()))
            values = update.target.head(update.next_features(CRITIC))
            target_q = update.returns + update.discount * self.values_of((values * picked).sum(1))

        reward = None
        if isinstance(self.head, RewardingHead):
            values, rewards = self.head.with_rewards(features)
            reward = (rewards * update.action).sum(dim=1)
        else:
            values, target_q = self.head(features), squash(target_q)
        held = None
        if update.leash:
            held = conservative(
                update.sizes.choices, values, update.action, update.legal, update.leash
            )
        update.fit_values((values * update.action).sum(dim=1), target_q, None, reward, held)
        if update.number % self.settings.target_every == 0:
            update.move_targets()

    def __init__(self, net: PolicyNet, settings: AlgoSettings) -> None:
        super().__init__(net, settings)
        self.encoder, self.head = net.encoder, net.head
        if not net.model.reward_head:
            # The paper's large epsilon shortens the steps once the errors are small. Full-sized
            # ones keep reordering actions whose values are nearly equal.
            self.adam_epsilon = 1e-3

    @property
    def encoders(self) -> list[AnyEncoder]:
        return [self.encoder]

    def groups(self) -> dict[str, list[nn.Module]]:
        return {"critic": [self.encoder, self.head]}

    def value(self, features: Tensor, action: Tensor) -> Tensor:
        return self.values_of((self.head(features) * action).sum(dim=1))

    def values_of(self, outputs: Tensor) -> Tensor:
        """A reward and the rest only add up where they are not rescaled."""
        return outputs if isinstance(self.head, RewardingHead) else unsquash(outputs)
