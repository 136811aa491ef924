"""One batch as an algorithm sees it: a row for each trained step, and no time.

Burn-in, stored states, goals, the values' unit and padding are dealt with here.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rtd3.algos.running import RunningMeans
from rtd3.algos.traces import lambda_returns
from rtd3.algos.unroll import read_window, target_features, unroll
from rtd3.nets.choices import best, legal
from rtd3.nets.encoder import AnyEncoder, at_places
from rtd3.nets.inputs import Scaler
from rtd3.nets.policy_net import PolicyNet
from rtd3.replay.batch import Batch

# Whose encoder, as an index into an algorithm's. With a shared one, both are the same.
ACTOR, CRITIC = 0, -1


def _by_encoder(states: Tensor, count: int) -> list[Tensor]:
    return [states] if count == 1 else [*states.tensor_split(count, dim=1)]


@dataclass
class Transitions:
    """Below, N is the batch's trained steps. Features are computed when first asked for."""

    windows: Batch
    net: PolicyNet
    encoders: Sequence[AnyEncoder]
    target_encoders: Sequence[AnyEncoder]
    privileged_scaler: Scaler
    unit: float  # of the values, in the environment's rewards
    reward_scale: tuple[float, float]  # the rewards' mean and deviation
    steps: int  # that the run has taken
    updates: int  # this one included
    leash: float | None  # about how far the policy may stray from these actions, if that is limited
    multipliers: list[float]  # the price of passing each limit
    trace_decay: float
    running: RunningMeans

    def __post_init__(self) -> None:
        windows, count = self.windows, len(self.encoders)
        self._live = read_window(self.net, windows)  # Only the critics train the stems.
        self.inputs = self._live.detach()  # [T, B, R] what the encoders read
        self.action = windows.action  # [N, action]
        self.returns = windows.returns / self.unit  # [N] of up to n_step rewards
        self.discount = windows.discount  # [N] of the value after them; 0 at the end
        self.weight = windows.weight  # [N] each step's share of a loss
        self._stored = _by_encoder(windows.state, count)
        # The states after the trained steps. Those of an encoder that does not run stay as stored.
        self.end_states = _by_encoder(windows.end_state, count)
        self._unrolled: dict[int, Tensor] = {}
        self._next: dict[int, Tensor] = {}

    def features(self, whose: int) -> Tensor:
        """`[N, F]`: what a head reads."""
        return self._for_head(whose, self._history(whose), later=False)

    @property
    def history(self) -> Tensor:
        """`[N, F]`: the critics' features, without a goal or privileged inputs."""
        return self._history(CRITIC)

    def _history(self, whose: int) -> Tensor:
        if (i := whose % len(self.encoders)) not in self._unrolled:
            self._unrolled[i] = self._unroll(i, self.windows.places)
        return self._unrolled[i]

    def _unroll(self, i: int, places: np.ndarray) -> Tensor:
        inputs = self._live if i == len(self.encoders) - 1 else self.inputs
        features, self.end_states[i] = unroll(
            self.encoders[i], inputs, self._stored[i], self.windows, places
        )
        return features

    def detach_critic(self) -> None:
        """Once the critics have learnt, the actor reads their features without gradient."""
        self._unrolled[len(self.encoders) - 1] = self.history.detach()

    def next_features(self, whose: int) -> Tensor:
        """`[N, F]`: the target encoder's, at the steps that the returns lead to."""
        if (i := whose % len(self.encoders)) not in self._next:
            encoder = self.target_encoders[i]
            self._next[i] = target_features(encoder, self.inputs, self._stored[i], self.windows)
        return self._for_head(whose, self._next[i], later=True)

    def features_and_next(self, whose: int) -> tuple[Tensor, Tensor]:
        """An online encoder's `features` with some further rows, and for each of the N the row of
        the step that its return leads to. Most of those are trained steps themselves."""
        windows, i = self.windows, whose % len(self.encoders)
        count, end = len(windows.places), windows.length * len(windows.begin)
        rows = np.full(len(self.inputs) * len(windows.begin), -1)
        rows[windows.bootstrap], rows[windows.places] = count, np.arange(count)
        further = np.flatnonzero(rows == count)
        rows[further] = count + np.arange(len(further))
        with torch.enable_grad():
            both = self._unroll(i, np.append(windows.places, further[further < end]))
            self._unrolled[i] = both[:count]
        if len(beyond := further[further >= end]):
            with torch.no_grad():
                later = self.inputs[windows.burn_in + windows.length :]
                tail, _ = self.encoders[i].at(beyond - end, later, self.end_states[i])
            both = torch.cat([both, tail])
        next_rows = torch.from_numpy(rows[windows.bootstrap]).to(both.device)
        if windows.goal is None and not self._informs(whose):
            return both, next_rows
        next_features = self._for_head(whose, both.detach()[next_rows], later=True)
        both = torch.cat([self.features(whose), next_features])
        return both, torch.arange(count, 2 * count, device=both.device)

    def _for_head(self, whose: int, features: Tensor, later: bool) -> Tensor:
        """A goal, and what only the critics see, join the heads, and so reach no state."""
        windows, more = self.windows, []
        if windows.goal is not None:
            more.append(self.net.goal_scaler(windows.next_goal if later else windows.goal))
        if self._informs(whose):
            more.append(self.privileged(later))
        return torch.cat([features, *more], dim=-1) if more else features

    def _informs(self, whose: int) -> bool:
        return whose == CRITIC and bool(self.net.sizes.privileged)

    def privileged(self, later: bool = False) -> Tensor:
        scaled: Tensor = self.privileged_scaler(self._column("privileged", later))
        return scaled

    def _column(self, name: str, later: bool = False) -> Tensor:
        """`[N, ...]`: at the trained steps, or at those that the returns lead to."""
        windows = self.windows
        places = windows.bootstrap if later else windows.places
        return at_places(places, windows.obs[name][windows.burn_in :])

    def standard_reward(self) -> Tensor:
        """`[N, 1]`, with mean 0 and deviation 1."""
        (mean, deviation), rare = self.reward_scale, self.windows.tail.rare
        usual = np.minimum(np.maximum(self.windows.reward[:, None], -rare, dtype=float), rare)
        return torch.tensor(
            (usual - mean) / deviation, dtype=torch.float32, device=self.weight.device
        )

    def own_inputs(self) -> Tensor:
        """`[N, R]`: what the encoders read."""
        return at_places(self.windows.places, self.inputs[self.windows.burn_in :])

    def next_inputs(self) -> Tensor:
        """`[N, R]`: what the encoders read one step later."""
        return at_places(self.windows.places, self.inputs[self.windows.burn_in + 1 :])

    def where_read(self, errors: Tensor, times: int = 1) -> Tensor:
        """The errors in predicting the next readings, which lead the columns so many `times`, with
        0 for each that was absent."""
        if not self.net.sizes.has_gaps:
            return errors
        absent = at_places(
            self.windows.places, self.windows.obs["absent"][self.windows.burn_in + 1 :]
        )
        rest = errors.shape[-1] - times * absent.shape[1]
        return errors.masked_fill(F.pad(absent.repeat(1, times), (0, rest)), 0)

    @property
    def legal(self) -> Tensor | None:
        """`[N, options]`: which were legal at the trained steps."""
        return self._column("mask") if self.net.sizes.masked else None

    @property
    def legal_next(self) -> Tensor | None:
        """The same at the steps that the returns lead to."""
        return self._column("mask", later=True) if self.net.sizes.masked else None

    def best_next(self, scores: Tensor) -> Tensor:
        """One-hot: the best legal options there."""
        return best(self.net.sizes.choices, legal(scores, self.legal_next))

    def target(self, next_value: Tensor, next_action: Tensor) -> Tensor:
        """`[N]`: the rewards and the value of the policy's next action, or a lambda return."""
        y, continuous = self.returns + self.discount * next_value, self.net.sizes.continuous
        return lambda_returns(
            self.windows, y, next_value, next_action, continuous, self.trace_decay
        )

    def mean(self, losses: Tensor) -> Tensor:
        """Of `[..., N]`: over the steps by their weights, and summed over the other axes."""
        return (losses * self.weight).sum()

    def error(self, output: Tensor, target: Tensor, size: float = 1.0) -> Tensor:
        """The difference, in `size` times the values' unit. While a reward stands alone, its
        square has the gradient of a Huber loss."""
        if (threshold := self.windows.tail.huber / (size * self.unit)) == math.inf:
            return output - target
        return output - output.detach() + (output.detach() - target).clamp(-threshold, threshold)
