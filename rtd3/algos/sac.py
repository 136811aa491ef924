"""Soft actor-critic with a tuned temperature (Haarnoja et al., 2018), on TD3's networks."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rtd3.algos.algorithm import ALGORITHMS
from rtd3.algos.td3 import TD3
from rtd3.algos.update import ACTOR, CRITIC, Update
from rtd3.nets.heads import GaussianActor
from rtd3.nets.policy_net import PolicyNet
from rtd3.settings import AlgoSettings

_FIRST_TEMPERATURE = 0.01  # in the values' unit, where a step's reward is about 0.1


@ALGORITHMS.register("sac")
class SAC(TD3):
    stochastic = True
    actor: GaussianActor

    def learn(self, update: Update) -> None:
        temperature = self.temperature["log"].detach().exp()

        with torch.no_grad():
            # Today's actor draws the next action, and its entropy counts as a reward.
            next_action, log_density, _ = self.draw(update.online_next_features(ACTOR), update)
            values, _ = update.target.critics(update.next_features(CRITIC), next_action)
            next_q = self.cautious(values) - temperature * log_density
        target_q = update.returns + update.discount * next_q

        q, hidden = self.critics(update.features(CRITIC), update.action)
        reward = self.critics.rewards(hidden) if self.critics.reward_head else None
        update.fit_values(q, target_q, hidden, reward, self.imitation(update))

        if update.number % self.settings.policy_delay == 0:
            action, log_density, mean = self.draw(update.features(ACTOR), update)
            value, _ = self.critics(update.features(CRITIC), action, first_only=True)
            losses = temperature * log_density - value + self.penalty(mean)
            update.minimise("actor", update.leashed(losses, action, value))
            # It rises while the entropy is below minus one for each dimension.
            excess = action.shape[1] - log_density.detach()
            update.minimise("temperature", self.temperature["log"] * excess)
            update.metrics["sac/temperature"] = temperature
            update.move_targets()

    def draw(self, features: Tensor, update: Update) -> tuple[Tensor, Tensor, Tensor]:
        """An action, the logarithm of its density, and the mean before the tanh."""
        mean, log_deviation = self.actor.distribution(features)
        noise = update.noise(mean, 1.0)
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
