"""A bonus for a step whose outcome the critics mispredict."""

from typing import Any

import torch
from torch import Tensor

from rtd3.algos.algorithm import Algorithm
from rtd3.algos.transitions import Transitions
from rtd3.learner.added_loss import LOSSES, AddedLoss
from rtd3.learner.losses.prediction import Dynamics
from rtd3.learner.schedules import curiosity_at
from rtd3.nets.heads import Values
from rtd3.nets.policy_net import PolicyNet
from rtd3.settings import Settings


@LOSSES.register("curiosity")
class Curiosity(AddedLoss):
    @staticmethod
    def applies(net: PolicyNet, algorithm: Algorithm, settings: Settings) -> bool:
        return Dynamics.applies(net, algorithm, settings)

    def build(self, net: PolicyNet, algorithm: Algorithm, earlier: dict[str, Any]) -> None:
        self._errors = earlier["dynamics"].errors

    @torch.no_grad()
    def for_target(self, batch: Transitions, values: Values, y: Tensor) -> Tensor:
        """The batch's mean bonus is 0, so it makes staying alive neither better nor worse."""
        if not (bonus := curiosity_at(self.settings.algo, batch.steps)) or values.hidden is None:
            return y
        miss: Tensor = self._errors(batch, values.hidden[0])[:, :-1].norm(dim=1)
        mean = miss.mean()
        return y + bonus * ((miss - mean) / (mean + 1e-6))
