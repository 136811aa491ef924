"""Sampling in proportion to weights that change, in O(log n) and many at a time."""

import numpy as np

from rtd3.kernels.jit import prepare
from rtd3.kernels.sum_tree import descend, set_leaves

_FAN = 32  # A wide tree takes little more memory than its leaves.


class SumTree:
    def __init__(self, size: int) -> None:
        prepare()
        rows = [-(-size // _FAN)]
        while rows[-1] > 1:
            rows.append(-(-rows[-1] // _FAN))
        self._levels, self._tree = np.cumsum([0, *rows[:-1]]), np.zeros((sum(rows), _FAN))

    def set(self, indices: np.ndarray, weights: np.ndarray) -> None:
        set_leaves(self._tree, self._levels, indices, np.asarray(weights, float))

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """`count` independent indices. One whose weight is zero is never drawn."""
        return descend(self._tree, self._levels, rng.random((len(self._levels), count)))
