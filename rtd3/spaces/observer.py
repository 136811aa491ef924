"""From the observations of some copies to the observed columns of a chunk."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from rtd3.spaces.columns import Arrays
from rtd3.spaces.observations import ObservationLayout


class Observer:
    """The policy reads what the layout encodes. Hindsight gets both goals as they were given."""

    def __init__(self, layout: ObservationLayout) -> None:
        self._layout = layout
        self._achieved = [
            dataclasses.replace(x, path=["achieved_goal"]) for x in layout.goal_leaves
        ]
        self.leaves = leaves = [*layout.every, *layout.hidden, *self._achieved]
        self._single = len(leaves) == len(layout.leaves) == 1 and not layout.missing
        # Call it at once: the environment may reuse its arrays.
        self.read: Callable[[Any], Any] = (
            leaves[0].read if self._single else lambda obs: [leaf.read(obs) for leaf in leaves]
        )

    def columns(self, readings: list[Any]) -> Arrays:
        if self._single:
            return {"vector": self._layout.leaves[0].encode_readings(np.array(readings), ())}
        return self.joined([np.array(rows) for rows in zip(*readings, strict=True)])

    def joined(self, values: list[np.ndarray]) -> Arrays:
        """From `[K, elements]` for each of `leaves`."""
        count = len(self._layout.every)
        columns = self._layout.encode(values[:count])
        if self._layout.hidden:
            codes = [x.encode(y) for x, y in zip(self._layout.hidden, values[count:], strict=False)]
            columns["privileged"] = np.concatenate(codes, axis=1)
        for leaf in self._achieved:
            leaf.encode(values[-1])  # Refuses NaN.
            with np.errstate(under="ignore"):
                for name, at in ("desired_goal", len(self._layout.leaves)), ("achieved_goal", -1):
                    columns[name] = values[at].astype(leaf.dtype).reshape(-1, *leaf.shape)
        return columns

    def blank(self, count: int) -> Arrays:
        columns = self._layout.columns()
        blank = {name: np.zeros((count, *x.shape), x.dtype) for name, x in columns.items()}
        if self._achieved:  # The policy reads it encoded, and the replay does not keep that.
            blank["goal"] = np.zeros((count, self._layout.goal_size), np.float32)
        return blank
