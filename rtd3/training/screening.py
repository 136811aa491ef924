"""Running statistics which a bad reading does not enter.

Scaled inputs are clipped, so the statistics are the only place where such a reading does harm.
"""

from typing import Any, NamedTuple

import numpy as np

_FAR = 20  # from the range of the sound readings, in widths of that range
_NUDGE = 0.1  # A thing at rest may move by this share of its value, however still it was.
_TRIAL = 100  # The first readings have none before them, so they are judged together, afterwards.
# Far readings are real if they make up this share, or take so many values in about so many steps.
_SHARE, _VALUES, _STEPS = 0.1, 8, 1000


class Moments:
    """The mean and the deviation, in float64.

    Row by row they round as runs of format 1 did, so those with one copy go on bit for bit.
    Many copies need the speed of whole blocks.
    """

    def __init__(self, size: int, row_by_row: bool) -> None:
        self.count, self._row_by_row = 0, row_by_row
        self.mean, self._squares = np.zeros(size), np.zeros(size)

    def add(self, rows: np.ndarray) -> None:
        if self._row_by_row:
            for x in rows:
                self.count += 1
                change = x - self.mean
                self.mean += change / self.count
                self._squares += change * (x - self.mean)
        elif count := len(rows):
            mean, self.count = rows.mean(axis=0, dtype=float), self.count + count
            change, share = mean - self.mean, count / self.count
            self.mean += change * share
            self._squares += ((rows - mean) ** 2).sum(axis=0) + change**2 * (count - count * share)

    @property
    def std(self) -> np.ndarray:
        return np.sqrt(self._squares / max(self.count, 1))

    def state_dict(self) -> dict[str, Any]:
        return {"count": self.count, "mean": self.mean, "squares": self._squares}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.count = state["count"]
        self.mean[:], self._squares[:] = state["mean"].numpy(), state["squares"].numpy()


class Reading(NamedTuple):
    step: int
    column: int
    value: float


class Screened:
    """Moments of the rows in which no `watched` column lies far from all its other values."""

    def __init__(self, size: int, watched: np.ndarray, shadow: int, lanes: int) -> None:
        """Other columns derive from these, so a bad reading spoils its episode's next `shadow`."""
        self.moments, self._watched, self._shadow = Moments(size, lanes == 1), watched, shadow
        self.first_bad: Reading | None = None
        self._waiting: list[list[np.ndarray]] = []
        self._trial: list[list[np.ndarray]] | None = []
        self._low, self._high, self._last_far = np.zeros((3, len(watched)))
        self._counts = np.zeros(4)  # rows, far rows, their recent values, the row of the latest
        self._spoilt = [0] * lanes
        self._suspects: dict[int, Reading] = {}

    def add(
        self, rows: np.ndarray, steps: np.ndarray, lanes: np.ndarray, is_first: np.ndarray
    ) -> None:
        """They count at the next `settle`, so it does not matter how they come in."""
        self._waiting.append([rows, steps, lanes, is_first])

    def settle(self) -> None:
        block, self._waiting = _joined(self._waiting), []
        if self._trial is not None:
            self._trial.append(block)
            if self.moments.count + len(block[0]) < _TRIAL:
                self.moments.add(block[0])
                return
            block, self._trial = _joined(self._trial), None
            self._find_range(np.sort(block[0][:, self._watched], axis=0))
            self.moments = Moments(len(self.moments.mean), len(self._spoilt) == 1)
        values = block[0][:, self._watched]
        extremes = np.stack([values.min(axis=0), values.max(axis=0)])
        wakes = (self._low == self._high) & (extremes != self._low)
        if self._suspects or any(self._spoilt) or (self._far(extremes) | wakes).any():
            each = zip(values, *(x.tolist() for x in block[1:]), strict=True)
            self.moments.add(block[0][[self._is_sound(*row) for row in each]])
        else:
            self._counts[0] += len(values)
            self._widen(extremes[0])
            self._widen(extremes[1])
            self.moments.add(block[0])

    def _find_range(self, ordered: np.ndarray) -> None:
        edge = int(_SHARE * len(ordered))
        self._low[:], self._high[:] = ordered[edge], ordered[-1 - edge]
        for outer in range(edge - 1, -1, -1):  # The range grows outwards, up to a gap.
            for row in ordered[outer], ordered[-1 - outer]:
                self._widen(np.where(self._far(row), self._low, row))

    def _is_sound(self, values: np.ndarray, step: int, lane: int, is_first: bool) -> bool:
        self._counts[0] += 1
        if not self._admits(values):
            column = int(self._far(values).argmax())
            self._suspects.setdefault(lane, Reading(step, column, float(values[column])))
            self._spoilt[lane] = self._shadow
            return False
        if lane in self._suspects:  # It came back, so this was no move to a new range.
            suspect = self._suspects.pop(lane)
            self.first_bad = self.first_bad or suspect
        spoilt = 0 if is_first else self._spoilt[lane]
        self._spoilt[lane] = max(spoilt - 1, 0)
        return not spoilt

    def _far(self, values: np.ndarray) -> np.ndarray:
        """A column that has never varied has no width to judge by."""
        width = self._high - self._low
        beyond = np.maximum(self._low - values, values - self._high)
        size = np.maximum(-self._low, self._high)
        return np.asarray((width > 0) & (beyond > np.maximum(_FAR * width, _NUDGE * size)))

    def _widen(self, values: np.ndarray) -> None:
        self._low, self._high = np.minimum(self._low, values), np.maximum(self._high, values)

    def _admits(self, values: np.ndarray) -> bool:
        if (far := self._far(values)).any():
            rows, far_rows, recent, latest = self._counts
            is_new = (values != self._last_far)[far].any()  # A sensor's error code never is.
            recent = recent * np.exp((latest - rows) / _STEPS) + is_new
            self._counts[1:], self._last_far[far] = (far_rows + 1, recent, rows), values[far]
            if recent < _VALUES and far_rows < _SHARE * max(rows, _TRIAL):
                return False
            self._suspects.clear()
        self._widen(values)
        return True

    def state_dict(self) -> dict[str, Any]:
        return {
            "moments": self.moments.state_dict(),
            "arrays": [self._low, self._high, self._last_far, self._counts],
            "waiting": self._waiting,
            "trial": self._trial,
            "spoilt": self._spoilt,
            "suspects": self._suspects,
            "first_bad": self.first_bad,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.moments.load_state_dict(state["moments"])
        if "arrays" not in state:  # Format 1 kept no range, so the moments stand in for it.
            if self.moments.count:
                mean, std = self.moments.mean[self._watched], self.moments.std[self._watched]
                self._low, self._high = mean - 2 * std, mean + 2 * std
                self._trial, self._counts[0] = None, self.moments.count
            return
        self._low, self._high, self._last_far, self._counts = _copied(state["arrays"])
        self._waiting = [*map(_copied, state["waiting"])]
        self._trial = state["trial"] and [*map(_copied, state["trial"])]
        self._spoilt = state["spoilt"]
        self._suspects = {lane: Reading(*x) for lane, x in state["suspects"].items()}
        self.first_bad = state["first_bad"] and Reading(*state["first_bad"])


def _joined(blocks: list[list[np.ndarray]]) -> list[np.ndarray]:
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def _copied(tensors: list[Any]) -> list[np.ndarray]:
    return [x.numpy().copy() for x in tensors]
