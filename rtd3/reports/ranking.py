"""Grouping runs by their settings, and ranking the groups."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rtd3.evaluation.intervals import interquartile_interval, interquartile_mean
from rtd3.reports.trial import Trial
from rtd3.runs.outcome import Outcome
from rtd3.settings.facts import Affects
from rtd3.settings.keys import facts_of

# With three seeds each, even a clean separation happens by chance one time in ten.
_ENOUGH_SEEDS = 4
_MOST_POINTS = 100


@dataclass(frozen=True)
class Group:
    label: str
    runs: list[Outcome]
    target: float | None

    @cached_property
    def _finals(self) -> np.ndarray:
        return np.array([run.returns[-1] for run in self.runs])

    @cached_property
    def score(self) -> float:
        return float(interquartile_mean(self._finals))

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        if len(self.runs) < 2:
            return None
        low, high = interquartile_interval(self._finals).tolist()
        return low, high

    def to_target(self) -> tuple[int, float, float] | None:
        """How many seeds reached the target, and the median steps and seconds over all seeds."""
        if self.target is None:
            return None
        costs = np.array([run.reaches(self.target) for run in self.runs])
        steps, seconds = np.median(costs, axis=0).tolist()
        return int(np.isfinite(costs[:, 0]).sum()), steps, seconds

    def curves(self, against: str) -> tuple[np.ndarray, np.ndarray]:
        """Steps or seconds `[N]`, and returns `[N, seeds]`. A shorter run keeps its last return."""
        curves = [(getattr(run, against), run.returns) for run in self.runs]
        x = np.unique(np.concatenate([own for own, _ in curves]))
        if len(x) > _MOST_POINTS:
            x = np.linspace(x[0], x[-1], _MOST_POINTS)
        return x, np.stack([np.interp(x, *curve) for curve in curves], axis=1)


def conclusion(groups: list[Group]) -> str:
    """Whether the first of the ranked groups wins."""
    best, *rest = groups
    if not rest:
        return f"All runs have the same settings, and end at a return of {best.score:.5g}."
    rivals = [group for group in rest if not _clearly_above(best, group)]
    if not rivals:
        return f"{best.label} wins: its interval lies above all the others."
    rival = rivals[0].label + (f" and {len(rivals) - 1} more" if len(rivals) > 1 else "")
    few = min(len(best.runs), len(rivals[0].runs)) < _ENOUGH_SEEDS
    why = f"it takes at least {_ENOUGH_SEEDS} each" if few else "their intervals overlap"
    return f"There are too few seeds to tell {best.label} from {rival}: {why}."


def _clearly_above(upper: Group, lower: Group) -> bool:
    if min(len(upper.runs), len(lower.runs)) < _ENOUGH_SEEDS:
        return False
    assert upper.interval and lower.interval
    return upper.interval[0] > lower.interval[1]


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str)


def task_of(run: Outcome) -> str:
    """The environment's id, and all else that returns must share to be compared."""
    keys = sorted(_keys([run], Affects.TASK), key="env.id".__ne__)
    given = [key for key in keys if run.settings[key] not in (None, [])]
    return " ".join(f"{key}={_text(run.settings[key])}" for key in given).removeprefix("env.id=")


def _keys(runs: list[Outcome], *affects: Affects) -> list[str]:
    keys = {key for run in runs for key in run.settings}
    return sorted(key for key in keys if facts_of(key).affects in affects)


def cut_short(played: Mapping[Path, Outcome | Trial]) -> dict[Path, float]:
    """Those that rtd3 cut sooner than another's episodes ended, and at which step."""
    longest = max((x.longest for x in played.values()), default=0)
    return {path: x.longest for path, x in played.items() if x.is_cut and x.longest < longest}


def rank(runs: list[Outcome], target: float | None) -> tuple[list[Group], dict[Path, str]]:
    """The groups of one task's runs, best first, and why any run is left out."""
    left_out = {
        path: f"left out: its last evaluation was cut at {steps:,.0f} steps, and another run's "
        "went on. To rank them all, train them with the same eval.max_steps"
        for path, steps in cut_short({run.path: run for run in runs}).items()
    }
    runs = [run for run in runs if run.path not in left_out]
    keys = _keys(runs, Affects.LEARNING, Affects.RANKING)
    differing = [key for key in keys if len({_text(run.settings.get(key)) for run in runs}) > 1]
    by_label = defaultdict[str, dict[str, Outcome]](dict)
    for run in runs:
        label = " ".join(f"{key}={_text(run.settings.get(key))}" for key in differing)
        first = by_label[label or "all runs"].setdefault(_text(run.settings["seed"]), run)
        if first is not run:  # The same seed is no new evidence.
            left_out[run.path] = f"left out: the same settings and seed as {first.path}"
    groups = []
    for label, by_seed in by_label.items():
        members = list(by_seed.values())
        own = members[0].settings.get("train.target_return")
        groups.append(Group(label, members, own if target is None else target))
    return sorted(groups, key=lambda group: -group.score), left_out
