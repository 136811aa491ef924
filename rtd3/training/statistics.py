"""Fitting the policy's scalers to what it has read."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from rtd3.algos.learner import Learner
from rtd3.envs.columns import Chunk
from rtd3.envs.observations import GOAL_KEYS, ObservationLayout, describe_column
from rtd3.nets.stems import Pixels
from rtd3.training.screening import Screened

_SETTLED = 2000  # steps


class _Frames:
    """The mean frame of the first steps. The sums are whole numbers, so they never round."""

    def __init__(self, stem: Any) -> None:
        self._stem, self._sums, self._count = stem, np.zeros((2, *stem.image.shape), np.int64), 0
        self._fitted = 0

    def add(self, chunk: Chunk) -> None:
        for frame in chunk.columns[self._stem.image.name][: _SETTLED - self._count]:
            self._sums[0] += frame
            self._sums[1] += np.square(frame, dtype=np.int32)
            self._count += 1

    def fit(self) -> None:
        if self._fitted < self._count:
            (mean, square), self._fitted = self._sums / self._count, self._count
            deviation = math.sqrt(max((square - mean**2).mean(), 0))
            self._stem.body.fit(self._stem.upright(torch.from_numpy(mean))[0], deviation)

    def state_dict(self) -> dict[str, Any]:
        return {"sums": self._sums, "count": self._count}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._sums[:], self._count = state["sums"].numpy(), state["count"]


class Statistics:
    def __init__(
        self, learner: Learner, layout: ObservationLayout, copies: int, keeps_scales: bool = False
    ) -> None:
        """With `keeps_scales`, those of the policy stay as its weights know them."""
        net = learner.net
        inputs, self._layout, self._keeps_scales = net.inputs, layout, keeps_scales
        # An average over k steps has lost all but a millionth of a reading after 14 k.
        longest = max(net.model.obs_averages) if inputs.averages else 0
        shadow = inputs.difference + math.ceil(14 * longest)
        watched = np.array([*range(inputs.obs_size), *[inputs.size - 1] * inputs.reward], int)
        self._scalers, self._screens = (
            [inputs.scaler],
            [Screened(inputs.size, watched, shadow, copies)],
        )
        if goal := layout.goal_size:
            self._scalers.append(net.goal_scaler)
            self._screens.append(Screened(goal, np.arange(goal), 0, copies))
        if hidden := layout.privileged_size:
            self._scalers.append(learner.privileged_scaler)
            self._screens.append(Screened(hidden, np.arange(hidden), 0, copies))
        self._privileged = learner.privileged_scaler
        self._frames = [_Frames(x) for x in net.stems.each if isinstance(x.body, Pixels)]
        self._copies, self._told = copies, False

    def next_fit(self, steps: int) -> int:
        """With many copies a fit costs as much as a round, so once they are settled it is rare."""
        period = 1 if steps < 20 else 20 if steps < _SETTLED or self._copies == 1 else 500
        return steps + period - steps % period

    def add(self, chunk: Chunk, steps: int) -> bool:
        """`steps` were taken before it. Returns whether the scalers were fitted anew."""
        self.count(chunk, steps)
        if due := steps + len(chunk) >= self.next_fit(steps):
            self.fit()
        return due

    def count(self, chunk: Chunk, steps: int) -> None:
        before = np.arange(steps, steps + len(chunk))
        # What a step reads came with its copy's step in the round before, or with a reset.
        arrived = before - (self._copies - 1) * ~chunk.is_first
        self._screens[0].add(chunk.inputs, arrived, chunk.copy, chunk.is_first)
        for leaf in self._layout.goal_leaves:  # Hindsight makes goals of the achieved ones too.
            # Step by step: both goals where an episode began, and then both where the step led.
            goals = np.stack(
                [x[key] for x in (chunk.columns, chunk.after) for key in GOAL_KEYS], axis=1
            )
            step, which = np.nonzero(chunk.is_first[:, None] | (np.arange(4) >= 2))
            rows = leaf.encode_stored(goals[step, which])
            self._screens[1].add(rows, before[step] + (which >= 2), chunk.copy[step], which < 0)
        if self._layout.hidden:
            self._screens[-1].add(chunk.columns["privileged"], arrived, chunk.copy, chunk.is_first)
        for frames in self._frames:
            frames.add(chunk)

    @np.errstate(under="ignore")
    def fit(self) -> None:
        for frames in () if self._keeps_scales else self._frames:
            frames.fit()
        for scaler, screen in zip(self._scalers, self._screens, strict=True):
            screen.settle()
            if scaler is self._privileged or not self._keeps_scales:
                scaler.fit(screen.moments.mean, screen.moments.std)

    def warnings(self) -> Iterator[str]:
        """Once in a run: the first observation that was left out."""
        watched = (
            self._layout.leaves,
            *filter(None, [self._layout.goal_leaves, self._layout.hidden]),
        )
        for screen, leaves in zip(self._screens, watched, strict=True):
            bad = screen.first_bad
            if bad and not self._told and bad.column < sum(x.size for x in leaves):  # else a reward
                self._told = True
                yield (
                    f"At step {bad.step:,} {describe_column(leaves, bad.column, bad.value)}, far "
                    "from its other values. Such readings are clipped, and do not set the scale."
                )

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts()]

    def _parts(self) -> list[Any]:
        return [*self._screens, *self._frames]

    def load_state_dict(self, state: list[dict[str, Any]]) -> None:
        for part, saved in zip(self._parts(), state, strict=False):
            part.load_state_dict(saved)
        list(self.warnings())  # The run has said them already.
