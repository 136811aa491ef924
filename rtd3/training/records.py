"""Putting recorded episodes where training reads them."""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import nn

from rtd3.acting.accelerator import averaged
from rtd3.envs.columns import Chunk, Columns
from rtd3.envs.layout import Layout
from rtd3.envs.records import Record, read_records
from rtd3.errors import Rtd3Error
from rtd3.settings import Settings
from rtd3.training.footprint import free_bytes


def checked(episodes: Iterable[Any], layout: Layout, settings: Settings) -> Iterator[Record]:
    env = settings.env
    try:
        yield from read_records(episodes, layout, env.applied_action)
    except Rtd3Error as error:
        also = f" They need env.privileged={env.privileged} too." * bool(env.privileged)
        raise Rtd3Error(f"{error} The records are read for env={env.id}.{also}") from None


def read(episodes: Iterable[Any], layout: Layout, settings: Settings) -> list[Record]:
    """They are in the memory twice for a while, and then have their states beside them."""
    records, size, most = [], 0, free_bytes(torch.device("cpu")) / 4
    for record in checked(episodes, layout, settings):
        records.append(record)
        if (size := size + record.bytes + 2000) > most:
            raise Rtd3Error(
                f"The first {len(records):,} recorded episodes take {size / 1e9:.1f} GB, a quarter "
                "of the free memory. Give fewer, or keep less of them with env.keep."
            )
    if not records:
        raise Rtd3Error("There are no recorded episodes. Has their iterator been used up?")
    return records


def rows_of(records: Iterable[Record]) -> int:
    return sum(len(record.reward) + 1 for record in records)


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
    before = {"vector": torch.tensor(np.concatenate([obs["vector"][:1], obs["vector"][:-2]]))}
    action, reward = (
        torch.tensor(np.concatenate([0 * x[:1], x[:-1]]), dtype=torch.float32)
        for x in (record.applied, record.reward)
    )
    read = {name: torch.tensor(now[name]) for name in now.keys() & {"vector", "averages", "mask"}}
    initial = torch.cat([x.initial_state().cpu() for x in (net.encoder, *others)]).numpy()
    state = np.broadcast_to(initial[: columns["state"].shape[0]], (count, *columns["state"].shape))
    last = np.arange(count) == count - 1
    return Chunk(
        copy=np.zeros(count, int),
        is_first=np.arange(count) == 0,
        columns=now | {"action": record.action, "applied": record.applied, "state": state},
        after={name: x[1:] for name, x in obs.items()},
        reward=record.reward,
        terminated=last & record.terminated,
        truncated=last & (not record.terminated),
        inputs=net.inputs(read, before, action, reward).numpy(),
        info=record.info,
    )
