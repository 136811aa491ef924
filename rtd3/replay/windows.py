"""Gathers sampled windows into a batch, all at once."""

import numpy as np
import torch
from torch import Tensor

from rtd3.kernels.windows import lay_out, n_step_returns
from rtd3.replay.batch import Batch
from rtd3.replay.hindsight import Hindsight
from rtd3.replay.outliers import Tail
from rtd3.replay.samplers import Windows
from rtd3.replay.store import EpisodeStore


def gather(
    store: EpisodeStore,
    windows: Windows,
    burn_in: int,
    n_step: int,
    gamma: float,
    hindsight: Hindsight | None = None,
    tail: Tail = Tail(),  # noqa: B008  It is a tuple.
    length: int = 0,
) -> Batch:
    """`length` is the least that the batch is padded to."""
    starts, lengths, on_host = windows.rows, windows.lengths, store.device.type == "cpu"
    found, length = store.locate(starts), max([length, *lengths.tolist()])
    rows, per_window, per_step, arrivals = lay_out(
        starts, lengths, found, store.lane_size, burn_in, length, n_step
    )
    places, happened, later = per_step[0], per_step[1], arrivals[1:]

    def send(x: np.ndarray | Tensor) -> Tensor:
        x = torch.from_numpy(x) if isinstance(x, np.ndarray) else x
        return x if on_host else x.to(store.device, non_blocking=True)

    rewards, terminated = store.reward.take(later), store.terminated.take(later)
    paid, goal, next_goal = rewards[0], None, None
    if hindsight:
        goals, rewards, terminated = hindsight.relabel(
            arrivals, np.arange(n_step)[:, None] < happened
        )
    earned, summed, moments = n_step_returns(
        rewards.astype(float), terminated, happened, paid, gamma, tail.rare
    )
    if hindsight:
        goal, next_goal = send(goals[0]), send(goals[summed, np.arange(len(summed))])
    seen = {name: store.take(name, rows) for name in store.seen}
    # The history has the action that was carried out. The one that is judged is the agent's own.
    applied = "applied" if "applied" in store.data else "action"
    states = store.take("state", per_window[2:])
    costs = None
    if "costs" in store.data:
        beyond = send(np.arange(n_step)[:, None] >= summed[:, None, None])
        costs = send(store.take("costs", later.T)).masked_fill(beyond, torch.nan)
    return Batch(
        burn_in=burn_in,
        length=length,
        gamma=gamma,
        tail=tail,
        obs={name: send(x[1:]) for name, x in seen.items()},
        prev_obs={name: send(x[:-1]) for name, x in seen.items()},
        prev_action=send(store.take(applied, rows[1:])),
        prev_reward=send(store.reward.take(rows[1:])),
        begin=per_window[0],
        from_start=send(per_window[1, :, None].astype(bool)),
        state=send(states[0]),
        places=places,
        action=send(store.take("action", later[0])),
        weight=send((windows.weights / len(places)).astype(np.float32).repeat(lengths)),
        reward=paid,
        judged_reward=send(earned[2]),
        returns=send(earned[0]),
        discount=send(earned[1]),
        bootstrap=places + len(starts) * summed,
        moments=moments.tolist(),
        costs=costs,
        goal=goal,
        next_goal=next_goal,
        end_state=send(states[1]),
        has_end_state=(lengths == length) & (found[2] > length),
    )
