"""Fitting the policy's scalers to what the replay holds."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from rtd3.nets.inputs import Scaler
from rtd3.nets.moments import inliers, reach, scales, widen
from rtd3.nets.policy_net import PolicyNet
from rtd3.nets.stems import Pixels
from rtd3.replay.readings import Readings
from rtd3.replay.store import EpisodeStore
from rtd3.spaces.leaves import Leaf
from rtd3.spaces.observations import GOAL_KEYS, ObservationLayout, describe_column, name_column

_SETTLED = 1000  # steps after which an outlier is named
_FRAMES, _FRAME_STEPS, _PIXELS = 256, 2048, 1_000_000  # of which, and until when, a stem is fitted


def next_fit(steps: int) -> int:
    """Eight times while the steps double, so that all fits together take linear time."""
    period = 1 << max(steps.bit_length() - 4, 0)
    return steps + period - steps % period


def has_moved(offset: np.ndarray, spread: np.ndarray, count: int) -> np.ndarray:
    """Whether `count` readings, with this mean and deviation once scaled, are in another range.

    The fewer they are, the farther they must lie: a few may be a rare event.
    """
    far = np.hypot(offset, spread) > max(4, 100 / count**0.5)
    return np.asarray(far | ((spread > 0) & (spread < 0.01) & (count > 100)))


class Statistics:
    def __init__(
        self,
        net: PolicyNet,
        privileged: Scaler,
        layout: ObservationLayout,
        stores: Sequence[EpisodeStore],
        inherits: bool,
        is_guided: bool,
    ) -> None:
        """`stores` end with the run's own. If it `inherits` weights, each channel keeps the scale
        that those know, until its readings prove to lie in another range. A run that
        `is_guided` begins with a controller or its log."""
        # An object that mostly rests has no upsets either: its rare moves are what counts.
        self._scales = functools.partial(scales, upsets=not (is_guided or layout.goal_size))
        self._net, self._privileged, self._layout, self._stores = net, privileged, layout, stores
        self._stems: list[Any] = [x for x in net.stems.each if isinstance(x.body, Pixels)]
        sizes = {"inputs": net.inputs.size, "goal": layout.goal_size, "images": len(self._stems)}
        self._fitted = {name: np.full(size, not inherits) for name, size in sizes.items()}
        self._has_named, self._news = False, list[str]()
        # The lowest and highest of each column of the vector and the goal, without outliers.
        self.extremes = np.full((2, layout.size + layout.goal_size), np.nan)

    @np.errstate(under="ignore")
    def fit(self, before: int, steps: int) -> None:
        """The latest chunk took the run from `before` to `steps`."""
        readings, net, layout = Readings(self._stores), self._net, self._layout
        found = self._of_inputs(readings, steps)
        for channel in self._fit("inputs", net.inputs.scaler, found, readings.count):
            if channel < layout.size:
                self._say_moved(name_column(layout.leaves, channel))
        for leaf in layout.goal_leaves:  # Hindsight makes goals of the achieved ones too.
            goals = np.concatenate([leaf.encode(readings.channels(key).T) for key in GOAL_KEYS])
            found = self._scales(usual := inliers(goals.T))
            widen(self.extremes[:, layout.size :], usual)
            for channel in self._fit("goal", net.goal_scaler, found, readings.count):
                self._say_moved(name_column([leaf], channel))
        if layout.hidden:
            blocks = self._inliers(readings, "privileged", layout.hidden, steps)
            self._privileged.fit(*np.hstack([self._scales(x) for _, x in blocks]))
        for index in range(len(self._stems) * (before < _FRAME_STEPS)):
            self._fit_stem(index, readings)

    def _fit(self, name: str, scaler: Scaler, found: np.ndarray, count: int) -> list[int]:
        """Returns the channels that give up an inherited scale now."""
        (mean, deviation), fitted = found, self._fitted[name]
        centre, scale = scaler.mean.cpu().numpy(), scaler.scale.cpu().numpy()
        moved = ~fitted & has_moved((mean - centre) * scale, deviation * scale, count)
        fitted |= moved
        scaler.fit(mean, deviation, fitted)
        return np.flatnonzero(moved).tolist()

    def _of_inputs(self, readings: Readings, steps: int) -> np.ndarray:
        """`[2, inputs]`, in the order of `Inputs`. What derives from an outlier is left out too."""
        inputs, columns = self._net.inputs, self._stores[-1].columns
        size = inputs.obs_size
        derived = np.zeros((1 + inputs.difference + inputs.averages, 2, size))
        for block, values in self._inliers(readings, "vector", self._layout.leaves, steps):
            absent = self._absent(readings, "vector", block)
            parts = [self._scales(read := np.where(absent, np.nan, values))]
            widen(self.extremes[:, block], read)
            if inputs.difference:
                changes = values - values[:, readings.previous]
                parts.append(self._scales(np.where(absent, np.nan, changes)))
            for start in range(0, size * inputs.averages, size):
                x = readings.channels("averages", slice(start + block.start, start + block.stop))
                low, high = (f(values, axis=1, keepdims=True) for f in (np.nanmin, np.nanmax))
                parts.append(self._scales(np.where((low <= x) & (x <= high), x, np.nan)))
            derived[..., block] = parts
        action = "applied" if "applied" in columns else "action"
        bounded = [
            self._scales(readings.channels(name, block))
            for name in [*inputs.flags, *[action] * inputs.action]
            for block in readings.blocks(columns[name].shape[0])
        ]
        reward = [self._scales(inliers(readings.channels("reward")))] if inputs.reward else []
        return np.hstack([*derived, *bounded, *reward])

    def _absent(self, readings: Readings, column: str, block: slice) -> np.ndarray:
        """Where the column only repeats an earlier reading."""
        has_gaps = column == "vector" and self._layout.has_gaps
        return readings.channels("absent", block) if has_gaps else np.array(False)

    def _inliers(
        self, readings: Readings, column: str, leaves: list[Leaf], steps: int
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Once in a run, it names a channel's only outlier. Several may be the task's own."""
        for block in readings.blocks(sum(leaf.size for leaf in leaves)):
            values = readings.channels(column, block)
            far = np.isnan(kept := inliers(values)) & ~self._absent(readings, column, block)
            for channel in np.flatnonzero(far.any(axis=1)) if steps >= _SETTLED else ():
                odd = values[channel, far[channel]]
                if not self._has_named and odd.min() == odd.max():
                    self._has_named = True
                    step = readings.step_of(int(far[channel].argmax()), steps)
                    when = "In the records" if step is None else f"At step {step:,}"
                    self._news.append(
                        f"{when} {describe_column(leaves, block.start + channel, float(odd[0]))}, "
                        "far from its other values. The policy reads it, and it sets no scale."
                    )
            yield block, kept

    def _fit_stem(self, index: int, readings: Readings) -> None:
        """The mean frame, and one deviation for all pixels."""
        stem, fitted = self._stems[index], self._fitted["images"]
        frames = readings.spread(stem.image.name, _FRAMES)
        least = float(frames.dtype == np.uint8)  # one level of brightness
        if stem.image.unbounded:
            centre, radius = reach(frames.reshape(1, -1)[:, :: 1 + frames.size // _PIXELS])
            frames = frames.clip(centre - radius, centre + radius) if radius else frames
        mean = stem.upright(torch.from_numpy(frames.mean(axis=0, dtype=float)))[0]
        deviation = max(float(np.sqrt(frames.var(axis=0, dtype=float).mean())), least)
        if not fitted[index]:
            offset, scale = (mean - stem.body.mean.cpu()).mean().item(), stem.body.scale.item()
            spread = np.array(deviation * scale * (deviation > least))
            if not has_moved(np.array(offset * scale), spread, readings.count):
                return
            fitted[index] = True
            self._say_moved(stem.image.name)
        stem.body.fit(mean, deviation or 1.0)

    def _say_moved(self, name: str) -> None:
        if not any("init=" in text for text in self._news):
            self._news.append(
                f"{name} lies in another range than in the run of init=, so it gets a new scale, "
                "as does any other such reading."
            )

    def warnings(self) -> Iterator[str]:
        while self._news:
            yield self._news.pop(0)

    def state_dict(self) -> dict[str, Any]:
        return {"fitted": self._fitted, "has_named": self._has_named, "extremes": self.extremes}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._has_named, self.extremes[:] = state["has_named"], np.asarray(state["extremes"])
        for name, fitted in state["fitted"].items():
            self._fitted[name][:] = fitted.numpy()
