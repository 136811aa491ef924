"""A recorded episode as the chunk that an agent would have collected."""

from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import nn

from rtd3.acting.compiled_step import averaged
from rtd3.data.records import Record
from rtd3.spaces.columns import Chunk, Columns

_OF_A_STEP = "action", "applied", "costs"


def fill_gaps(records: list[Record]) -> None:
    """Fill in the absent readings as a policy does: each with the last, or at first the mean."""
    counts = sum((~x.obs["absent"]).sum(axis=0) for x in records)
    means = sum(x.obs["vector"].sum(axis=0, dtype=float) for x in records) / np.maximum(counts, 1)
    for obs in (record.obs for record in records):
        rows = np.arange(1, len(obs["vector"]) + 1)[:, None]
        latest = np.maximum.accumulate(rows * ~obs["absent"], axis=0)
        obs["vector"][:] = np.take_along_axis(np.vstack([means, obs["vector"]]), latest, axis=0)


@torch.no_grad()
def as_chunk(record: Record, nets: nn.ModuleList, columns: Columns) -> Chunk:
    """Every step starts out with the initial state. Updates then write the true ones."""
    modules: list[Any] = list(nets)
    (net, *others), obs, count = modules, dict(record.obs), len(record.reward)
    if net.inputs.averages:
        inputs, vectors = net.inputs, obs["vector"][:, None]
        first = np.tile(vectors[0], inputs.averages)
        steps = accumulate(vectors[1:], lambda x, new: averaged(inputs, x, new), initial=first)
        obs["averages"] = np.concatenate(list(steps))
    now = {name: x[:-1] for name, x in obs.items()}
    initial = torch.cat([x.initial_state().cpu() for x in (net.encoder, *others)]).numpy()
    state = np.broadcast_to(initial[: columns["state"].shape[0]], (count, *columns["state"].shape))
    last = np.arange(count) == count - 1
    return Chunk(
        copy=np.zeros(count, int),
        is_first=np.arange(count) == 0,
        columns=now | {"state": state} | {x: getattr(record, x) for x in _OF_A_STEP},
        after={name: x[1:] for name, x in obs.items()},
        reward=record.reward,
        terminated=last & record.terminated,
        truncated=last & (not record.terminated),
        info=record.info,
    )
