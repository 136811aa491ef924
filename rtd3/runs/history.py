"""What a run has achieved so far. It is saved with the weights, so the two always agree."""

import copy
import dataclasses
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

FIRST_CUT = 1000  # Without a time limit, evaluation cuts an episode at this step or a later one.


@dataclass
class History:
    seconds: float = 0.0  # of collecting, learning and saving
    evaluations: list[dict[str, Any]] = field(default_factory=list)  # the rows of eval.csv
    best: dict[str, Any] | None = None  # the contents of best.pt
    earlier_evaluations: int = 0  # So many of the first were of another task.
    # By step, where the cut can matter: the longest episode's steps, and whether it was cut there.
    long_evaluations: dict[str, tuple[int, bool]] = field(default_factory=dict)
    recent_returns: list[float] = field(default_factory=list)  # of training episodes
    longest: int = 0  # steps of the longest training episode that ended
    controller_return: float | None = None  # on the evaluations' episodes
    controller_cut: int | None = None  # the step at which any of those were cut short
    controller_returns: list[float] = field(default_factory=list)  # episode by episode
    latest_excess: float = 0.0  # of the limits, in the latest evaluation
    rare_losses: bool = False  # Training has met some that an evaluation is too short to see.

    @contextmanager
    def timed(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - start

    def add_episode(self, total_reward: float, length: int) -> None:
        self.recent_returns = [*self.recent_returns[-9:], total_reward]
        self.longest = max(self.longest, length)

    def note_longest(self, steps: int, longest: int, cut: int | None) -> None:
        """Of the evaluation after so many `steps`."""
        if cut and longest >= FIRST_CUT:
            self.long_evaluations[str(steps)] = longest, longest == cut

    def is_best(self, entry: dict[str, Any]) -> bool:
        """The limits come first. Of equal scores the higher return wins, and then the newer."""

        def rank(x: dict[str, Any]) -> tuple[float, ...]:
            return -x.get("excess", 0), x["score"], x["mean_return"]

        return not self.best or rank(entry) >= rank(self.best)

    def change_task(self) -> None:
        self.best, self.recent_returns, self.earlier_evaluations = None, [], len(self.evaluations)
        self.controller_return, self.latest_excess = None, 0.0

    @property
    def evaluated_at(self) -> int:
        return self.evaluations[-1]["step"] if self.evaluations else 0

    @property
    def latest_evaluation(self) -> dict[str, Any] | None:
        return self.evaluations[-1] if len(self.evaluations) > self.earlier_evaluations else None

    @property
    def best_return(self) -> float | None:
        return self.best["mean_return"] if self.best else None

    @property
    def final_return(self) -> float | None:
        """Of the latest evaluation; without any, of the last ten training episodes."""
        if latest := self.latest_evaluation:
            return float(latest["mean_return"])
        return fmean(self.recent_returns) if self.recent_returns else None

    def reached(self, target: float | None) -> bool:
        """Luck before the first update does not count, nor does a return beyond the limits."""
        if target is None or self.latest_excess or not (latest := self.latest_evaluation):
            return False
        return bool(latest["updates"] and latest["mean_return"] >= target)

    def state_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_state_dict(cls, state: dict[str, Any]) -> "History":
        return cls(**copy.deepcopy(state))  # A copy lets go of the checkpoint's file.
