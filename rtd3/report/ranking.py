"""Grouping runs by their settings, and ranking the groups within each environment."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rtd3.runs.outcome import Outcome
from rtd3.settings.facts import Affects
from rtd3.settings.keys import facts_of
from rtd3.verdict.intervals import interquartile_interval, interquartile_mean

# With three seeds each, even a clean separation happens by chance one time in ten.
ENOUGH_SEEDS = 4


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


@dataclass(frozen=True)
class Ranking:
    environment: str
    groups: list[Group]  # best first

    def verdict(self) -> str:
        best, *rest = self.groups
        if not rest:
            return f"All runs have the same settings, and end at a return of {best.score:.5g}."
        rivals = [group for group in rest if not _clearly_above(best, group)]
        if not rivals:
            return f"{best.label} wins: its interval lies above all the others."
        rival = rivals[0].label + (f" and {len(rivals) - 1} more" if len(rivals) > 1 else "")
        few = min(len(best.runs), len(rivals[0].runs)) < ENOUGH_SEEDS
        why = f"it takes at least {ENOUGH_SEEDS} each" if few else "their intervals overlap"
        return f"There are too few seeds to tell {best.label} from {rival}: {why}."


def _clearly_above(upper: Group, lower: Group) -> bool:
    if min(len(upper.runs), len(lower.runs)) < ENOUGH_SEEDS:
        return False
    assert upper.interval and lower.interval
    return upper.interval[0] > lower.interval[1]


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str)


def task_of(run: Outcome) -> str:
    """The environment's id, and all else that returns must share to be compared."""
    keys = sorted(key for key in run.settings if facts_of(key).affects is Affects.TASK)
    given = [
        key for key in sorted(keys, key="env.id".__ne__) if run.settings[key] not in (None, [])
    ]
    return " ".join(f"{key}={_text(run.settings[key])}" for key in given).removeprefix("env.id=")


def rank(runs: list[Outcome], target: float | None) -> tuple[list[Ranking], dict[Path, str]]:
    """A ranking per environment, and the runs that only repeat another."""
    keys = sorted({key for run in runs for key in run.settings})
    keys = [key for key in keys if facts_of(key).affects in (Affects.LEARNING, Affects.RANKING)]
    tasks: defaultdict[str, defaultdict[tuple[str, ...], dict[str, Outcome]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    repeats = {}
    for run in runs:
        seeds = tasks[task_of(run)][tuple(_text(run.settings.get(key)) for key in keys)]
        first = seeds.setdefault(_text(run.settings["seed"]), run)
        if first is not run:  # The same seed is no new evidence.
            repeats[run.path] = f"left out: the same settings and seed as {first.path}"

    rankings = []
    for task, by_settings in sorted(tasks.items()):
        differing = [i for i in range(len(keys)) if len({values[i] for values in by_settings}) > 1]
        groups = []
        for values, seeds in by_settings.items():
            label = " ".join(f"{keys[i]}={values[i]}" for i in differing) or "all runs"
            members = list(seeds.values())
            own = members[0].settings.get("train.target_return")
            groups.append(Group(label, members, own if target is None else target))
        rankings.append(Ranking(task, sorted(groups, key=lambda group: -group.score)))
    return rankings, repeats
