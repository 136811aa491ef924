"""Running statistics of the inputs."""

from typing import Any

import numpy as np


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
        return np.sqrt(self._squares / max(self.count, 1))

    def state_dict(self) -> dict[str, Any]:
        return {"count": self.count, "mean": self.mean, "squares": self._squares}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.count = state["count"]
        self.mean[:], self._squares[:] = state["mean"].numpy(), state["squares"].numpy()
