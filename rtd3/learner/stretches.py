"""What the training episodes came to, for whatever adapts to that. A plant may run without any
end, so a long episode counts in stretches."""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from rtd3.spaces.columns import Chunk

LONGEST = 1000  # steps


@dataclass
class Stretch:
    sums: list[float]  # of each number that has a limit
    counts: list[int]  # of the steps that had it
    steps: int = 0
    total_reward: float = 0.0
    straying: float = 0.0  # the sum of the actions' squared distances from the policy's own
    freedom: float = 0.0  # the most that the policy had in it
    is_first: bool = True  # of its episode
    terminated: bool = False
    truncated: bool = False

    @property
    def is_remainder(self) -> bool:
        """A time limit made it shorter than its episode's others, so its reward compares ill."""
        return not (self.is_first or self.terminated or self.steps == LONGEST)


class Stretches:
    def __init__(self, limits: int) -> None:
        self._limits, self._running = limits, dict[int, Stretch]()  # by copy

    def add(self, chunk: Chunk) -> Iterator[Stretch]:
        """Those that end in it."""
        costs = chunk.columns.get("costs", np.zeros((len(chunk), 0)))
        how = (chunk.columns.get(name, np.zeros(len(chunk))) for name in ("straying", "freedom"))
        columns = (
            chunk.copy,
            chunk.is_first,
            chunk.reward,
            *how,
            costs,
            chunk.terminated,
            chunk.truncated,
        )
        steps = zip(*(x.tolist() for x in columns), strict=True)
        for copy, is_first, reward, strayed, freedom, numbers, *ends in steps:
            if is_first or copy not in self._running:
                blank = [0.0] * self._limits, [0] * self._limits
                self._running[copy] = Stretch(*blank, is_first=is_first)
            own = self._running[copy]
            own.steps, own.total_reward = own.steps + 1, own.total_reward + reward
            own.straying, own.freedom = own.straying + strayed, max(own.freedom, freedom)
            own.terminated, own.truncated = ends
            for i, number in enumerate(numbers):
                if not math.isnan(number):
                    own.sums[i], own.counts[i] = own.sums[i] + number, own.counts[i] + 1
            if any(ends) or own.steps == LONGEST:
                yield self._running.pop(copy)

    def state_dict(self) -> dict[str, Any]:
        return {str(copy): asdict(x) for copy, x in self._running.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._running = {int(copy): Stretch(**x) for copy, x in deepcopy(state).items()}
