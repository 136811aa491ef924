"""A tree of sums in one array. Row i holds the children of one node, and `levels` has each level's
first row, from the leaves up."""

from typing import Annotated

import numpy as np
from numba import types

from rtd3.kernels.jit import Doubles, Ints, kernel

Nodes = Annotated[np.ndarray, types.float64[:, ::1]]


@kernel
def set_leaves(tree: Nodes, levels: Ints, indices: Ints, weights: Doubles) -> None:
    """Sums are recomputed from their children, so no rounding error builds up."""
    fan, span = tree.shape[1], 1
    for i in range(len(indices)):
        tree[indices[i] // fan, indices[i] % fan] = weights[i]
    for level in range(1, len(levels)):
        span *= fan
        latest = -1
        for index in indices:
            node = index // span
            if node != latest:
                total = 0.0
                for child in range(fan):
                    total += tree[levels[level - 1] + node, child]
                tree[levels[level] + node // fan, node % fan] = total
            latest = node


@kernel
def descend(tree: Nodes, levels: Ints, uniform: Nodes) -> Ints:
    """A leaf for each column of `uniform`, which has a number in [0, 1) for each level."""
    fan, nodes = tree.shape[1], np.empty(uniform.shape[1], np.int64)
    for i in range(len(nodes)):
        node = 0
        for depth in range(len(levels)):
            row, total = levels[len(levels) - 1 - depth] + node, 0.0
            for child in range(fan):
                total += tree[row, child]
            mark, total, child = (1 - uniform[depth, i]) * total, tree[row, 0], 0
            while total < mark and child + 1 < fan:
                child += 1
                total += tree[row, child]
            node = node * fan + child
        nodes[i] = node
    return nodes
