"""Feed-forward networks, one or a stack of them, forwards and backwards.

Their weights are each layer's matrix and bias in turn. A network of its own has `[O, I]`, as
torch does, and a stack `[count, I, O]`.
"""

import numpy as np

from rtd3.kernels.arithmetic import ONE, ZERO, add, clear, copy, dot, relu, total
from rtd3.kernels.jit import (
    Addresses,
    Float,
    Floats,
    Matrix,
    Rows,
    Stack,
    View,
    helper,
    kernel,
    matrix_of,
    row,
    size_of,
    stack_of,
)
from rtd3.kernels.matmul import addmm, mm

_EPSILON = np.float32(1e-5)  # LayerNorm's


@kernel
def column_sums(out: Floats, x: Rows) -> None:
    clear(out)
    for i in range(len(x)):
        add(out, row(x, i))


@kernel
def relu_rows(x: Rows) -> None:
    for i in range(len(x)):
        line = row(x, i)
        for j in range(len(line)):
            line[j] = relu(line[j])


@kernel
def relu_back(gradient: Rows, y: Rows) -> None:
    for i in range(len(y)):
        g, line = row(gradient, i), row(y, i)
        for j in range(len(line)):
            g[j] = ZERO if line[j] <= 0 else g[j] + ZERO  # as in `relu`


@helper
def norm_relu(out: Matrix, factors: Floats, x: Matrix) -> None:
    """It leaves `x` normalised. Each pass takes all rows, so that none waits for another's sum."""
    share = ONE / np.float32(x.shape[1])
    for i in range(len(x)):
        factors[i] = total(row(x, i)) * share
    for i in range(len(x)):
        line, mean = row(x, i), factors[i]
        for j in range(len(line)):
            line[j] -= mean
    for i in range(len(x)):
        factors[i] = dot(row(x, i), row(x, i)) * share
    for i in range(len(x)):
        factors[i] = ONE / np.sqrt(factors[i] + _EPSILON)
    for i in range(len(x)):
        line, active, factor = row(x, i), row(out, i), factors[i]
        for j in range(len(line)):
            line[j] *= factor
            active[j] = relu(line[j])


@helper
def _norm_back(gradient: Matrix, factors: Floats, normalised: Matrix) -> None:
    share = ONE / np.float32(gradient.shape[1])
    for i in range(len(gradient)):
        g, x, factor = row(gradient, i), row(normalised, i), factors[i]
        mean, along = total(g) * share, dot(g, x) * share
        for j in range(len(g)):
            g[j] = (g[j] - mean - along * x[j]) * factor


@helper
def _width(weights: Addresses, stacked: int, i: int) -> int:
    """Of layer i's output. `stacked` counts the networks of a stack, or is 0 for a single one."""
    return size_of(weights, 2 * i + 1) // max(stacked, 1)


@helper
def _layer(weights: Addresses, stacked: int, i: int, c: int, size: int) -> tuple[View, Matrix]:
    """Network c's layer i, as `[size, O]` and `[1, O]`."""
    width = _width(weights, stacked, i)
    bias = matrix_of(weights, 2 * i + 1, max(stacked, 1), width)[c : c + 1]
    if stacked:
        return stack_of(weights, 2 * i, stacked, size, width)[c], bias
    return matrix_of(weights, 2 * i, width, size).T, bias


@helper
def _offset(weights: Addresses, stacked: int, i: int, rows: int) -> int:
    """Where what is kept of hidden layer i begins. Each begins on a line of the cache."""
    offset = 0
    for earlier in range(i):
        offset += (rows * (2 * _width(weights, stacked, earlier) + 1) + 15) // 16 * 16
    return offset


@helper
def _kept(
    kept: Floats, weights: Addresses, stacked: int, i: int, rows: int
) -> tuple[Matrix, Matrix, Floats]:
    """Hidden layer i's output, and its LayerNorm's output and factors."""
    width, own = _width(weights, stacked, i), kept[_offset(weights, stacked, i, rows) :]
    both = own[: 2 * rows * width].reshape((2, rows, width))
    return both[0], both[1], own[both.size : both.size + rows]


@kernel
def join(x: Matrix, more: Matrix, gain: Float) -> Matrix:
    if len(x) != len(more):
        raise ValueError("The features and the actions differ in number.")
    out = np.empty((len(x), x.shape[1] + more.shape[1]), np.float32)
    for i in range(len(x)):
        line = row(out, i)
        copy(line[: x.shape[1]], row(x, i))
        for j in range(more.shape[1]):
            line[x.shape[1] + j] = gain * more[i, j]
    return out


@kernel
def forward(
    x: Matrix, weights: Addresses, stacked: int, count: int, layer_norm: bool
) -> tuple[Stack, Stack, Matrix]:
    """The first `count` networks' outputs and last hidden layers, and what `backward` needs."""
    if count > max(stacked, 1):
        raise ValueError("The stack has fewer networks.")
    depth, rows = len(weights) // 4 - 1, len(x)
    out = np.empty((count, rows, _width(weights, stacked, depth)), np.float32)
    hidden = np.empty(
        (count, rows, _width(weights, stacked, depth - 1) if depth else 0), np.float32
    )
    kept = np.empty((count, _offset(weights, stacked, depth, rows)), np.float32)
    for c in range(count):
        read = x
        for i in range(depth):
            weight, bias = _layer(weights, stacked, i, c, read.shape[1])
            y, normalised, factors = _kept(kept[c], weights, stacked, i, rows)
            y = hidden[c] if i == depth - 1 else y
            if layer_norm:
                addmm(normalised, bias, read, weight)
                norm_relu(y, factors, normalised)
            else:
                addmm(y, bias, read, weight)
                relu_rows(y)
            read = y
        weight, bias = _layer(weights, stacked, depth, c, read.shape[1])
        addmm(out[c], bias, read, weight)
    return out, hidden, kept


@helper
def _learn(
    d_weights: Addresses, stacked: int, i: int, c: int, read: Matrix, gradient: Matrix
) -> None:
    if not len(d_weights):
        return
    d_weight, d_bias = _layer(d_weights, stacked, i, c, read.shape[1])
    if stacked and d_weight.shape[1] > 1:
        mm(d_weight, read.T, gradient)
    else:
        mm(d_weight.T, gradient.T, read)
    column_sums(d_bias[0], gradient)


@kernel
def backward(
    d_out: Stack,
    d_hidden: Stack,
    d_weights: Addresses,
    first: int,
    x: Matrix,
    hidden: Stack,
    kept: Matrix,
    weights: Addresses,
    stacked: int,
    layer_norm: bool,
) -> Matrix:
    """The gradient of `x`'s columns from `first` on. `d_hidden` and `d_weights` may be empty."""
    depth, rows = len(weights) // 4 - 1, len(x)
    d_x = np.empty((rows, x.shape[1] - first), np.float32)
    for c in range(len(d_out)):
        gradient = d_out[c]
        for i in range(depth, 0, -1):
            read, normalised, factors = _kept(kept[c], weights, stacked, i - 1, rows)
            read = hidden[c] if i == depth else read
            _learn(d_weights, stacked, i, c, read, gradient)
            d_read = np.empty(read.shape, np.float32)
            direct = d_hidden[c] if i == depth and len(d_hidden) else d_read[:0]
            addmm(d_read, direct, gradient, _layer(weights, stacked, i, c, read.shape[1])[0].T)
            relu_back(d_read, read)
            if layer_norm:
                _norm_back(d_read, factors, normalised)
            gradient = d_read
        _learn(d_weights, stacked, 0, c, x, gradient)
        weight = _layer(weights, stacked, 0, c, x.shape[1])[0]
        addmm(d_x, d_x if c else d_x[:0], gradient, weight[first:].T)
    return d_x
