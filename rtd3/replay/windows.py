"""Gathers sampled windows into a batch, all at once."""

import math

import numpy as np
import torch
from torch import Tensor

from rtd3.replay.batch import Batch
from rtd3.replay.hindsight import Hindsight
from rtd3.replay.outliers import Tail
from rtd3.replay.returns import moments, n_step_returns
from rtd3.replay.samplers import Windows
from rtd3.replay.store import EpisodeStore
from rtd3.spaces.columns import LARGEST, Role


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
    def send(array: np.ndarray, dtype: type | None = None) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array, dtype)).to(
            store.device, non_blocking=True
        )

    def take(source: Tensor, rows: np.ndarray) -> Tensor:
        return source.index_select(0, send(rows.ravel())).unflatten(0, rows.shape)

    episodes = store.episodes(windows.rows)
    length = max(int(windows.lengths.max()), length)
    # Time counts from the first trained step. One step more in front gives `prev_obs`.
    time = np.arange(-burn_in - 1, length + n_step)[:, None]
    rows = store.shift(windows.rows, np.minimum(np.maximum(time, -episodes.behind), episodes.ahead))
    seen = {
        name: take(store.data[name], rows)
        for name, x in store.columns.items()
        if x.observed and x.role is not Role.GOAL
    }
    # The history has the action that was carried out. The one that is judged is the agent's own.
    chosen, prev_reward = take(store.data["action"], rows), send(store.reward[rows[1:]])
    prev_action = take(store.data["applied"], rows) if "applied" in store.data else chosen

    # The oldest row of a half-overwritten episode serves only as a previous observation.
    history = np.minimum(burn_in, episodes.behind - (episodes.behind < episodes.step))
    begin = burn_in - history
    rows = rows[burn_in + 1 :]
    states = take(store.states, np.stack([store.shift(windows.rows, -history), rows[length]]))

    trained = np.arange(length)[:, None]
    mask = trained < windows.lengths
    arrivals = np.arange(1, n_step + 1)[:, None] + trained.T  # [n, L]
    happened = mask & (arrivals[..., None] <= episodes.ahead)  # [n, L, B]
    rewards, terminated = store.reward[rows[arrivals]], store.terminated[rows[arrivals]]
    if hindsight:
        goals = hindsight.relabel(rows[np.vstack([trained.T, arrivals])], happened)
        rewards, terminated = goals.rewards, goals.terminated
    paid = store.reward[rows[arrivals[0]]]
    returns, discount, steps = n_step_returns(rewards, terminated, happened, gamma)
    weight = mask * (windows.weights / windows.lengths.sum())
    stacked = np.array(
        [mask, weight, returns.clip(-LARGEST, LARGEST), discount, paid, rewards[0]], np.float32
    )
    numbers, usual = send(stacked).unbind(), (stacked[4], stacked[2])
    if (rare := tail.rare) < math.inf:
        bounded = n_step_returns(
            rewards.astype(float).clip(-rare, rare), terminated, happened, gamma
        )
        usual = paid.astype(float).clip(-rare, rare), bounded[0]

    after = slice(burn_in + 2, burn_in + 2 + length)  # the steps that the trained ones lead to
    goal = next_goal = None
    if hindsight:
        goal = send(goals.encoded[0])
        next_goal = send(np.take_along_axis(goals.encoded, steps[None, ..., None], axis=0)[0])
    return Batch(
        burn_in=burn_in,
        tail=tail,
        obs={name: x[1:] for name, x in seen.items()},
        prev_obs={name: x[:-1] for name, x in seen.items()},
        prev_action=prev_action[1:],
        prev_reward=prev_reward,
        is_first=send(time[1:] == -episodes.step),
        begin=send(begin),
        begins=tuple(sorted(set(begin.tolist()))),
        state=states[0],
        action=chosen[after],
        reward=numbers[4],
        judged_reward=numbers[5],
        mask=numbers[0],
        weight=numbers[1],
        returns=numbers[2],
        discount=numbers[3],
        bootstrap=send(trained + steps),
        moments=moments(*usual, mask),
        goal=goal,
        next_goal=next_goal,
        end_state=states[1],
        has_end_state=send(length < episodes.ahead, np.float32),
    )
