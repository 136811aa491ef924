"""Matrix products that a kernel can call.

An update has about a hundred, most of them small, and some between the steps of a window. Going
back to Python for each would cost more than many of them do.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rtd3.kernels.arithmetic import ZERO, clear, dot
from rtd3.kernels.jit import Matrix, Rows, View, address_of, helper, kernel, row

# A tile of the result stays in registers: 12 of them, or 24 on Arm.
_HEIGHT, _WIDTH = 6, 32 if binding.get_host_cpu_features().get("avx512f") else 16
_LOW = 4  # the height of a tile for the last few rows
# So many rows of the right side stay in the first cache, and so many of the left in the second.
_DEPTH, _BLOCK = 4096 // _WIDTH, 384
_REUSE = 36  # rows of the left side, from which on it pays to copy the right side's columns

Place = tuple[int, int, int]  # an address, and the bytes to the next row and to the next column


def _emit_tile(builder: Any, most: int, height: Any, depth: Any, places: list[Any]) -> None:
    start, left, right, out = (cgutils.unpack_tuple(builder, x) for x in places)
    number, vector = ir.FloatType(), ir.VectorType(ir.FloatType(), _WIDTH)

    def at(kind: Any, place: Any, *indices: Any) -> Any:
        address = place[0]
        for index, stride in zip(indices, place[1:], strict=False):
            address = builder.add(address, builder.mul(index, stride))
        return builder.inttoptr(address, kind.as_pointer())

    def spread(x: Any) -> Any:
        first = builder.insert_element(vector(None), x, height.type(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _WIDTH)(None))

    # A tile that passes the last row computes its first one again in their place.
    rows = [height.type(i) for i in range(most)]
    rows = [builder.select(builder.icmp_signed("<", i, height), i, rows[0]) for i in rows]
    firsts = [builder.load(at(vector, start, i), align=4) for i in rows]
    sums = [cgutils.alloca_once_value(builder, x) for x in firsts]
    with cgutils.for_range(builder, depth) as loop:
        line = builder.load(at(vector, right, loop.index), align=4)
        for i, total in zip(rows, sums, strict=True):
            term = builder.fmul(spread(builder.load(at(number, left, i, loop.index))), line)
            builder.store(builder.fadd(builder.load(total), term), total)
    for i, total in zip(rows, sums, strict=True):
        builder.store(builder.load(total), at(vector, out, i), align=4)


@intrinsic
def _tile(
    _: Any, height: Any, depth: Any, start: Any, left: Any, right: Any, out: Any
) -> tuple[Any, Any]:
    """`out = start + left @ right` for one tile. LLVM would not keep a loop's sums in registers."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        height, depth, *places = arguments
        with builder.if_else(builder.icmp_signed(">", height, height.type(_LOW))) as branches:
            for branch, most in zip(branches, (_HEIGHT, _LOW), strict=True):
                with branch:
                    _emit_tile(builder, most, height, depth, places)

    place = types.UniTuple(types.int64, 3)
    return types.void(types.int64, types.int64, place, place, place, place), build


@helper
def _place(x: View, i: int, j: int) -> Place:
    down, across = x.strides
    return address_of(x) + i * down + j * across, down, across


@helper
def _copy_columns(panel: Matrix, source: View) -> None:
    """What `source` lacks of a tile's width is zero."""
    depth, width = source.shape
    if width == _WIDTH and source.strides[1] == 4:
        for k in range(depth):
            line = row(source, k)
            for j in range(_WIDTH):
                panel[k, j] = line[j]
        return
    for j in range(_WIDTH):
        for k in range(depth):
            panel[k, j] = source[k, j] if j < width else ZERO


@kernel
def addmm(out: Rows, start: Rows, left: View, right: View) -> None:
    """`out = start + left @ right`. `start` may be `out`, one row for all, or none for zeros."""
    (rows, depth), columns = left.shape, right.shape[1]
    if len(right) != depth or out.shape != (rows, columns) or not depth:
        raise ValueError("The shapes of a matrix product do not fit.")
    if (rows < 3 or columns < 3) and left.strides[1] == 4 and right.strides[0] == 4:
        by_column = right.T
        for i in range(rows):
            for j in range(columns):
                first = start[i if len(start) > 1 else 0, j] if len(start) else ZERO
                out[i, j] = first + dot(row(left, i), row(by_column, j))
        return
    room = np.empty((1 + _HEIGHT + min(depth, _DEPTH), _WIDTH), np.float32)
    clear(room[0])
    edge, panel, zeros = room[1:], room[1 + _HEIGHT :], (address_of(room), 0, 4)
    for top in range(0, rows, _BLOCK):
        for k in range(0, depth, _DEPTH):
            deep, before = min(depth - k, _DEPTH), out if k else start
            step = 1 if len(before) > 1 else 0
            for j in range(0, columns, _WIDTH):
                width, lines = min(columns - j, _WIDTH), _place(right, k, j)
                if width < _WIDTH or lines[2] != 4 or rows >= _REUSE:
                    _copy_columns(panel, right[k : k + deep, j : j + width])
                    lines = address_of(panel), 4 * _WIDTH, 4
                for i in range(top, min(top + _BLOCK, rows), _HEIGHT):
                    height, source, target = min(rows - i, _HEIGHT), zeros, _place(out, i, j)
                    if width < _WIDTH:
                        target = address_of(edge), 4 * _WIDTH, 4
                    elif len(before):
                        source = _place(before, i * step, j)[0], before.strides[0] * step, 4
                    _tile(height, deep, source, _place(left, i, k), lines, target)
                    for y in range(height if width < _WIDTH else 0):
                        for x in range(width):
                            first = before[(i + y) * step, j + x] if len(before) else ZERO
                            out[i + y, j + x] = first + edge[y, x]


@kernel
def mm(out: Rows, left: View, right: View) -> None:
    addmm(out, out[:0], left, right)


@kernel
def transposed(out: Matrix, x: Matrix) -> None:
    """A contiguous copy, for a right side that is used again and again."""
    for first in range(0, len(x), 8):
        block, columns = x[first : first + 8], out[:, first:]
        for j in range(len(out)):
            for i in range(len(block)):
                columns[j, i] = block[i, j]
