"""Which steps to train on.

Picture every episode cut into tiles of `length` steps, in each of the `length` possible phases.
Each phase covers each step once, so drawing tiles evenly trains first, middle and last steps
equally often. An inner step begins one tile. An episode's first step begins `length` of them,
one of each size. An episode that fits in a window is never cut: its `length` tiles are all whole.
"""

from typing import Any, NamedTuple

import numpy as np

from rtd3.kernels.windows import tile_lengths, tiles_begun
from rtd3.replay.store import EpisodeStore
from rtd3.replay.sum_tree import SumTree

MOST_FILLED = 2048  # steps, up to which short episodes fill a batch
_LATEST = 5000  # rows
_MAX_SHARE = 0.9  # of the largest TD error in a priority; the rest is the mean


class Windows(NamedTuple):
    rows: np.ndarray  # [B] the first trained step
    lengths: np.ndarray  # [B] trained steps
    weights: np.ndarray  # [B] importance weights


class Priorities:
    """R2D2's priorities, kept at the row where a window's trained steps begin."""

    bytes_per_step = 4

    def __init__(self, rows: int, exponent: float, importance: float) -> None:
        self.exponent, self.importance = exponent, importance
        self.values = np.zeros(rows, np.float32)
        self.newest = 1.0  # what a new step gets

    def update(self, rows: np.ndarray, errors: np.ndarray, lengths: np.ndarray) -> None:
        """`errors` are absolute TD errors, window after window."""
        firsts = lengths.cumsum() - lengths
        largest, total = (x.reduceat(errors, firsts) for x in (np.maximum, np.add))
        values = _MAX_SHARE * largest + (1 - _MAX_SHARE) * total / lengths + 1e-6
        self.values[rows] = values
        # A maximum that fades: the errors of the first updates would drown all later ones.
        self.newest = max(float(values.max()), 0.99 * self.newest)

    def mass(self, rows: np.ndarray) -> np.ndarray:
        return self.values[rows].astype(np.float64) ** self.exponent

    def weights(self, rows: np.ndarray) -> np.ndarray:
        weights = self.mass(rows) ** -self.importance
        return np.asarray(weights / weights.max())


class Sampler:
    """Draws tiles evenly, or in proportion to `priorities` if it is given them.

    Tiles that begin at a marked row are drawn `focus` times as often.
    """

    bytes_per_step = 8 * 32 / 31 + 1  # the tree and the marks

    def __init__(
        self,
        store: EpisodeStore,
        length: int,
        seed: Any,
        priorities: Priorities | None = None,
        focus: float = 1,
    ) -> None:
        self.store, self.length, self.priorities, self.focus = store, length, priorities, focus
        self._marked = np.zeros(store.capacity, bool)
        self._rng = np.random.default_rng(seed)
        self._tree = SumTree(store.capacity)
        self._seen = np.zeros_like(store.written)

    def sample(self, count: int) -> Windows:
        """If they are all whole episodes, of less than half a tile, more join them."""
        self._catch_up()
        rows, lengths, whole = self._draw(count)
        room, longest = min(count * self.length, MOST_FILLED), int(lengths.max())
        if whole and 2 * count * longest < room:
            more = self._draw(room // longest - count)
            alike = more[1] <= 2 * longest  # One long window would have all the others padded.
            rows, lengths = np.append(rows, more[0][alike]), np.append(lengths, more[1][alike])
        weights = self.priorities.weights(rows) if self.priorities else np.ones(len(rows))
        return Windows(rows, lengths, weights)

    def _draw(self, count: int) -> tuple[np.ndarray, np.ndarray, bool]:
        rows = self._tree.sample(count, self._rng)
        return rows, *tile_lengths(self.store.locate(rows), self.length, self._rng.random(count))

    @np.errstate(under="ignore")
    def reprioritise(self, windows: Windows, errors: np.ndarray) -> None:
        assert self.priorities is not None
        if np.isfinite(errors).all():  # Otherwise the run is about to fail, and says why.
            self.priorities.update(windows.rows, errors, windows.lengths)
            self._weigh(windows.rows)

    def mark(self, rows: np.ndarray) -> None:
        self._catch_up()  # It takes the marks off rows that were overwritten.
        self._marked[rows] = True
        self._weigh(rows)

    def marked_share(self) -> float:
        """Of the latest rows."""
        counts = np.minimum(self.store.written, -(-_LATEST // len(self.store.written)))
        return float(self._marked[self.store.latest_rows(counts)].mean())

    def _weigh(self, rows: np.ndarray) -> None:
        mass = tiles_begun(self.store.locate(rows), self.length)
        if self.focus != 1:
            mass = mass * np.where(self._marked[rows], self.focus, 1)
        self._tree.set(rows, mass * self.priorities.mass(rows) if self.priorities else mass)

    def _catch_up(self) -> None:
        """Weigh the rows written since the last draw, and those whose role they changed."""
        store = self.store
        if not np.count_nonzero(new := store.written - self._seen):
            return
        if self.priorities or self.focus != 1:
            fresh = store.latest_rows(new)
            self._marked[fresh] = False
            if self.priorities:
                self.priorities.values[fresh] = self.priorities.newest
        self._weigh(store.latest_rows(new + (new > 0) * (self.length + 1), beyond=1))
        self._seen[:] = store.written

    def state_dict(self) -> dict[str, Any]:
        state: dict[str, Any] = {"rng": self._rng.bit_generator.state, "seen": self._seen.tolist()}
        if self.focus != 1:
            state["marked"] = self.store.held(self._marked)
        if self.priorities:
            state["priorities"] = self.store.held(self.priorities.values)
            state["newest"] = self.priorities.newest
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Call after the store's."""
        self._rng.bit_generator.state, self._seen[:] = state["rng"], state["seen"]
        if "marked" in state:
            self.store.restore(self._marked, state["marked"])
        if self.priorities:
            self.store.restore(self.priorities.values, state["priorities"])
            self.priorities.newest = state["newest"]
        self._weigh(self.store.latest_rows(self.store.written))
