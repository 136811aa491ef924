"""One batch as an algorithm sees it: a row for each trained step, and no time.

Burn-in, stored states, goals, the values' unit and padding are dealt with here.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from rtd3.algos.unroll import at_steps, read_window, target_features, unroll
from rtd3.nets.choices import best, legal
from rtd3.nets.encoder import AnyEncoder
from rtd3.nets.inputs import Scaler
from rtd3.nets.policy_net import PolicyNet
from rtd3.replay.batch import Batch

# Whose encoder, as an index into an algorithm's. With a shared one, both are the same.
ACTOR, CRITIC = 0, -1


@dataclass
class Transitions:
    """Below, N is the batch's L * B trained steps. Features are computed when first asked for."""

    windows: Batch
    net: PolicyNet
    encoders: Sequence[AnyEncoder]
    target_encoders: Sequence[AnyEncoder]
    privileged_scaler: Scaler
    unit: float  # of the values, in the environment's rewards
    standard_reward: Tensor  # [L, B] with mean 0 and deviation 1
    steps: int  # that the run has taken
    leash: float | None  # about how far the policy may stray from these actions, if that is limited

    def __post_init__(self) -> None:
        windows, count = self.windows, len(self.encoders)
        self._live = read_window(self.net, windows)  # Only the critics train the stems.
        self.inputs = self._live.detach()  # [T, B, R] what the encoders read
        self.action = windows.action.flatten(0, 1)  # [N, action]
        self.returns = windows.returns.flatten() / self.unit  # [N] of up to n_step rewards
        self.discount = windows.discount.flatten()  # [N] of the value after them; 0 at the end
        self.weight = windows.weight.flatten()  # [N] each step's share of a loss; 0 for padding
        self._stored = windows.state.tensor_split(count, dim=1)
        # The states after the trained steps. Those of an encoder that does not run stay as stored.
        self.end_states = list(windows.end_state.tensor_split(count, dim=1))
        self._unrolled: dict[int, tuple[Tensor, Tensor]] = {}
        self._next: dict[int, Tensor] = {}

    def features(self, whose: int) -> Tensor:
        """`[N, F]`: what a head reads."""
        return self._informed(whose, self._unroll(whose)[1], None)

    @property
    def history(self) -> Tensor:
        """`[L, B, F]`: the critics' features, without a goal or privileged inputs."""
        return self._unroll(CRITIC)[0]

    def _unroll(self, whose: int) -> tuple[Tensor, Tensor]:
        if (i := whose % len(self.encoders)) not in self._unrolled:
            inputs = self._live if i == len(self.encoders) - 1 else self.inputs
            features, self.end_states[i] = unroll(
                self.encoders[i], inputs, self._stored[i], self.windows
            )
            self._unrolled[i] = features, self._with_goal(features, self.windows.goal)
        return self._unrolled[i]

    def detach_critic(self) -> None:
        """Once the critics have learnt, the actor reads their features without gradient."""
        history, with_goal = self._unroll(CRITIC)
        self._unrolled[len(self.encoders) - 1] = history.detach(), with_goal.detach()

    def next_features(self, whose: int) -> Tensor:
        """`[N, F]`: the target encoder's, at the steps that the returns lead to."""
        if (i := whose % len(self.encoders)) not in self._next:
            encoder = self.target_encoders[i]
            features = target_features(encoder, self.inputs, self._stored[i], self.windows)
            self._next[i] = self._with_goal(features, self.windows.next_goal)
        return self._informed(whose, self._next[i], self.windows.bootstrap)

    def _informed(self, whose: int, features: Tensor, steps: Tensor | None) -> Tensor:
        """What only the critics see joins their heads, and so reaches no state."""
        if whose != CRITIC or not self.net.sizes.privileged:
            return features
        return torch.cat([features, self.privileged(steps)], dim=-1)

    def privileged(self, steps: Tensor | None = None) -> Tensor:
        scaled: Tensor = self.privileged_scaler(self._column("privileged", steps))
        return scaled

    def _column(self, name: str, steps: Tensor | None = None) -> Tensor:
        """`[N, ...]`: at the trained steps, or at `steps`."""
        values = self.windows.obs[name][self.windows.burn_in :]
        if steps is None:
            return values[: len(self.windows.mask)].flatten(0, 1)
        return at_steps(values, steps)

    def online_next_features(self, whose: int) -> Tensor:
        """`next_features` from an online encoder, without gradient."""
        with torch.enable_grad():
            trained, _ = self._unroll(whose)
        windows = self.windows
        with torch.no_grad():
            later = self.inputs[windows.burn_in + len(windows.mask) :]
            tail, _ = self.encoders[whose](later, self.end_states[whose])
            features = at_steps(torch.cat([trained, tail]), windows.bootstrap)
            features = self._with_goal(features, windows.next_goal)
            return self._informed(whose, features, windows.bootstrap)

    @property
    def legal(self) -> Tensor | None:
        """`[N, options]`: which were legal at the trained steps."""
        return self._column("mask") if self.net.sizes.masked else None

    def best_next(self, scores: Tensor) -> Tensor:
        """One-hot: the best legal options at the steps that the returns lead to."""
        if self.net.sizes.masked:
            scores = legal(scores, self._column("mask", self.windows.bootstrap))
        return best(self.net.sizes.choices, scores)

    def _with_goal(self, features: Tensor, goal: Tensor | None) -> Tensor:
        features = features.flatten(0, -2)
        if goal is None:
            return features
        return torch.cat([features, self.net.goal_scaler(goal).flatten(0, 1)], dim=-1)

    def mean(self, losses: Tensor) -> Tensor:
        """Of `[..., N]`: over the steps by their weights, and summed over the other axes."""
        return (losses * self.weight).sum()

    def error(self, output: Tensor, target: Tensor, size: float = 1.0) -> Tensor:
        """The difference, in `size` times the values' unit. While a reward stands alone, its
        square has the gradient of a Huber loss."""
        if (threshold := self.windows.tail.huber / (size * self.unit)) == math.inf:
            return output - target
        return output - output.detach() + (output.detach() - target).clamp(-threshold, threshold)
