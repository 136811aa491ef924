"""Batches of which a share comes from recorded episodes, as in RLPD."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rtd3.replay.batch import Batch
from rtd3.replay.buffer import Replay
from rtd3.replay.outliers import Tail
from rtd3.replay.samplers import Windows

_HISTORY = ("obs", "prev_obs", "prev_action", "prev_reward")  # These have time first.
Drawn = list[tuple[Replay, Windows]]


def sample(shares: list[tuple[Replay, float]]) -> tuple[Batch, Drawn]:
    """Each replay gives its share of the windows, and has that share of the loss. The records
    come last."""
    shares = [(replay, share) for replay, share in shares if share]
    drawn = [(replay, replay.draw(share)) for replay, share in shares]
    if len(drawn) == 1:
        return drawn[0][0].gather(drawn[0][1]), drawn
    length = max(int(windows.lengths.max()) for _, windows in drawn)
    batches = [replay.gather(windows, length) for replay, windows in drawn]
    weights, first, count = [share for _, share in shares], 0, sum(len(x.begin) for x in batches)
    for batch, weight in zip(batches, weights, strict=True):
        steps, windows = np.divmod([batch.places, batch.bootstrap], len(batch.begin))
        batch.places, batch.bootstrap = steps * count + first + windows
        batch.weight, first = batch.weight * weight, first + len(batch.begin)
        batch.recorded = torch.full_like(batch.weight, (batch is batches[-1]) / weight)
    whole = {
        "burn_in": batches[0].burn_in,
        "length": length,
        "gamma": batches[0].gamma,
        "tail": Tail(*np.min([x.tail for x in batches], axis=0).tolist()),
        "moments": np.dot(weights, [x.moments for x in batches]).tolist(),
    }
    for name in vars(batches[0]).keys() - whole.keys():
        whole[name] = _joined([getattr(x, name) for x in batches], int(name in _HISTORY))
    return Batch(**whole), drawn


def _joined(parts: list[Any], axis: int) -> Any:
    if isinstance(parts[0], dict):
        return {name: _joined([x[name] for x in parts], axis) for name in parts[0]}
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return None if parts[0] is None else torch.cat(parts, axis)


def learned(batch: Batch, drawn: Drawn, errors: Tensor, end_states: Tensor) -> None:
    """Hand each replay the TD errors, `[critics, N]`, and the end states of its windows."""
    first = step = 0
    for replay, windows in drawn:
        own = slice(first, first := first + len(windows.rows))
        if replay.refresh_state:
            ended = batch.has_end_state[own].nonzero()[0]
            replay.store.refresh(windows.rows[ended], batch.length, end_states, own.start + ended)
        steps = slice(step, step := step + sum(windows.lengths.tolist()))
        if replay.sampler.priorities:
            replay.sampler.reprioritise(windows, errors[:, steps].abs().mean(dim=0).cpu().numpy())
