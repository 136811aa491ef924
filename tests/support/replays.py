"""A store whose every number says where it came from."""

import numpy as np

from rtd3.replay.store import EpisodeStore


def store(capacity=1000, lanes=1):
    return EpisodeStore(capacity, lanes, obs_size=1, action_size=1, state_size=1)


def write(store, episode, length, end="terminated", lane=0, first=0):
    """Step t of an episode has the code 1000 * episode + t: its observation is the code, its
    action code + 0.25, its state code + 0.5, and its reward t + 1."""
    if first == 0:
        store.begin(lane, np.array([1000 * episode], np.float32))
    for t in range(first, length):
        code, last = np.array([1000 * episode + t], np.float32), t == length - 1
        ends = last and end == "terminated", last and end == "truncated"
        store.add(lane, code + 0.5, code + 0.25, t + 1.0, code + 1, *ends)
