"""Soft actor-critic with a tuned temperature (Haarnoja et al., 2018), on TD3's networks."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rtd3.algos.algorithm import ALGORITHMS, ActorLoss, SquaredError
from rtd3.algos.td3 import TD3
from rtd3.algos.transitions import ACTOR, CRITIC, Transitions
from rtd3.nets.heads import GaussianActor
from rtd3.nets.policy_net import PolicyNet
from rtd3.settings import AlgoSettings

_FIRST_TEMPERATURE = 0.01  # in the values' unit, where a step's reward is about 0.1


@ALGORITHMS.register("sac")
class SAC(TD3):
    stochastic = True
    actor: GaussianActor

    def critic_loss(self, batch: Transitions, target: TD3, rng: torch.Generator) -> SquaredError:
        with torch.no_grad():
            # Today's actor draws the next action, and its entropy counts as a reward.
            features, next_rows = batch.features_and_next(ACTOR)
            next_action, log_density, _ = self.draw(features[next_rows], rng)
            next_q, _ = target.critics(batch.next_features(CRITIC), next_action)
            soft_value = self.clipped_double_q(next_q) - self.alpha * log_density
        y = batch.target(soft_value, next_action)
        return SquaredError(self.critics.judge(batch.features(CRITIC), batch.action), y)

    def actor_loss(self, batch: Transitions, rng: torch.Generator) -> ActorLoss:
        action, log_density, mean = self.draw(batch.features(ACTOR), rng)
        each, _ = self.critics(batch.features(CRITIC), action, first_n=self.critics.count)
        q = each.amin(dim=0)
        # The temperature rises while the entropy is below minus one for each dimension.
        excess = action.shape[1] - log_density.detach()
        losses = {
            "actor": self.alpha * log_density - q,
            "temperature": self.temperature["log"] * excess,
        }
        return ActorLoss(losses, mean, action, q)

    @property
    def alpha(self) -> Tensor:
        return torch.exp(self.temperature["log"].detach())

    def draw(self, features: Tensor, rng: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """An action, the logarithm of its density, and the mean before the tanh."""
        mean, log_deviation = self.actor.distribution(features)
        noise = torch.empty_like(mean).normal_(generator=rng)
        unbounded = mean + log_deviation.exp() * noise
        log_slope = 2 * (math.log(2) - unbounded - F.softplus(-2 * unbounded))  # of the tanh
        log_normal = -(noise.square() + math.log(2 * math.pi)) / 2 - log_deviation
        return unbounded.tanh(), (log_normal - log_slope).sum(dim=1), mean

    def __init__(self, net: PolicyNet, settings: AlgoSettings) -> None:
        super().__init__(net, settings)
        first = nn.Parameter(torch.tensor([math.log(_FIRST_TEMPERATURE)]))
        self.temperature = nn.ParameterDict({"log": first})

    def groups(self) -> dict[str, list[nn.Module]]:
        return super().groups() | {"temperature": [self.temperature]}

    def charts(self) -> dict[str, Tensor]:
        return {"sac/temperature": self.alpha}
