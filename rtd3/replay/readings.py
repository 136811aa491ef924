"""All that some stores hold of a column, channel by channel."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from rtd3.replay.store import EpisodeStore

_AT_ONCE = 2_000_000  # numbers


class Readings:
    """The N rows of the stores, end to end."""

    def __init__(self, stores: Sequence[EpisodeStore]) -> None:
        self._held, previous, self.count = [], [], 0
        for store in stores:
            rows = np.sort(store.latest_rows(store.written))
            before = store.shift(rows, -np.minimum(store.episodes(rows).behind, 1))
            self._held.append((store, rows))
            previous.append(self.count + np.searchsorted(rows, before))
            self.count += len(rows)
        self.previous = np.concatenate(previous)  # [N] the row before, or at a start the row itself

    def blocks(self, size: int) -> Iterator[slice]:
        """Parts of `size` channels, each of which takes little memory."""
        width = max(_AT_ONCE // self.count, 1)
        return (slice(start, min(start + width, size)) for start in range(0, size, width))

    def channels(self, name: str, block: slice = slice(None)) -> np.ndarray:
        """`[channels, N]`"""
        parts = [
            store.reward[rows, None] if name == "reward" else _take(store.data[name], rows, block)
            for store, rows in self._held
        ]
        return np.ascontiguousarray(np.concatenate(parts).T)

    def spread(self, name: str, most: int) -> np.ndarray:
        """`[n, numbers]`: about `most` rows, evenly spaced."""
        stride = -(-self.count // most)
        return np.concatenate([_take(x.data[name], rows[::stride]) for x, rows in self._held])

    def step_of(self, index: int, steps: int) -> int | None:
        """When a row came, in a run that has taken `steps`. None unless it is the last store's."""
        store, rows = self._held[-1]
        if (index := index - (self.count - len(rows))) < 0:
            return None
        lane, row = rows[index] // store.lane_size, rows[index]
        age = (store.written[lane] - 1 - row) % store.lane_size
        later = store.shift(row, 1 + np.arange(age))
        return max(steps - store.lanes * int((store.episodes(later).step > 0).sum()), 0)


def _take(column: Any, rows: np.ndarray, block: slice = slice(None)) -> np.ndarray:
    return torch.as_tensor(column).reshape(len(column), -1)[:, block][rows].cpu().numpy()
