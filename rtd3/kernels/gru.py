"""A GRU layer over packed windows, as `encoder.py` describes. Gates and weights are torch's."""

import numpy as np

from rtd3.kernels.arithmetic import ONE, add, copy, sigmoid, tanh
from rtd3.kernels.dense import column_sums
from rtd3.kernels.jit import (
    Addresses,
    Floats,
    Ints,
    Matrix,
    Rows,
    flat,
    helper,
    kernel,
    matrix_of,
    row,
)
from rtd3.kernels.matmul import addmm, mm, transposed


@helper
def gru_cell(h: Floats, gates: Floats, from_h: Floats) -> None:
    """It advances `h`, and leaves the gates activated."""
    n = len(h)
    reset, update, new, recalled = gates[:n], gates[n : 2 * n], gates[2 * n :], from_h[2 * n :]
    for j in range(2 * n):
        gates[j] = sigmoid(gates[j] + from_h[j])
    for j in range(n):
        new[j] = tanh(new[j] + reset[j] * recalled[j])
        h[j] = new[j] + update[j] * (h[j] - new[j])


@helper
def _parts(kept: Matrix, n: int) -> tuple[Rows, Rows, Rows]:
    """The gates, their share that comes from h, and h from before the step."""
    return kept[:, : 3 * n], kept[:, 3 * n : 6 * n], kept[:, 6 * n :]


@kernel
def gru_forward(y: Rows, h: Rows, x: Rows, counts: Ints, weights: Addresses) -> Matrix:
    n, first = h.shape[1], 0
    kept, w_h = np.empty((len(x), 7 * n), np.float32), np.empty((n, 3 * n), np.float32)
    gates, from_h, before = _parts(kept, n)
    transposed(w_h, matrix_of(weights, 1, 3 * n, n))
    addmm(gates, matrix_of(weights, 2, 1, 3 * n), x, matrix_of(weights, 0, 3 * n, x.shape[1]).T)
    for count in counts:
        addmm(from_h[first : first + count], matrix_of(weights, 3, 1, 3 * n), h[:count], w_h)
        for b in range(count):
            copy(row(before, first + b), row(h, b))
            gru_cell(row(h, b), row(gates, first + b), row(from_h, first + b))
            copy(row(y, first + b), row(h, b))
        first += count
    return kept


@kernel
def gru_backward(
    d_y: Rows,
    d_h: Rows,
    d_x: Rows,
    d_weights: Addresses,
    x: Rows,
    counts: Ints,
    weights: Addresses,
    kept: Matrix,
) -> None:
    n, size, first = d_h.shape[1], x.shape[1], len(x)
    gates, from_h, before = _parts(kept, n)
    d_gates, d_from_h, _ = _parts(np.empty((len(x), 6 * n), np.float32), n)
    for count in counts[::-1]:
        first -= count
        for b in range(count):
            v, d, d_recalled = (
                row(gates, first + b),
                row(d_gates, first + b),
                row(d_from_h, first + b),
            )
            r, z, new, recalled = v[:n], v[n : 2 * n], v[2 * n :], row(from_h, first + b)[2 * n :]
            dr, dz, d_new, d_last = d[:n], d[n : 2 * n], d[2 * n :], d_recalled[2 * n :]
            dh, old = row(d_h, b), row(before, first + b)
            add(dh, row(d_y, first + b))
            for j in range(n):
                d_new[j] = dh[j] * (ONE - z[j]) * (ONE - new[j] * new[j])
                dz[j] = dh[j] * (old[j] - new[j]) * z[j] * (ONE - z[j])
                dh[j] *= z[j]
            for j in range(n):
                d_last[j] = d_new[j] * r[j]
                dr[j] = d_last[j] * recalled[j] * (ONE - r[j])
            copy(d_recalled[: 2 * n], d)
        w_h = matrix_of(weights, 1, 3 * n, n)
        addmm(d_h[:count], d_h[:count], d_from_h[first : first + count], w_h)
    addmm(d_x, d_x, d_gates, matrix_of(weights, 0, 3 * n, size))
    mm(matrix_of(d_weights, 0, 3 * n, size), d_gates.T, x)
    mm(matrix_of(d_weights, 1, 3 * n, n), d_from_h.T, before)
    column_sums(flat(d_weights, 2), d_gates)
    column_sums(flat(d_weights, 3), d_from_h)
