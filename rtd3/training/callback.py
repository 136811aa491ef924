"""`rtd3.Callback`. Importing it imports nothing heavy."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rtd3.spaces.columns import Episode
    from rtd3.training.run import Run


@dataclass(frozen=True)
class Evaluation:
    mean_return: float
    std_return: float
    mean_length: float
    success_rate: float | None  # None if the environment reports no success
    info: dict[str, float]  # the mean of each number in `info`, by its key
    score: float  # by `eval.metric`; higher is better


class Callback:
    """Override the events that you need. rtd3 logs, evaluates and saves through the same ones."""

    def step_period(self, run: Run) -> int | None:
        """If it gives a number, `on_steps` comes at each multiple of so many steps."""
        return None

    def on_start(self, run: Run) -> None:
        """Before the first step, also of a resume."""

    def on_steps(self, run: Run) -> None:
        """After each few steps, and the updates that they earned."""

    def on_episode(self, run: Run, episode: Episode) -> None:
        """A training episode has ended."""

    def on_evaluation(self, run: Run, evaluation: Evaluation) -> None:
        """The policy was evaluated."""

    def on_checkpoint(self, run: Run, path: Path) -> None:
        """last.pt or best.pt was written."""

    def on_log(self, run: Run, values: dict[str, float]) -> None:
        """Points for the charts, at `run.steps`."""

    def on_end(self, run: Run) -> None:
        """However the run ended: see `run.status`."""
