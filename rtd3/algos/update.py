"""One batch as an algorithm sees it: a row for each trained step, and no time.

Burn-in, stored states, goals, scales, padding and the auxiliary losses are dealt with here.
"""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from rtd3.algos.leash import pull
from rtd3.algos.predictor import weighted_squares
from rtd3.algos.unroll import at_steps, read_window, state_drift, target_features, unroll
from rtd3.nets.choices import best, legal
from rtd3.nets.heads import ONE_STEP
from rtd3.replay.batch import Batch

if TYPE_CHECKING:
    from rtd3.algos.learner import Learner

# Whose encoder, as an index into an algorithm's. With a shared one, both are the same.
ACTOR, CRITIC = 0, -1


class Update:
    """Below, N is the batch's L * B trained steps."""

    errors: Tensor  # [critics, N] TD errors, once the values are fitted

    def __init__(self, learner: "Learner", batch: Batch, report: bool) -> None:
        self._learner, self._batch, self._report = learner, batch, report
        self.number: int = learner.updates  # from 1
        self.target: Any = learner.target
        self.sizes, self.leash = learner.net.sizes, learner.leash
        self.metrics: dict[str, Tensor] = {}
        self._count = len(learner.online.encoders)
        self._live = read_window(learner.net, batch)  # Only the critics train the stems.
        self._inputs = self._live.detach()
        self._unit, self._reward = learner.scale(batch)
        self.action = batch.action.flatten(0, 1)  # [N, action]
        self.returns = batch.returns.flatten() / self._unit  # [N] of up to n_step rewards
        self.discount = batch.discount.flatten()  # [N] of the value after them
        self._stored = batch.state.tensor_split(self._count, dim=1)
        # The states after the trained steps. Those of an encoder that does not run stay as stored.
        self._ends = list(batch.end_state.tensor_split(self._count, dim=1))
        self._unrolled: dict[int, tuple[Tensor, Tensor]] = {}
        self._next: dict[int, Tensor] = {}

    def features(self, whose: int) -> Tensor:
        """`[N, F]`: what a head reads. The critics' have a gradient until the values are fitted."""
        if (i := whose % self._count) not in self._unrolled:
            encoder, batch = self._learner.online.encoders[i], self._batch
            inputs = self._live if i == self._count - 1 else self._inputs
            features, self._ends[i] = unroll(encoder, inputs, self._stored[i], batch)
            self._unrolled[i] = features, self._with_goal(features, batch.goal)
        return self._informed(whose, self._unrolled[i][1], None)

    def next_features(self, whose: int) -> Tensor:
        """`[N, F]`: the target encoder's, at the steps that the returns lead to."""
        if (i := whose % self._count) not in self._next:
            encoder, batch = self.target.encoders[i], self._batch
            features = target_features(encoder, self._inputs, self._stored[i], batch)
            self._next[i] = self._with_goal(features, batch.next_goal)
        return self._informed(whose, self._next[i], self._batch.bootstrap)

    def _informed(self, whose: int, features: Tensor, steps: Tensor | None) -> Tensor:
        """What only the critics see joins their heads, and so reaches no state."""
        if whose != CRITIC or not self.sizes.privileged:
            return features
        return torch.cat([features, self._privileged(steps)], dim=-1)

    def _privileged(self, steps: Tensor | None) -> Tensor:
        batch = self._batch
        values = batch.obs["privileged"][batch.burn_in :]
        picked = (
            values[: len(batch.mask)].flatten(0, 1) if steps is None else at_steps(values, steps)
        )
        scaled: Tensor = self._learner.privileged_scaler(picked)
        return scaled

    def online_next_features(self, whose: int = CRITIC) -> Tensor:
        """The same from an online encoder, without gradient."""
        with torch.enable_grad():
            self.features(whose)
        batch, encoder = self._batch, self._learner.online.encoders[whose]
        with torch.no_grad():
            tail, _ = encoder(self._inputs[batch.burn_in + len(batch.mask) :], self._ends[whose])
            features = torch.cat([self._unrolled[whose % self._count][0], tail])
            features = self._with_goal(at_steps(features, batch.bootstrap), batch.next_goal)
            return self._informed(whose, features, batch.bootstrap)

    @property
    def legal(self) -> Tensor | None:
        """`[N, options]`: which were legal at the trained steps."""
        masks, start = self._batch.obs.get("mask"), self._batch.burn_in
        return None if masks is None else masks[start : start + len(self._batch.mask)].flatten(0, 1)

    def best_next(self, scores: Tensor) -> Tensor:
        """One-hot: the best legal options at the steps that the returns lead to."""
        batch = self._batch
        if "mask" in batch.obs:
            scores = legal(scores, at_steps(batch.obs["mask"], batch.bootstrap + batch.burn_in))
        return best(self._learner.net.sizes.choices, scores)

    def _with_goal(self, features: Tensor, goal: Tensor | None) -> Tensor:
        features = features.flatten(0, -2)
        if goal is None:
            return features
        return torch.cat([features, self._learner.net.goal_scaler(goal).flatten(0, 1)], dim=-1)

    def noise(self, like: Tensor, deviation: float) -> Tensor:
        return torch.empty_like(like).normal_(0, deviation, generator=self._learner.rng)

    def fit_values(
        self,
        q: Tensor,
        target_q: Tensor,
        hidden: Tensor | None = None,
        reward: Tensor | None = None,
        held: Tensor | None = None,
    ) -> None:
        """Move `q`, `[N]` or `[critics, N]`, towards `target_q`, and train the predictions.

        `reward` is a reward head's output, in the shape of `q`. `held` is a leash's loss, `[N]`.
        """
        learner, batch = self._learner, self._batch
        if learner.curiosity and learner.dynamics and hidden is not None:
            surprise = learner.dynamics.surprise(hidden[0], self._inputs, self._reward, batch)
            target_q = target_q + learner.curiosity * surprise
        error = q - target_q
        features, with_goal = self._unrolled[self._count - 1]
        loss = self.metrics["loss/critic"] = weighted_squares(error, batch.weight.flatten())
        if reward is not None:
            paid = batch.judged_reward.flatten() / (ONE_STEP * self._unit)
            miss = self.metrics["loss/reward"] = weighted_squares(
                reward - paid, batch.weight.flatten()
            )
            loss = loss + miss
        if learner.predictor:  # It shows the encoder what to remember long before the values do.
            given = torch.cat([features, batch.action], dim=-1).flatten(0, 1)
            miss = learner.predictor(given, self._inputs, self._reward, batch)
            loss, self.metrics["loss/prediction"] = (
                loss + learner.settings.prediction_weight * miss,
                miss,
            )
        if learner.dynamics:  # It shows the critics what an action does.
            miss = learner.dynamics(hidden, self._inputs, self._reward, batch)
            loss, self.metrics["loss/dynamics"] = (
                loss + learner.settings.dynamics_weight * miss,
                miss,
            )
        if learner.informer:  # What the critics are told is what the policy should work out.
            errors = learner.informer(features.flatten(0, 1)) - self._privileged(None)
            miss = weighted_squares(errors, batch.weight.view(-1, 1) / errors.shape[1])
            loss, self.metrics["loss/privileged"] = (
                loss + learner.settings.privileged_weight * miss,
                miss,
            )
        if held is not None:
            miss = self.metrics["loss/leash"] = (held * batch.weight.flatten()).sum()
            loss = loss + miss
        self._step("critic", loss)
        self._unrolled[self._count - 1] = features.detach(), with_goal.detach()
        self.errors = error.detach().view(-1, len(target_q))
        if self._report:
            values = learner.online.values_of(q.detach().view_as(self.errors))
            self.metrics["q/mean"] = self._mean(values.mean(dim=0)) * self._unit
            self.metrics["q/target"] = self._mean(learner.online.values_of(target_q)) * self._unit
            if size := self._stored[CRITIC].shape[1]:
                stored = batch.end_state[:, -size:]
                self.metrics["state/drift"] = state_drift(self._ends[CRITIC], stored, batch)

    def leashed(self, losses: Tensor, action: Tensor, value: Tensor) -> Tensor:
        """An actor's `losses`, with any leash's pull on the continuous `action` of that `value`."""
        if not (self.leash and action.shape[1]):
            return losses
        taken = self.action[:, : action.shape[1]]
        return losses + pull(action, taken, value, self._batch.weight.flatten(), self.leash)

    def minimise(self, group: str, losses: Tensor) -> None:
        """One step of an optimiser on a loss for each trained step, `[..., N]`."""
        loss = self.metrics[f"loss/{group}"] = (losses * self._batch.weight.flatten()).sum()
        self._step(group, loss)

    def move_targets(self) -> None:
        self._learner.polyak.step()

    def _step(self, group: str, loss: Tensor) -> None:
        optimiser = self._learner.optimisers[group]
        optimiser.minimise(loss)
        if self._report:
            self.metrics[f"gradient_norm/{group}"] = optimiser.gradient_norm()

    def _mean(self, values: Tensor) -> Tensor:
        return (values * self._batch.mask.flatten()).sum() / self._batch.mask.sum()

    def end_states(self) -> Tensor:
        return torch.cat(self._ends, dim=1).detach()
