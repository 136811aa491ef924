"""Training the critics' effect model, and through it the encoder, on what an action changed."""

import torch
from torch import nn

from rtd3.algos.algorithm import Algorithm
from rtd3.algos.transitions import Transitions
from rtd3.learner.added_loss import LOSSES, AddedLoss, Squares
from rtd3.learner.losses.prediction import predictable
from rtd3.nets.heads import Values
from rtd3.nets.policy_net import PolicyNet
from rtd3.settings import Settings


@LOSSES.register("effect")
class Effect(AddedLoss):
    weight = 3.0

    @staticmethod
    def applies(net: PolicyNet, algorithm: Algorithm, settings: Settings) -> bool:
        return bool(algorithm.critic_width and net.sizes.continuous and net.model.effect_size)

    def build(self, net: PolicyNet, algorithm: Algorithm, earlier: dict[str, AddedLoss]) -> None:
        self.linear = nn.Linear(net.model.effect_size, net.sizes.obs + net.stems.size)

    def for_critic(self, batch: Transitions, values: Values) -> Squares:
        inputs, stems, read = batch.net.inputs, batch.net.stems.size, batch.next_inputs()
        if inputs.difference:  # Then the change is an input, with a scale of its own.
            vector = read[:, inputs.obs_size : inputs.observed_size]
        else:
            read = read - batch.own_inputs()
            vector = read[:, : inputs.obs_size]
        change = torch.cat([vector, read[:, read.shape[1] - stems :]], dim=1)
        errors = batch.where_read(self.linear(values.effect) - change)
        shares = predictable(batch, "effect", errors, change)
        return Squares(errors, batch.weight.outer(shares / shares.sum()))
