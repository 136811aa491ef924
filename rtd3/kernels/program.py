"""One step of a policy as a list of instructions, which a single call carries out.

For one row, each call from Python would cost more than the layer that it computes. An operand is
a slice of the row's columns, or an array that all rows share: weights, or room to work in.
"""

from enum import IntEnum, auto
from typing import Any

import numpy as np

from rtd3.kernels.arithmetic import ONE, add, copy, dot, relu, within
from rtd3.kernels.dense import norm_relu
from rtd3.kernels.gru import gru_cell
from rtd3.kernels.jit import (
    Floats,
    Ints,
    Matrix,
    Table,
    address_of,
    floats_at,
    helper,
    kernel,
    prepare,
    single,
)
from rtd3.kernels.lru import lru_cell, lru_coefficients
from rtd3.kernels.lstm import lstm_cell
from rtd3.kernels.scaling import scale_row

Operand = slice | np.ndarray
_OPERANDS = 6
_LARGEST = single(float(np.finfo(np.float32).max))


class Op(IntEnum):
    """Below are the operands of each. It writes to the first."""

    COPY = auto()  # out, x
    RESTART = auto()  # out, x, started: copy, at an episode's start only
    CHANGE = auto()  # out, x, before, gain
    AVERAGE = auto()  # average, x, rates
    SCALE = auto()  # as `scale_row`
    DENSE = auto()  # out, x, weight, bias
    RELU = auto()  # out, x
    NORM_RELU = auto()  # out, x, room for one number
    LSTM = auto()  # h, c, the gates from the input, those from h, room for tanh(c)
    GRU = auto()  # as `gru_cell`
    LRU_COEFFICIENTS = auto()  # as `lru_coefficients`
    LRU_OPEN = auto()  # units, x, weight, started
    LRU = auto()  # as `lru_cell`


class Program:
    def __init__(self) -> None:
        prepare(run_program)
        self._table = np.zeros((0, 1 + 3 * _OPERANDS), np.int64)
        self._arrays: list[np.ndarray] = []  # The table has only their addresses.

    def add(self, op: Op, *operands: Operand) -> None:
        line = [int(op)]
        for x in operands:
            if isinstance(x, slice):
                line += [1, 4 * x.start, x.stop - x.start]
            else:
                assert x.dtype == np.float32 and x.flags.c_contiguous
                self._arrays.append(x)
                line += [0, x.ctypes.data, x.size]
        self._table = np.vstack([self._table, line + [0] * 3 * (_OPERANDS - len(operands))])

    def __call__(self, rows: np.ndarray) -> None:
        run_program(rows, self._table)

    def __reduce__(self) -> Any:
        raise TypeError("A copy of a program would hold the addresses of another's arrays.")


@helper
def _operand(line: Ints, i: int, row: int) -> Floats:
    in_row, address, size = line[1 + 3 * i], line[2 + 3 * i], line[3 + 3 * i]
    return floats_at(address + in_row * row, size)


@helper
def _dense(out: Floats, x: Floats, weight: Floats, bias: Floats) -> None:
    for j in range(len(out)):
        out[j] = bias[j] + dot(x, weight[j * len(x) :])


@kernel
def run_program(rows: Matrix, table: Table) -> None:
    for b in range(len(rows)):
        row = address_of(rows[b])
        for k in range(len(table)):
            line = table[k]
            op, out, x = line[0], _operand(line, 0, row), _operand(line, 1, row)
            p, q, r = _operand(line, 2, row), _operand(line, 3, row), _operand(line, 4, row)
            if op == Op.COPY or (op == Op.RESTART and not p[0] > 0.5):
                copy(out, x)
            elif op == Op.CHANGE:
                for j in range(len(out)):
                    out[j] = q[0] * (x[j] - p[j])
            elif op == Op.AVERAGE:
                for j in range(len(out)):
                    out[j] += p[j] * within(x[j] - out[j], _LARGEST)
            elif op == Op.SCALE:
                scale_row(out, x, p, q, r)
            elif op == Op.DENSE:
                _dense(out, x, p, q)
            elif op == Op.RELU:
                for j in range(len(out)):
                    out[j] = relu(x[j])
            elif op == Op.NORM_RELU:
                norm_relu(out.reshape((1, len(x))), p, x.reshape((1, len(x))))
            elif op == Op.LSTM:
                add(p, q)
                lstm_cell(out, x, p, r)
            elif op == Op.GRU:
                gru_cell(out, x, p)
            elif op == Op.LRU_COEFFICIENTS and b == 0:
                lru_coefficients(out, x, p, q, r, _operand(line, 5, row))
            elif op == Op.LRU_OPEN and q[0] != 1:
                for j in range(len(out)):
                    out[j] += (ONE - q[0]) * dot(x, p[j * len(x) :])
            elif op == Op.LRU:
                lru_cell(out, x, p, q)
