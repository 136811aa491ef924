"""The discrete parts of an action: their options lie end to end, as do those of a mask."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

# The score of an option that the mask forbids. It is finite, so that sums still show a divergence.
FORBIDDEN = -1e30


def one_hot_columns(starts: Sequence[int], counts: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """For each column of a one-hot code: the element that it tests, and for which value."""
    values = [start + np.arange(count) for start, count in zip(starts, counts, strict=True)]
    return np.arange(len(counts)).repeat(counts), np.concatenate(values)


@dataclass(frozen=True)
class Choices:
    counts: tuple[int, ...]  # of each choice's options

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def size(self) -> int:
        return sum(self.counts)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum([0, *self.counts[:-1]])

    @cached_property
    def combinations(self) -> np.ndarray:
        """`[combinations, choices]`: the columns of each one's options."""
        return np.indices(self.counts).reshape(len(self), -1).T + self.starts

    def combined(self, flags: np.ndarray) -> np.ndarray:
        """`[..., combinations]`: whether all of its options are set in `[..., size]`."""
        return np.asarray(flags[..., self.combinations].min(axis=-1))

    @cached_property
    def _runs(self) -> list[tuple[int, int, int]]:
        runs, start = [], 0
        for count, alike in groupby(self.counts):
            runs.append((start, start := start + count * len(list(alike)), count))
        return runs

    def split(self, values: Any) -> list[Any]:
        """An array or tensor `[..., size]` as `[..., choices, options]` for each run of equals."""
        return [
            values[..., start:stop].reshape(*values.shape[:-1], (stop - start) // count, count)
            for start, stop, count in self._runs
        ]

    def picks(self, scores: np.ndarray) -> np.ndarray:
        """`[B, choices]`: the option with the highest score."""
        return np.concatenate([run.argmax(axis=2) for run in self.split(scores)], axis=1)

    @cached_property
    def _one_hot(self) -> tuple[np.ndarray, np.ndarray]:
        return one_hot_columns([0] * len(self), self.counts)

    def best(self, scores: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        """One-hot, choice by choice."""
        choices, options = self._one_hot
        scores = scores if mask is None else np.where(mask, scores, FORBIDDEN)
        if len(self.counts) == 1:  # the usual case, kept quick
            return np.equal(scores.argmax(axis=1, keepdims=True), options).astype(np.float32)
        return np.equal(self.picks(scores).take(choices, axis=1), options).astype(np.float32)

    def draw(self, rng: np.random.Generator, mask: np.ndarray | None = None) -> np.ndarray:
        """`[size]`: one of each choice's legal options, all as likely."""
        if mask is None and len(self) == 1:
            return np.asarray(np.arange(self.size) == rng.integers(self.size), np.float32)
        return np.asarray(self.best(rng.random((1, self.size)), mask)[0])
