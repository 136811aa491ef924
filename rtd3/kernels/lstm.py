"""An LSTM layer over packed windows, as `encoder.py` describes. Gates and weights are torch's."""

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
def lstm_cell(h: Floats, c: Floats, gates: Floats, squashed: Floats) -> None:
    """It advances `h` and `c`, and leaves the gates activated and tanh(c) in `squashed`."""
    n = len(h)
    i, f, g, o = gates[:n], gates[n : 2 * n], gates[2 * n : 3 * n], gates[3 * n :]
    for j in range(2 * n):
        gates[j] = sigmoid(gates[j])
    for j in range(n):
        g[j], o[j] = tanh(g[j]), sigmoid(o[j])
    for j in range(n):
        c[j] = f[j] * c[j] + i[j] * g[j]
        squashed[j] = tanh(c[j])
        h[j] = o[j] * squashed[j]


@helper
def _parts(kept: Matrix, n: int) -> tuple[Rows, Rows, Rows, Rows]:
    """The gates, tanh(c), and c and h from before the step. The step's input follows h."""
    return kept[:, : 4 * n], kept[:, 4 * n : 5 * n], kept[:, 5 * n : 6 * n], kept[:, 6 * n :]


@kernel
def lstm_forward(y: Rows, h: Rows, c: Rows, x: Rows, counts: Ints, weights: Addresses) -> Matrix:
    n, size = h.shape[1], x.shape[1]
    kept, both = (
        np.empty((len(x), 7 * n + size), np.float32),
        np.empty((n + size + 1, 4 * n), np.float32),
    )
    gates, squashed, c_before, read = _parts(kept, n)
    transposed(both[:n], matrix_of(weights, 1, 4 * n, n))
    transposed(both[n:-1], matrix_of(weights, 0, 4 * n, size))
    copy(both[-1], matrix_of(weights, 2, 1, 4 * n)[0])
    add(both[-1], matrix_of(weights, 3, 1, 4 * n)[0])
    first = 0
    for count in counts:
        for b in range(count):
            copy(row(read, first + b)[:n], row(h, b))
            copy(row(read, first + b)[n:], row(x, first + b))
            copy(row(c_before, first + b), row(c, b))
        addmm(gates[first : first + count], both[-1:], read[first : first + count], both[:-1])
        for b in range(count):
            lstm_cell(row(h, b), row(c, b), row(gates, first + b), row(squashed, first + b))
            copy(row(y, first + b), row(h, b))
        first += count
    return kept


@kernel
def lstm_backward(
    d_y: Rows,
    d_h: Rows,
    d_c: Rows,
    d_x: Rows,
    d_weights: Addresses,
    x: Rows,
    counts: Ints,
    weights: Addresses,
    kept: Matrix,
) -> None:
    n, size, first = d_h.shape[1], x.shape[1], len(x)
    gates, squashed, c_before, read = _parts(kept, n)
    # A stride of a power of two would put a column's numbers all in the same place of the cache.
    d_gates, w_h = (
        np.empty((len(x), 4 * n + 16), np.float32)[:, : 4 * n],
        matrix_of(weights, 1, 4 * n, n),
    )
    for count in counts[::-1]:
        first -= count
        for b in range(count):
            v, d, s = row(gates, first + b), row(d_gates, first + b), row(squashed, first + b)
            i, f, g, o = v[:n], v[n : 2 * n], v[2 * n : 3 * n], v[3 * n :]
            di, df, dg, do = d[:n], d[n : 2 * n], d[2 * n : 3 * n], d[3 * n :]
            dh, dc, before = row(d_h, b), row(d_c, b), row(c_before, first + b)
            add(dh, row(d_y, first + b))
            for j in range(n):
                dc[j] += dh[j] * o[j] * (ONE - s[j] * s[j])
                do[j] = dh[j] * s[j] * o[j] * (ONE - o[j])
            for j in range(n):
                di[j] = dc[j] * g[j] * i[j] * (ONE - i[j])
                dg[j] = dc[j] * i[j] * (ONE - g[j] * g[j])
            for j in range(n):
                df[j] = dc[j] * before[j] * f[j] * (ONE - f[j])
                dc[j] *= f[j]
        mm(d_h[:count], d_gates[first : first + count], w_h)
    addmm(d_x, d_x, d_gates, matrix_of(weights, 0, 4 * n, size))
    mm(matrix_of(d_weights, 0, 4 * n, size), d_gates.T, x)
    mm(matrix_of(d_weights, 1, 4 * n, n), d_gates.T, read[:, :n])
    column_sums(flat(d_weights, 2), d_gates)
    copy(flat(d_weights, 3), flat(d_weights, 2))
