"""A reward head learns from the rewards alone, without the noise of any later step."""

from rtd3.algos.transitions import Transitions
from rtd3.learner.added_loss import LOSSES, AddedLoss, Squares
from rtd3.nets.heads import ONE_STEP, Values


@LOSSES.register("reward")
class Reward(AddedLoss):
    def for_critic(self, batch: Transitions, values: Values) -> Squares | None:
        if values.reward is None:
            return None
        paid = batch.windows.judged_reward / (ONE_STEP * batch.unit)
        return Squares(batch.error(values.reward, paid, ONE_STEP), batch.weight)
