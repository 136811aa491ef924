"""A reward head learns from the rewards alone, without the noise of any later step."""

from torch import Tensor

from rtd3.algos.transitions import Transitions
from rtd3.learner.added_loss import LOSSES, AddedLoss
from rtd3.nets.heads import ONE_STEP, Values


@LOSSES.register("reward")
class Reward(AddedLoss):
    def for_critic(self, batch: Transitions, values: Values) -> Tensor | None:
        if values.reward is None:
            return None
        paid = batch.windows.judged_reward.flatten() / (ONE_STEP * batch.unit)
        return batch.mean(batch.error(values.reward, paid, ONE_STEP).square())
