"""Batches of which a share comes from recorded episodes, as in RLPD."""

import dataclasses
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rtd3.replay.batch import Batch
from rtd3.replay.buffer import Replay
from rtd3.replay.outliers import Tail
from rtd3.replay.samplers import Windows

_BY_WINDOW = ("begin", "state", "end_state", "has_end_state")  # The others have time first.
Drawn = list[tuple[Replay, Windows]]


def sample(shares: list[tuple[Replay, float]]) -> tuple[Batch, Drawn]:
    """Each replay gives its share of the windows, and has that share of the loss."""
    shares = [(replay, share) for replay, share in shares if share]
    drawn = [(replay, replay.draw(share)) for replay, share in shares]
    length = max(int(windows.lengths.max()) for _, windows in drawn)
    batches = [replay.gather(windows, length) for replay, windows in drawn]
    if len(batches) == 1:
        return batches[0], drawn
    weights = [share for _, share in shares]
    batches = [
        dataclasses.replace(x, weight=x.weight * w) for x, w in zip(batches, weights, strict=True)
    ]
    whole = {
        "burn_in": batches[0].burn_in,
        "tail": Tail(*np.min([x.tail for x in batches], axis=0).tolist()),
        "begins": tuple(sorted({begin for x in batches for begin in x.begins})),
        "moments": np.dot(weights, [x.moments for x in batches]).tolist(),
    }
    for name in vars(batches[0]).keys() - whole.keys():
        whole[name] = _joined([getattr(x, name) for x in batches], int(name not in _BY_WINDOW))
    return Batch(**whole), drawn


def _joined(parts: list[Any], axis: int) -> Any:
    if isinstance(parts[0], dict):
        return {name: _joined([x[name] for x in parts], axis) for name in parts[0]}
    return None if parts[0] is None else torch.cat(parts, axis)


def learned(batch: Batch, drawn: Drawn, errors: Tensor, end_states: Tensor) -> None:
    """Hand each replay the TD errors, `[critics, L * B]`, and the end states of its windows."""
    errors, start = errors.view(-1, *batch.mask.shape), 0
    for replay, windows in drawn:
        own = slice(start, start := start + len(windows.rows))
        replay.learned(batch.mask[:, own], windows, errors[..., own], end_states[own])
