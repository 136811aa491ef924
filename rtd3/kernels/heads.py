"""The functions of the same names in nets/heads.py, in the form that nets/compiled.py calls."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rtd3.kernels.dense import backward, forward, join

Array = np.ndarray
Results = tuple[tuple[Array, ...], Callable[..., Any]]
_NO_STACK, _NO_WEIGHTS = np.empty((0, 0, 0), np.float32), np.empty(0, np.int64)


def mlp(layer_norm: bool, weights: Array, x: Array) -> Results:
    rows = x.reshape(-1, x.shape[-1])
    out, hidden, kept = forward(rows, weights, 0, 1, layer_norm)

    def pullback(wanted: Sequence[bool], room: Callable[[], Array], d_out: Array) -> list[Any]:
        d_weights, first = (
            room() if any(wanted[1:]) else _NO_WEIGHTS,
            0 if wanted[0] else x.shape[-1],
        )
        given = d_out.reshape(out.shape), _NO_STACK, d_weights, first
        d_x = backward(*given, rows, hidden, kept, weights, 0, layer_norm)
        return [d_x.reshape(x.shape) if wanted[0] else None]

    return (out.reshape(*x.shape[:-1], -1),), pullback


def ensemble(
    stacked: int,
    layer_norm: bool,
    count: int,
    gain: float,
    weights: Array,
    features: Array,
    action: Array,
) -> Results:
    x, size = join(features, action, gain), features.shape[1]
    out, hidden, kept = forward(x, weights, stacked, count, layer_norm)
    is_linear = len(weights) == 4  # Then the input stands for the last hidden layer.

    def pullback(
        wanted: Sequence[bool], room: Callable[[], Array], d_out: Any, d_hidden: Any
    ) -> list[Any]:
        d_out = np.zeros_like(out) if d_out is None else d_out.reshape(out.shape)
        first = 0 if wanted[0] else size if wanted[1] else x.shape[1]
        d_weights = room() if any(wanted[2:]) else _NO_WEIGHTS
        given = d_out, _NO_STACK if d_hidden is None else d_hidden, d_weights, first
        d_x = backward(*given, x, hidden, kept, weights, stacked, layer_norm)
        if is_linear and d_hidden is not None:
            d_x += d_hidden.sum(axis=0)[:, first:]
        return [
            d_x[:, :size] if wanted[0] else None,
            gain * d_x[:, size - first :] if wanted[1] else None,
        ]

    return (out.reshape(count, -1), np.stack([x] * count) if is_linear else hidden), pullback
