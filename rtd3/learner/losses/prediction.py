"""Predicting the next observation and the reward, linearly from what a network has computed."""

import torch
from torch import Tensor, nn

from rtd3.algos.algorithm import Algorithm
from rtd3.algos.transitions import Transitions
from rtd3.learner.added_loss import LOSSES, AddedLoss, Squares
from rtd3.nets.heads import Values
from rtd3.nets.policy_net import PolicyNet
from rtd3.settings import Settings

# A map between two wide layers goes through one of this size, or it would grow with their product.
RANK = 128
_BY_CHANCE = 0.05  # the weight of a channel of which nothing is explained yet


def predictable(batch: Transitions, name: str, errors: Tensor, actual: Tensor) -> Tensor:
    """Each channel's weight: the share of it that is explained. The errors of a reading that is
    chance never shrink, and would drown the others."""
    centred = actual - actual.mean(dim=0)
    squares = torch.stack([errors.detach(), centred]).square().mean(dim=1)
    missed, variance = batch.running(name, squares)
    return (1 - missed / (variance + 1e-6)).relu() + _BY_CHANCE


class Predictor(AddedLoss):
    shares: Tensor

    def make_layers(
        self, net: PolicyNet, width: int, obs_share: float, reward_share: float
    ) -> None:
        self.leading, self.images = net.inputs.observed_size, net.read_size - net.inputs.size
        size = self.leading + self.images
        self.linear: nn.Module
        if min(width, size + 1) <= 2 * RANK:
            self.linear = nn.Linear(width, size + 1)
        else:
            narrow = nn.Linear(width, RANK, bias=False)
            self.linear = nn.Sequential(narrow, nn.Linear(RANK, size + 1))
        # With goals, the reward depends on what the features never see.
        shares = [obs_share / max(size, 1)] * size + [0.0 if net.sizes.goal else reward_share]
        self.register_buffer("shares", torch.tensor(shares))

    def _actual(self, batch: Transitions) -> Tensor:
        read = batch.next_inputs()
        images = [read[:, -self.images :]] if self.images else []
        return torch.cat([read[:, : self.leading], *images, batch.standard_reward()], dim=1)

    def errors(
        self, batch: Transitions, given: Tensor | None, actual: Tensor | None = None
    ) -> Tensor:
        """`[..., N, size + 1]`, from `[..., N, width]`."""
        errors = self.linear(given) - (self._actual(batch) if actual is None else actual)
        return batch.where_read(errors, times=1 + batch.net.inputs.difference)


@LOSSES.register("prediction")
class Prediction(Predictor):
    """From the features. It shows the encoder what to remember long before the values do."""

    order = 1

    @staticmethod
    def applies(net: PolicyNet, algorithm: Algorithm, settings: Settings) -> bool:
        return net.model.lstm and bool(settings.algo.prediction_weight)

    def build(self, net: PolicyNet, algorithm: Algorithm, earlier: dict[str, AddedLoss]) -> None:
        self.weight = self.settings.algo.prediction_weight
        # Above all the reward: it tells the encoder what matters.
        width = net.encoder.feature_size + net.sizes.action
        self.make_layers(net, width, obs_share=0.3, reward_share=4.0)

    def for_critic(self, batch: Transitions, values: Values) -> Squares:
        actual = self._actual(batch)
        errors = self.errors(batch, torch.cat([batch.history, batch.action], dim=-1), actual)
        shares = self.shares * predictable(batch, "prediction", errors, actual)
        return Squares(errors, batch.weight.outer(shares))


@LOSSES.register("dynamics")
class Dynamics(Predictor):
    """From the critics' last hidden layer. It shows them what an action does."""

    order = 2

    @staticmethod
    def applies(net: PolicyNet, algorithm: Algorithm, settings: Settings) -> bool:
        return bool(algorithm.critic_width and settings.algo.dynamics_weight)

    def build(self, net: PolicyNet, algorithm: Algorithm, earlier: dict[str, AddedLoss]) -> None:
        self.weight = self.settings.algo.dynamics_weight
        self.make_layers(net, algorithm.critic_width, obs_share=1.0, reward_share=0.3)

    def for_critic(self, batch: Transitions, values: Values) -> Squares:
        return Squares(self.errors(batch, values.hidden), batch.weight.outer(self.shares))
