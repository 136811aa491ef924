"""An embedding and recurrent layers, over packed windows.

A layer's `forward` writes its output, advances the parts of its state in place, and returns what
its `backward` needs. That takes the state's gradient back in place, adds to the input's, and
writes those of the weights.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rtd3.kernels.arithmetic import copy
from rtd3.kernels.dense import column_sums, relu_back, relu_rows
from rtd3.kernels.gru import gru_backward, gru_forward
from rtd3.kernels.jit import Addresses, Ints, Matrix, Rows, flat, kernel, matrix_of, row, size_of
from rtd3.kernels.lru import lru_backward, lru_forward
from rtd3.kernels.lstm import lstm_backward, lstm_forward
from rtd3.kernels.matmul import addmm, mm
from rtd3.kernels.packing import pack, put, take

Array = np.ndarray
_FORWARD: dict[str, Any] = {"lstm": lstm_forward, "gru": gru_forward, "lru": lru_forward}
_BACKWARD: dict[str, Any] = {"lstm": lstm_backward, "gru": gru_backward, "lru": lru_backward}


class Layer(NamedTuple):
    kind: str  # Pickled with a network, a kernel itself would be compiled anew.
    width: int  # of its output
    state: list[slice]  # its parts
    weights: Sequence[tuple[Any, str]]  # the owner and the name of each
    after_relu: bool = False


Branches = list[list[Layer]]  # Each is a stack on the same input, and their outputs are joined.


@kernel
def _embed(inputs: Matrix, sources: Ints, weights: Addresses, outputs: int) -> Matrix:
    """Each row has room for the outputs, and then holds the input and its embedding."""
    size, width = inputs.shape[1], size_of(weights, 1)
    rows = np.empty((len(sources), outputs + size + width), np.float32)
    x, embedded = rows[:, outputs : outputs + size], rows[:, outputs + size :]
    for i in range(len(sources)):
        copy(row(x, i), row(inputs, sources[i]))
    addmm(embedded, matrix_of(weights, 1, 1, width), x, matrix_of(weights, 0, width, size).T)
    relu_rows(embedded)
    return rows


@kernel
def _embed_back(d_rows: Rows, d_weights: Addresses, rows: Rows) -> None:
    """Both rows begin with the input."""
    width = size_of(d_weights, 1)
    size = rows.shape[1] - width
    relu_back(d_rows[:, size:], rows[:, size:])
    mm(matrix_of(d_weights, 0, width, size), d_rows[:, size:].T, rows[:, :size])
    column_sums(flat(d_weights, 1), d_rows[:, size:])


@kernel
def _input_back(d_rows: Rows, weights: Addresses) -> None:
    width = size_of(weights, 1)
    d_x = d_rows[:, : d_rows.shape[1] - width]
    addmm(d_x, d_x, d_rows[:, d_x.shape[1] :], matrix_of(weights, 0, width, d_x.shape[1]))


class _Done(NamedTuple):
    layer: Layer
    is_first: bool  # of its branch
    columns: slice | None  # of the features, if it is the last
    weights: slice
    x: Array
    kept: Any


class _Pass:
    """One pass over some windows. The `weights` are the embedding's, and then each layer's."""

    def __init__(
        self,
        branches: Branches,
        wide: bool,
        places: Array,
        weights: Array,
        inputs: Array,
        state: Array,
    ) -> None:
        self._weights, self._shape = weights, inputs.shape
        steps, windows, size = inputs.shape
        self._counts, self._order, self._sources, self._picked = pack(places, steps, windows)
        self._outputs = outputs = sum(layers[-1].width for layers in branches)
        self._rows = _embed(inputs.reshape(-1, size), self._sources, weights, outputs)
        self._fed = slice(
            outputs if wide else outputs + size, None
        )  # the columns that a core reads
        self._state, self._done = take(state, self._order, state.shape[1]), list[_Done]()
        column = 0
        for layers in branches:
            self._run(layers, slice(column, column := column + layers[-1].width))
        self.features = take(self._rows, self._picked, outputs + size)
        self.state = put(self._state, self._order, *state.shape)

    def _run(self, layers: list[Layer], columns: slice) -> None:
        x, first = self._rows[:, self._fed], self._done[-1].weights.stop if self._done else 4
        for layer in layers:
            if layer.after_relu:
                relu_rows(x)
            is_last = layer is layers[-1]
            y = self._rows[:, columns] if is_last else np.empty((len(x), layer.width), np.float32)
            own = slice(first, first := first + 2 * len(layer.weights))
            parts = [self._state[:, part] for part in layer.state]
            kept = _FORWARD[layer.kind](y, *parts, x, self._counts, self._weights[own])
            self._done.append(
                _Done(layer, layer is layers[0], columns if is_last else None, own, x, kept)
            )
            x = y

    def pullback(
        self, wanted: Sequence[bool], room: Callable[[], Array], d_features: Any, d_after: Any
    ) -> tuple[Array | None, Array | None]:
        d_features = np.zeros_like(self.features) if d_features is None else d_features
        d_state = (
            np.zeros_like(self.state) if d_after is None else d_after.take(self._order, axis=0)
        )
        d_x = d_rows = put(d_features, self._picked, *self._rows.shape)
        d_weights = room()
        for layer, is_first, columns, own, x, kept in reversed(self._done):
            d_y = d_x if columns is None else d_rows[:, columns]
            d_x = d_rows[:, self._fed] if is_first else np.zeros_like(x)
            parts = [d_state[:, part] for part in layer.state]
            _BACKWARD[layer.kind](
                d_y, *parts, d_x, d_weights[own], x, self._counts, self._weights[own], kept
            )
            if layer.after_relu:
                relu_back(d_x, x)
        d_read = d_rows[:, self._outputs :]
        _embed_back(d_read, d_weights, self._rows[:, self._outputs :])
        return (
            self._to_inputs(d_read) if wanted[0] else None,
            put(d_state, self._order, *d_state.shape) if wanted[1] else None,
        )

    def _to_inputs(self, d_read: Array) -> Array:
        steps, windows, size = self._shape
        _input_back(d_read, self._weights)
        return put(d_read[:, :size], self._sources, steps * windows, size).reshape(self._shape)


def encode(*arguments: Any) -> tuple[tuple[Array, Array], Callable[..., Any]]:
    """`Encoder.at`, in the form that nets/compiled.py calls."""
    done = _Pass(*arguments)
    return (done.features, done.state), done.pullback
