"""Sampling in proportion to weights that change, in O(log n) and many at a time."""

import numpy as np

# A wide tree is shallow, and each level costs a few NumPy calls whatever its width.
_FAN = 32


class SumTree:
    def __init__(self, size: int) -> None:
        # Leaves first. Each row holds the children of one node of the next level.
        self._levels = [np.zeros((-(-size // _FAN), _FAN))]
        while len(self._levels[-1]) > 1:
            self._levels.append(np.zeros((-(-len(self._levels[-1]) // _FAN), _FAN)))

    def set(self, indices: np.ndarray, weights: np.ndarray) -> None:
        """Sums are recomputed from their children, so no rounding error builds up."""
        for level in self._levels:
            level.reshape(-1)[indices] = weights
            indices = indices // _FAN
            indices = indices[np.append(True, indices[1:] != indices[:-1])]
            weights = level[indices].sum(axis=1)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """`count` independent indices. One whose weight is zero is never drawn."""
        nodes = np.zeros(count, np.int64)
        # A fresh number in (0, 1] for each level.
        for level, u in zip(
            self._levels[::-1], 1 - rng.random((len(self._levels), count, 1)), strict=True
        ):
            sums = level[nodes].cumsum(axis=1)
            nodes = nodes * _FAN + (sums >= u * sums[:, -1:]).argmax(axis=1)
        return nodes
