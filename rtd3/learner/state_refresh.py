"""Replacing all stored states with those that today's encoders compute.

A window starts from a stored state. If older weights made it, the networks learn to read a memory
unlike the one that the acting policy writes.
"""

import numpy as np
import torch

from rtd3.algos.unroll import read_window, unroll
from rtd3.learner.learner import Learner
from rtd3.replay.buffer import Replay
from rtd3.replay.samplers import Windows
from rtd3.replay.store import EpisodeStore
from rtd3.replay.windows import gather

# Episodes are cut into stretches of so many steps, which are read side by side. Each starts from
# its stored state, and leaves a new one for the next.
STRETCH = 256


@torch.no_grad()
def refresh_states(replay: Replay, learner: Learner, at_once: int) -> None:
    """It reads `at_once` steps at a time, which bounds its memory."""
    if not replay.store.states.shape[1]:
        return
    store, starts = replay.store, _starts(replay.store)
    for first in range(0, len(starts), at_once):
        rows = starts[first : first + at_once]
        while len(rows):
            store.refresh(rows, 1, _states_after(store, rows, learner), np.arange(len(rows)))
            episodes = store.episodes(rows := store.shift(rows, 1))
            rows = rows[(episodes.ahead > 1) & (episodes.step % STRETCH > 0)]


def _starts(store: EpisodeStore) -> np.ndarray:
    rows = np.concatenate(store.held(np.arange(store.capacity)))
    step, behind, ahead, _ = store.episodes(rows)
    # The oldest row of a half-overwritten episode serves only as a previous observation.
    usable = behind - (behind < step)
    starts: np.ndarray = rows[(ahead > 1) & (usable >= 0) & ((usable == 0) | (step % STRETCH == 0))]
    return starts


def _states_after(store: EpisodeStore, rows: np.ndarray, learner: Learner) -> torch.Tensor:
    ones = np.ones_like(rows)
    batch = gather(store, Windows(rows, ones, ones), burn_in=0, n_step=1, gamma=1.0)
    inputs, encoders = read_window(learner.net, batch), learner.online.encoders
    stored = batch.state.tensor_split(len(encoders), dim=1)
    states = [
        unroll(x, inputs, state, batch, batch.places)[1]
        for x, state in zip(encoders, stored, strict=True)
    ]
    return torch.cat(states, dim=1)
