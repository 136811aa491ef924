"""Adam, SOAP's turns and Polyak averaging, each one call for all of a network's tensors."""

import numpy as np

from rtd3.kernels.arithmetic import ONE, ZERO
from rtd3.kernels.jit import Addresses, Float, Table, flat, kernel, stack_of
from rtd3.kernels.matmul import addmm, mm

BETAS = 0.9, 0.99
_MEAN_RATE, _SQUARE_RATE = (np.float32(1 - beta) for beta in BETAS)
# The moments of a unit that has died fade towards zero. Below about this, Intel's processors would
# take a hundred times as long for each.
_TINY = np.float32(1e-35)


@kernel
def adam(
    weights: Addresses,
    gradients: Addresses,
    means: Addresses,
    squares: Addresses,
    step: int,
    lr: float,
    epsilon: Float,
) -> None:
    rate = np.float32(lr / (1 - BETAS[0] ** float(step)))
    correction = np.float32((1 - BETAS[1] ** float(step)) ** -0.5)
    for k in range(len(weights) // 2):
        w, g, m, v = flat(weights, k), flat(gradients, k), flat(means, k), flat(squares, k)
        for i in range(len(w)):
            mean = m[i] + _MEAN_RATE * (g[i] - m[i])
            square = v[i] + _SQUARE_RATE * (g[i] * g[i] - v[i])
            m[i], v[i] = ZERO if abs(mean) < _TINY else mean, ZERO if square < _TINY else square
            w[i] -= rate * mean / (np.sqrt(square) * correction + epsilon)


@kernel
def lerp(tensors: Addresses, towards: Addresses, share: Float) -> None:
    """Exact where the two are equal, and at a share of 1."""
    for k in range(len(tensors) // 2):
        x, end = flat(tensors, k), flat(towards, k)
        for i in range(len(x)):
            gap = end[i] - x[i]
            x[i] = x[i] + share * gap if share < 0.5 else end[i] - (ONE - share) * gap


@kernel
def multiply(tensors: Addresses, factor: Float) -> None:
    for k in range(len(tensors) // 2):
        x = flat(tensors, k)
        for i in range(len(x)):
            x[i] *= factor


@kernel
def turn(
    out: Addresses, given: Addresses, lefts: Addresses, rights: Addresses, shapes: Table, back: bool
) -> None:
    """`out = left.T @ given @ right`, or on the way back `out += left @ given @ right.T`."""
    for k in range(len(shapes)):
        count, rows, columns = shapes[k, 0], shapes[k, 1], shapes[k, 2]
        x, y = stack_of(given, k, count, rows, columns), stack_of(out, k, count, rows, columns)
        left, right = (
            stack_of(lefts, k, count, rows, rows),
            stack_of(rights, k, count, columns, columns),
        )
        half = np.empty((rows, columns), np.float32)
        for c in range(count):
            if back:
                mm(half, left[c], x[c])
                addmm(y[c], y[c], half, right[c].T)
            else:
                mm(half, left[c].T, x[c])
                mm(y[c], half, right[c])
