"""An LRU layer over packed windows, as `encoder.py` describes.

A unit's real and imaginary part lie side by side.
"""

import math
from typing import Annotated

import numpy as np
from numba import types

from rtd3.kernels.arithmetic import ONE, add, clear, copy, dot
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
from rtd3.kernels.matmul import addmm, mm

_LOG_SPAN, _DETUNING, _PACE, _FREQUENCY, _FEED, _BIAS, _FIRST, _READOUT, _READOUT_BIAS = range(9)


@helper
def lru_coefficients(
    factor: Floats,
    gain: Floats,
    log_span: Floats,
    detuning: Floats,
    pace: Floats,
    frequency: Floats,
) -> None:
    for z in range(len(factor) // 2):
        rate, angle = math.exp(-log_span[z]), frequency[z] + detuning[z] * pace[z]
        fade = math.exp(-rate)
        factor[2 * z], factor[2 * z + 1] = fade * math.cos(angle), fade * math.sin(angle)
        gain[2 * z] = gain[2 * z + 1] = math.sqrt(-math.expm1(-rate) * (ONE + fade))


@helper
def lru_cell(units: Floats, fed: Floats, factor: Floats, gain: Floats) -> None:
    for z in range(len(units) // 2):
        a, b, real, imaginary = factor[2 * z], factor[2 * z + 1], units[2 * z], units[2 * z + 1]
        units[2 * z] = a * real - b * imaginary
        units[2 * z + 1] = b * real + a * imaginary
    for j in range(len(units)):
        units[j] += fed[j] * gain[j]


@kernel
def lru_forward(
    y: Rows, started: Rows, units: Rows, x: Rows, counts: Ints, weights: Addresses
) -> tuple[Matrix, Matrix, Matrix]:
    (windows, n), size = units.shape, x.shape[1]
    # The units before the first step and then after each; the first inputs, and their shares.
    each, coefficients = np.empty((windows + len(x), n), np.float32), np.empty((2, n), np.float32)
    opening, factor, gain = (
        np.empty((windows, size + 1), np.float32),
        coefficients[0],
        coefficients[1],
    )
    timing = flat(weights, _LOG_SPAN), flat(weights, _DETUNING), flat(weights, _PACE)
    lru_coefficients(factor, gain, *timing, flat(weights, _FREQUENCY))
    for b in range(windows):
        opening[b, size], started[b, 0] = ONE - started[b, 0], ONE
        for j in range(size):
            opening[b, j] = x[b, j] * opening[b, size]
    addmm(units, units, opening[:, :size], matrix_of(weights, _FIRST, n, size).T)
    for b in range(windows):
        copy(row(each, b), row(units, b))
    addmm(each[windows:], matrix_of(weights, _BIAS, 1, n), x, matrix_of(weights, _FEED, n, size).T)
    first = windows
    for count in counts:
        for b in range(count):
            lru_cell(row(units, b), row(each, first + b), factor, gain)
            copy(row(each, first + b), row(units, b))
        first += count
    readout = matrix_of(weights, _READOUT, y.shape[1], n)
    addmm(y, matrix_of(weights, _READOUT_BIAS, 1, y.shape[1]), each[windows:], readout.T)
    return each, opening, coefficients


@helper
def _scan_back(d_each: Matrix, d_units: Rows, each: Matrix, factor: Floats, counts: Ints) -> Floats:
    """`d_each` gains what each step's units do to the later ones. Returns the factor's gradient."""
    d_factor, first, windows = np.empty(len(factor), np.float32), len(d_each), len(d_units)
    clear(d_factor)
    for t in range(len(counts) - 1, -1, -1):
        first -= counts[t]
        for b in range(counts[t]):
            d, carried = row(d_each, first + b), row(d_units, b)
            before = row(each, windows + first - counts[t - 1] + b if t else b)
            add(d, carried)
            for z in range(len(d) // 2):
                re, im = 2 * z, 2 * z + 1
                a, c = (
                    d[re] * before[re] + d[im] * before[im],
                    d[im] * before[re] - d[re] * before[im],
                )
                d_factor[re], d_factor[im] = d_factor[re] + a, d_factor[im] + c
            for z in range(len(d) // 2):
                re, im = 2 * z, 2 * z + 1
                a, c = (
                    factor[re] * d[re] + factor[im] * d[im],
                    factor[re] * d[im] - factor[im] * d[re],
                )
                carried[re], carried[im] = a, c
    return d_factor


@kernel
def lru_backward(
    d_y: Rows,
    d_started: Rows,
    d_units: Rows,
    d_x: Rows,
    d_weights: Addresses,
    x: Rows,
    counts: Ints,
    weights: Addresses,
    kept: Annotated[tuple[Matrix, Matrix, Matrix], types.UniTuple(types.float32[:, ::1], 3)],
) -> None:
    (each, opening, coefficients), (windows, n), size = kept, d_units.shape, x.shape[1]
    factor, gain, d_each = coefficients[0], coefficients[1], np.empty((len(x), n), np.float32)
    mm(matrix_of(d_weights, _READOUT, d_y.shape[1], n), d_y.T, each[windows:])
    column_sums(flat(d_weights, _READOUT_BIAS), d_y)
    mm(d_each, d_y, matrix_of(weights, _READOUT, d_y.shape[1], n))
    d_factor = _scan_back(d_each, d_units, each, factor, counts)

    d_opening = np.empty((windows, size), np.float32)
    mm(d_opening, d_units, matrix_of(weights, _FIRST, n, size))
    mm(matrix_of(d_weights, _FIRST, n, size), d_units.T, opening[:, :size])
    for b in range(windows):
        d_started[b, 0] = -dot(row(d_opening, b), row(x, b))
        for j in range(size):
            d_x[b, j] += d_opening[b, j] * opening[b, size]

    feed, d_feed = matrix_of(weights, _FEED, n, size), matrix_of(d_weights, _FEED, n, size)
    bias, d_bias = flat(weights, _BIAS), flat(d_weights, _BIAS)
    d_gain, gained = np.empty(n, np.float32), np.empty((n, size), np.float32)
    mm(d_feed, d_each.T, x)
    column_sums(d_bias, d_each)
    for i in range(n):
        d_gain[i] = dot(row(d_feed, i), row(feed, i)) + d_bias[i] * bias[i]
        d_bias[i] *= gain[i]
        for j in range(size):
            d_feed[i, j], gained[i, j] = d_feed[i, j] * gain[i], feed[i, j] * gain[i]
    addmm(d_x, d_x, d_each, gained)

    # The factor is exp(-rate + i angle), and the gain sqrt(1 - |factor| ** 2).
    for z in range(n // 2):
        re, im = 2 * z, 2 * z + 1
        d_rate = (d_gain[re] + d_gain[im]) * (factor[re] ** 2 + factor[im] ** 2) / gain[re]
        d_rate -= d_factor[re] * factor[re] + d_factor[im] * factor[im]
        d_angle = d_factor[im] * factor[re] - d_factor[re] * factor[im]
        flat(d_weights, _LOG_SPAN)[z] = -math.exp(-flat(weights, _LOG_SPAN)[z]) * d_rate
        flat(d_weights, _DETUNING)[z] = d_angle * flat(weights, _PACE)[z]
