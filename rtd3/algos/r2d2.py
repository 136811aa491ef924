"""R2D2's learner (Kapturowski et al., 2019): double Q-learning with rescaled values."""

import math

import torch
from torch import Tensor, nn

from rtd3.algos.algorithm import ALGORITHMS, Algorithm, SquaredError
from rtd3.algos.transitions import CRITIC, Transitions
from rtd3.nets.heads import RewardingHead, ValueHead, Values
from rtd3.nets.policy_net import PolicyNet
from rtd3.settings import AlgoSettings

_EPSILON = 1e-3
_TARGET_EVERY = 5  # updates for each Polyak step
_MEMORY_DECAY = 8.0  # times the learning rate


def unsquash(y: Tensor) -> Tensor:
    """The inverse of the paper's h(x) = sign(x) (sqrt(|x| + 1) - 1) + eps x.

    With r = sqrt(|x| + 1) - 1, |y| = eps r^2 + (1 + 2 eps) r, and |x| = r (r + 2).
    """
    b = 1 + 2 * _EPSILON
    r = 2 * y / (b + (b**2 + 4 * _EPSILON * y.abs()).sqrt())
    return r * (r.abs() + 2)


def along_tangent(y: Tensor, target: Tensor) -> Tensor:
    """h(target), by its tangent at the output `y`. Squashed as in the paper, a rare, large
    target would count for less than its share of the mean."""
    x = unsquash(y)
    return y + (0.5 * (x.abs() + 1).rsqrt() + _EPSILON) * (target - x)


@ALGORITHMS.register("r2d2")
class R2D2(Algorithm):
    actions = "discrete"
    head: ValueHead

    def critic_loss(self, batch: Transitions, target: "R2D2", rng: torch.Generator) -> SquaredError:
        features, next_rows = batch.features_and_next(CRITIC)
        options, rewards = self.head.with_rewards(features)
        with torch.no_grad():
            # The online network picks the next action, and the target network values it.
            picked = batch.best_next(options[next_rows])
            y = batch.target(target.value(batch.next_features(CRITIC), picked), picked)
        options = options[: len(y)]
        q = (options * batch.action).sum(dim=1)
        if rewards is None:
            return SquaredError(Values(q, options=options), along_tangent(q.detach(), y))
        reward = (rewards[: len(y)] * batch.action).sum(dim=1)
        return SquaredError(Values(q, reward=reward, options=options), y)

    @staticmethod
    def delay(settings: AlgoSettings) -> int:
        return _TARGET_EVERY

    def __init__(self, net: PolicyNet, settings: AlgoSettings) -> None:
        super().__init__(net, settings)
        assert isinstance(net.head, ValueHead)
        self.encoder, self.head = net.encoder, net.head
        if not net.model.reward_head:
            # The paper's large epsilon shortens the steps once the errors are small. Full-sized
            # ones keep reordering actions whose values are nearly equal.
            self.adam_epsilon = 1e-3

    def groups(self) -> dict[str, list[nn.Module]]:
        return {"critic": [self.encoder, self.head]}

    def decay(self, net: PolicyNet, lr: float, earliness: float) -> None:
        """With a past, each step of the replay is unlike any other, and its luck can be learnt by
        heart. That is enough to reorder options. So what the head makes of the past fades, unless
        the updates keep confirming it."""
        net.fade_memory(math.exp(-lr * _MEMORY_DECAY))

    def value(self, features: Tensor, action: Tensor) -> Tensor:
        return self.values_of((self.head(features) * action).sum(dim=1))

    def values_of(self, outputs: Tensor) -> Tensor:
        """A reward and the rest only add up where they are not rescaled."""
        return outputs if isinstance(self.head, RewardingHead) else unsquash(outputs)
