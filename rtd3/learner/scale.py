"""The unit in which values are learnt."""

import math
from typing import Any

from rtd3.replay.batch import Batch
from rtd3.replay.horizon import LONGEST

# No batch's squares exceed the scale's by more than this, however long the first reward took.
_SURPRISE = 10
_MOST_UNITS = 5  # that the value of the mean reward comes to
_RECENT = 1000  # batches. A good policy's costs are far below those of the first.


class RewardScale:
    """Statistics of the rewards trained on lately, so that their scale does not matter."""

    def __init__(self) -> None:
        self._forget()

    def _forget(self) -> None:
        self._horizon = 0.0
        self._count, self._means = 0, [0.0] * 3  # of the batches' `moments`
        self._peaks = [0.0] * 2  # a batch's largest: the centred reward's square, the return's

    def __call__(self, batch: Batch) -> tuple[float, tuple[float, float]]:
        """Count a batch in. Returns the unit of the critics' values, and the rewards' mean
        and deviation."""
        if math.sqrt(max(self._peaks[0], self._means[1])) > 2 * batch.tail.rare:
            self._forget()  # Something that was trained on has proved an outlier.
        self._count = min(self._count + 1, _RECENT)
        self._horizon = 1 / max(1 - batch.gamma, 1 / LONGEST)
        pairs = zip(self._means, batch.moments, strict=True)
        mean, square, _ = self._means = [a + (b - a) / self._count for a, b in pairs]
        spread = batch.moments[1] + mean * (mean - 2 * batch.moments[0])
        faded = (peak * (1 - 1 / _RECENT) for peak in self._peaks)
        self._peaks = [*map(max, faded, (spread, batch.moments[2]))]
        # The variance, raised a little so that the rounding of a constant reward is not blown up.
        variance = max(square - 0.999999 * mean**2 + 1e-60, self._peaks[0] / _SURPRISE)
        return self.unit, (mean, math.sqrt(variance))

    @property
    def is_known(self) -> bool:
        """Before the first reward, any unit would do."""
        return self._means[2] > 0

    @property
    def unit(self) -> float:
        """It keeps the values within a few units, also where each step pays alike and adds up."""
        typical = math.sqrt(max(self._means[2], self._peaks[1] / _SURPRISE))
        return max(3 * typical, abs(self._means[0]) * self._horizon / _MOST_UNITS) or 1.0

    def state_dict(self) -> dict[str, Any]:
        moments = {"count": self._count, "means": self._means, "peaks": self._peaks}
        return moments | {"horizon": self._horizon}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._count, self._means, self._peaks = state["count"], state["means"], state["peaks"]
        self._horizon = state["horizon"]
