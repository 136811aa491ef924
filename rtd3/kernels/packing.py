"""Packing windows of several lengths, so that no padding is read.

The longest window comes first, and the rows are those of step 0, then of step 1, and so on.
`counts` has the number of windows at each step.
"""

import numpy as np

from rtd3.kernels.arithmetic import add, copy
from rtd3.kernels.jit import Ints, Matrix, Rows, kernel, row


@kernel
def pack(places: Ints, steps: int, windows: int) -> tuple[Ints, Ints, Ints, Ints]:
    """Each window runs to the last of its `places`. Returns the counts, the windows' order, each
    row's place, and each place's row."""
    lengths, tally = np.ones(windows, np.int64), np.zeros(steps + 1, np.int64)
    for place in places:
        if not 0 <= place < steps * windows:
            raise IndexError("A step lies outside its window.")
        lengths[place % windows] = max(lengths[place % windows], place // windows + 1)
    for length in lengths:
        tally[length - 1] += 1
    for t in range(steps - 1, -1, -1):  # the windows that are longer than t
        tally[t] += tally[t + 1]
    counts, order, total = np.empty(steps, np.int64), np.empty(windows, np.int64), 0
    for t in range(steps):
        counts[t], total = tally[t], total + tally[t]
    for b in range(windows):
        order[tally[lengths[b]]] = b
        tally[lengths[b]] += 1
    sources, rows, i = np.empty(total, np.int64), np.empty(steps * windows, np.int64), 0
    for t in range(steps):
        for b in order[: counts[t]]:
            sources[i], rows[t * windows + b], i = t * windows + b, i, i + 1
    picked = np.empty(len(places), np.int64)
    for i in range(len(places)):
        picked[i] = rows[places[i]]
    return counts, order, sources, picked


@kernel
def take(x: Matrix, index: Ints, width: int) -> Matrix:
    out = np.empty((len(index), width), np.float32)
    for i in range(len(index)):
        copy(row(out, i), row(x, index[i]))
    return out


@kernel
def put(x: Rows, index: Ints, rows: int, width: int) -> Matrix:
    """The gradient of `take`."""
    out = np.zeros((rows, width), np.float32)
    for i in range(len(index)):
        add(row(out, index[i])[: x.shape[1]], row(x, i))
    return out
