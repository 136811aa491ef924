"""Where steps lie in the replay's rings, and what they earned. replay/store.py has the terms."""

from typing import Annotated

import numpy as np
from numba import types

from rtd3.kernels.jit import Doubles, Floats, Ints, Matrix, Table, helper, kernel

RUNNING = -1  # as the number of steps that lie ahead
_LARGEST = float(np.finfo(np.float32).max)


@kernel
def episodes(
    rows: Ints, written: Ints, steps: Ints, aheads: Annotated[np.ndarray, types.int32[::1]]
) -> Table:
    """The rows of `Episodes`."""
    out, size = np.empty((4, len(rows)), np.int64), len(steps) // len(written)
    for i, row in enumerate(rows):
        age, running = (written[row // size] - 1 - row) % size, aheads[row] == RUNNING
        out[0, i], out[1, i] = steps[row], min(steps[row], size - 1 - age)
        out[2, i], out[3, i] = age if running else aheads[row], running
    return out


@kernel
def latest_rows(written: Ints, size: int, counts: Ints, beyond: int) -> Ints:
    """`EpisodeStore.latest_rows`."""
    most = 0
    for count in counts:
        most += min(count, size) + beyond
    rows, i = np.empty(most, np.int64), 0
    for lane, end in enumerate(written):
        stop = end + beyond * (end >= size and counts[lane] > 0)
        for position in range(max(end - min(counts[lane], size), 0), stop):
            rows[i], i = lane * size + position % size, i + 1
    return rows[:i]


@helper
def _shift(row: int, by: int, size: int) -> int:
    return row - row % size + (row + by) % size


@kernel
def lay_out(
    starts: Ints, lengths: Ints, found: Table, size: int, burn_in: int, length: int, n_step: int
) -> tuple[Table, Table, Table, Table]:
    """`found` are the episodes of the windows' first trained rows.

    Returns the history's rows, from one step before it; for each window, where it begins, whether
    its episode does so too, and the rows of its states; for each trained step, its place and how
    many of the next n happened; and the rows of that step and those n.
    """
    count, total = len(starts), 0
    for own in lengths:
        total += own
    rows, windows = (
        np.empty((1 + burn_in + length + n_step, count), np.int64),
        np.empty((4, count), np.int64),
    )
    steps, arrivals, i = np.empty((2, total), np.int64), np.empty((1 + n_step, total), np.int64), 0
    for b in range(count):
        step, behind, ahead = found[0, b], found[1, b], found[2, b]
        for t in range(len(rows)):
            rows[t, b] = _shift(starts[b], min(max(t - burn_in - 1, -behind), ahead), size)
        # The oldest row of a half-overwritten episode serves only as a previous observation.
        history = min(burn_in, behind - (behind < step))
        windows[0, b], windows[1, b] = burn_in - history, history == step
        windows[2, b], windows[3, b] = (
            _shift(starts[b], -history, size),
            rows[1 + burn_in + length, b],
        )
        for t in range(lengths[b]):
            steps[0, i], steps[1, i] = t * count + b, min(ahead - t, n_step)
            for k in range(1 + n_step):
                arrivals[k, i] = rows[1 + burn_in + t + k, b]
            i += 1
    return rows, windows, steps, arrivals


@kernel
def n_step_returns(
    rewards: Annotated[np.ndarray, types.float64[:, ::1]],
    terminated: Annotated[np.ndarray, types.boolean[:, ::1]],
    happened: Ints,
    paid: Floats,
    gamma: float,
    rare: float,
) -> tuple[Matrix, Ints, Doubles]:
    """Sum those of the rewards `[n, N]` that happened, up to and including the first termination.

    Returns the discounted sums, the discounts of the values that follow them, and the first
    rewards; the number of rewards summed; and a batch's `moments`. Only termination makes a
    discount zero; truncation does not.
    """
    out, summed = np.empty((3, len(paid)), np.float32), np.empty(len(paid), np.int64)
    moments = np.zeros(3)
    for i in range(len(paid)):
        total, usual, discount, k, ended = 0.0, 0.0, 1.0, 0, False
        while k < happened[i] and not ended:
            total += discount * rewards[k, i]
            usual += discount * min(max(rewards[k, i], -rare), rare)
            discount, ended, k = discount * gamma, terminated[k, i], k + 1
        out[0, i], out[1, i] = min(max(total, -_LARGEST), _LARGEST), 0.0 if ended else discount
        out[2, i], summed[i], reward = rewards[0, i], k, min(max(paid[i], -rare), rare)
        moments[0] += reward / len(paid)
        moments[1] += reward * reward / len(paid)
        moments[2] += min(usual * usual, _LARGEST**2) / len(paid)
    return out, summed, moments


@helper
def _fits(found: Table, i: int, length: int) -> bool:
    """Whether an episode has ended, within one window."""
    return not found[3, i] and found[0, i] + found[2, i] <= length


@kernel
def tiles_begun(found: Table, length: int) -> Doubles:
    """How many tiles begin at each row of those episodes, as replay/samplers.py counts them."""
    tiles = np.empty(found.shape[1])
    for i in range(len(tiles)):
        # A step needs the row before it, for the previous observation, and the row after it.
        inner = found[1, i] > 0 and not _fits(found, i, length)
        tiles[i] = (length if found[0, i] == 0 else np.int64(inner)) * (found[2, i] > 0)
    return tiles


@kernel
def tile_lengths(found: Table, length: int, uniform: Doubles) -> tuple[Ints, bool]:
    """Those of the tiles that begin at those rows, and whether all are whole episodes."""
    lengths, whole = np.empty(len(uniform), np.int64), True
    for i in range(len(lengths)):
        cut = found[0, i] == 0 and not _fits(found, i, length)
        lengths[i] = min(1 + int(uniform[i] * length) if cut else length, found[2, i])
        whole &= _fits(found, i, length)
    return lengths, whole
