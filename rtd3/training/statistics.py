"""Running statistics of the inputs, which a bad reading does not enter.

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
    """Welford's mean and deviation, in float64."""

    def __init__(self, size: int) -> None:
        self.count = 0
        self.mean, self._squares = np.zeros(size), np.zeros(size)

    def add(self, x: np.ndarray) -> None:
        self.count += 1
        change = x - self.mean
        self.mean += change / self.count
        self._squares += change * (x - self.mean)

    @property
    def std(self) -> np.ndarray:
        with np.errstate(under="ignore"):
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
        self.moments, self._watched, self._shadow = Moments(size), watched, shadow
        self.first_bad: Reading | None = None
        self._trial: list[Any] | None = []
        self._low, self._high, self._last_far = np.zeros((3, len(watched)))
        self._counts = np.zeros(4)  # rows, far rows, their recent values, the row of the latest
        self._spoilt = [0] * lanes
        self._suspects: dict[int, Reading] = {}

    @np.errstate(under="ignore")
    def add(self, x: np.ndarray, step: int, lane: int, is_first: bool) -> None:
        if self._trial is not None:
            self.moments.add(x)
            self._trial.append([x.copy(), step, lane, is_first])
            if len(self._trial) == _TRIAL:
                self._judge_trial(self._trial)
            return
        self._counts[0] += 1
        values = x[self._watched]
        if ((values < self._low) | (values > self._high)).any() and not self._admits(values):
            column = int(self._far(values).argmax())
            self._suspects.setdefault(lane, Reading(step, column, float(values[column])))
            self._spoilt[lane] = self._shadow
            return
        if lane in self._suspects:  # It came back, so this was no move to a new range.
            suspect = self._suspects.pop(lane)
            self.first_bad = self.first_bad or suspect
        if self._spoilt[lane] and not is_first:
            self._spoilt[lane] -= 1
        else:
            self._spoilt[lane] = 0
            self.moments.add(x)

    def _judge_trial(self, trial: list[Any]) -> None:
        values = np.sort([x[self._watched] for x, *_ in trial], axis=0)
        edge = int(_SHARE * _TRIAL)
        self._low[:], self._high[:] = values[edge], values[-1 - edge]
        for outer in range(edge - 1, -1, -1):  # The range grows outwards, up to a gap.
            for row in values[outer], values[-1 - outer]:
                self._widen(np.where(self._far(row), self._low, row))
        self._trial, self.moments = None, Moments(len(self.moments.mean))
        for row in trial:
            self.add(*row)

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
        screen = {
            "arrays": [self._low, self._high, self._last_far, self._counts],
            "trial": self._trial,
            "spoilt": self._spoilt,
            "suspects": self._suspects,
            "first_bad": self.first_bad,
        }
        return {**self.moments.state_dict(), "screen": screen}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.moments.load_state_dict(state)
        if "screen" not in state:  # Format 1 has none.
            if self.moments.count:
                mean, std = self.moments.mean[self._watched], self.moments.std[self._watched]
                self._low, self._high = mean - 2 * std, mean + 2 * std
                self._trial, self._counts[0] = None, self.moments.count
            return
        screen = state["screen"]
        arrays = (x.numpy().copy() for x in screen["arrays"])
        self._low, self._high, self._last_far, self._counts = arrays
        trial, self._spoilt = screen["trial"], screen["spoilt"]
        self._trial = trial and [[x.numpy().copy(), *where] for x, *where in trial]
        self._suspects = {lane: Reading(*x) for lane, x in screen["suspects"].items()}
        self.first_bad = screen["first_bad"] and Reading(*screen["first_bad"])
