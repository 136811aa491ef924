"""The range that each reading had in training, and the guard that tells of one far outside it."""

from collections.abc import Iterator, Sequence

import numpy as np

from rtd3.spaces.leaves import Leaf
from rtd3.spaces.missing import are_missing
from rtd3.spaces.observations import ObservationLayout

# By a leaf's name: its kept elements' lowest and highest values, in the environment's units.
Ranges = dict[str, dict[str, list[float]]]
_MARGIN = 0.5  # of a range's width
_ROUNDING = 1e-5  # of a reading's size


def guarded(obs: ObservationLayout) -> Iterator[tuple[int, Leaf, slice]]:
    """The leaves that hold measured numbers: each one's index in `every`, and its columns in the
    vector, which the goal's follow."""
    start = 0
    for index, leaf in enumerate([*obs.leaves, *obs.goal_leaves]):
        columns = slice(start, start := start + leaf.size)
        if not (leaf.categories or leaf.is_base):
            yield index, leaf, columns


def named(obs: ObservationLayout, extremes: np.ndarray) -> Ranges | None:
    """From `[2, columns]`. None while no column has had a value."""
    if extremes.size and np.isnan(extremes).all():
        return None
    # A sensor that never had a reading is familiar at 0 alone.
    own = {x.name: np.nan_to_num(extremes[:, at]) + (x.origin or 0) for _, x, at in guarded(obs)}
    return {name: {"low": low.tolist(), "high": high.tolist()} for name, (low, high) in own.items()}


def familiar(one: dict[str, list[float]]) -> tuple[np.ndarray, np.ndarray]:
    """The bounds beyond which the guard speaks."""
    low, high = np.array(one["low"]), np.array(one["high"])
    margin = np.maximum(_MARGIN * (high - low), _ROUNDING * np.maximum(-low, high))
    return low - margin, high + margin


class Guard:
    def __init__(self, obs: ObservationLayout, ranges: Ranges) -> None:
        self._missing = obs.missing
        self._leaves = [(i, leaf, *familiar(ranges[leaf.name])) for i, leaf, _ in guarded(obs)]

    def unfamiliar(self, values: Sequence[np.ndarray]) -> list[list[str]]:
        """For each row of the values as read: the names of those that lie far outside."""
        found: list[list[str]] = [[] for _ in values[0]]
        for index, leaf, low, high in self._leaves:
            if np.count_nonzero(far := (values[index] < low) | (values[index] > high)):
                for row, i in np.argwhere(far & ~are_missing(values[index], self._missing)):
                    found[row].append(f"{leaf.name}[{leaf.kept[i] if leaf.kept else i}]")
        return found
