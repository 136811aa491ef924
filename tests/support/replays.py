"""A store whose every number says where it came from."""

import numpy as np

from rtd3.replay.store import EpisodeStore
from rtd3.spaces.columns import Chunk, Column, Role


def store(capacity=1000, lanes=1, sizes=(1, 1, 1), **more):
    roles = {"vector": Role.SEEN, "action": Role.ACTION, "state": Role.STATE}
    columns = {
        name: Column("float32", (n,), roles[name]) for name, n in zip(roles, sizes, strict=True)
    }
    return EpisodeStore(capacity, lanes, columns | more)


def chunk(observed, actions, states, rewards, end, lane=0, is_first=True, info=None):
    """Steps of one episode. Each of the `observed` columns has one row more than the rest."""
    steps = np.arange(len(rewards))
    return Chunk(
        copy=np.full(len(steps), lane),
        is_first=(steps == 0) & is_first,
        columns={name: x[:-1] for name, x in observed.items()}
        | {"action": actions, "state": states},
        after={name: x[1:] for name, x in observed.items()},
        reward=np.asarray(rewards, float),
        terminated=(steps == steps[-1]) & (end == "terminated"),
        truncated=(steps == steps[-1]) & (end == "truncated"),
        info=info,
    )


def coded(episode, length, end="terminated", lane=0, first=0):
    """Step t of an episode has the code 1000 * episode + t: its observation is the code, its
    action code + 0.25, its state code + 0.5, and its reward t + 1."""
    time = np.arange(first, length + 1, dtype=np.float32)
    codes = 1000 * episode + time[:, None]
    return chunk(
        {"vector": codes}, codes[:-1] + 0.25, codes[:-1] + 0.5, time[1:], end, lane, not first
    )


def write(store, *episode, **options):
    store.add(coded(*episode, **options))


def joined(chunks):
    def join(parts):
        if isinstance(parts[0], dict):
            return {name: join([part[name] for part in parts]) for name in parts[0]}
        if isinstance(parts[0], list | tuple):
            return type(parts[0])(item for part in parts for item in part)
        return None if parts[0] is None else np.concatenate(parts)

    return chunks[0] if len(chunks) == 1 else Chunk(**join([vars(chunk) for chunk in chunks]))
