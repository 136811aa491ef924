"""What a run's folder says of how it went, read without a checkpoint."""

import math
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from rtd3.errors import Rtd3Error
from rtd3.runs.folder import RunFolder
from rtd3.runs.history import FIRST_CUT
from rtd3.runs.limits import broken, in_words
from rtd3.runs.settings_migrations import upgraded
from rtd3.runs.tables import read_rows
from rtd3.settings.keys import flatten
from rtd3.system.files import is_held, read_text

_CURVE = ("step", "train_seconds", "mean_return")
_STATUSES = ("running", "finished", "interrupted", "failed")


@dataclass(frozen=True)
class Outcome:
    path: Path
    settings: dict[str, Any]  # by dotted key
    summary: dict[str, Any]
    steps: np.ndarray  # these four have an entry per evaluation that compares with the last
    seconds: np.ndarray
    returns: np.ndarray
    deviations: np.ndarray  # over its episodes
    longest: float  # steps of the last evaluation's longest episode, or else their mean
    is_cut: bool  # rtd3 ended an episode there, and not the environment
    damage: str | None = None  # what is wrong with eval.csv
    has_final: bool = True  # whether its last row could be read

    @property
    def why_unranked(self) -> str | None:
        never = None if len(self.steps) else "never evaluated: eval.csv has no rows"
        no_final = None if self.has_final else f"no final return: {self.damage}"
        return _not_finished(self.summary) or no_final or never or self._beyond_limits

    @property
    def is_unevaluated_by_choice(self) -> bool:
        is_whole = not (self.damage or _not_finished(self.summary))
        return is_whole and self.settings.get("eval.every") == 0

    @property
    def limits(self) -> dict[str, float]:
        """By the names of their numbers."""
        own = {key: x for key, x in self.settings.items() if key.startswith("train.limits.")}
        return {"/".join(["info", *key.split(".")[2:]]): x for key, x in own.items()}

    @property
    def _beyond_limits(self) -> str | None:
        means = self.summary.get("limits", {})
        passed = ", ".join(in_words(x, means, self.limits) for x in broken(means, self.limits))
        return f"beyond its limits: {passed}" if passed else None

    def reaches(self, target: float) -> tuple[float, float]:
        """The step and second of the first evaluation at the target; infinite if there is none."""
        hits = np.flatnonzero(self.returns >= target)
        return (self.steps[hits[0]], self.seconds[hits[0]]) if len(hits) else (math.inf, math.inf)


def find_outcomes(root: Path) -> tuple[list[Outcome], dict[Path, str]]:
    """Of the runs below a folder, and for each that cannot be read what is wrong with it."""
    outcomes, others = [], {}
    for parent, children, files in os.walk(root):
        children[:] = sorted(name for name in children if not name.startswith("."))
        if {"summary.json", "eval.csv"} & set(files) or (
            "config.yaml" in files and "checkpoints" in children
        ):
            try:
                outcomes.append(read_outcome(RunFolder(Path(parent))))
            except Rtd3Error as error:
                others[Path(parent)] = str(error)
    return outcomes, others


def _not_finished(summary: dict[str, Any]) -> str | None:
    status = summary.get("status")
    if status == "failed":
        return f"failed: {summary.get('error')}"
    if status == "killed":
        return f"unfinished: killed after step {summary.get('steps')}"
    if status in ("running", "interrupted"):
        return f"unfinished: {status} at step {summary.get('steps')}"
    return None if status == "finished" else "unreadable: summary.json is missing or damaged"


def read_outcome(folder: RunFolder) -> Outcome:
    """A damaged summary.json or eval.csv costs only what it alone could tell."""
    summary = _read_summary(folder)
    try:
        settings = _read_settings(folder.config)
    except (Rtd3Error, AttributeError, TypeError, ValueError, yaml.YAMLError) as error:
        why = _not_finished(summary) or f"unreadable: {' '.join(str(error).split())}"
        raise Rtd3Error(why) from None
    damage = None
    try:
        rows = read_rows(read_text(folder.evaluations), folder.evaluations, _CURVE)
    except Rtd3Error as error:
        rows, damage = [], str(error)
    columns = *_CURVE, "std_return", "mean_length"
    table = np.reshape([[_number(row.get(name, "")) for name in columns] for row in rows], (-1, 5))
    table = table[table[:, 0].argsort(kind="stable")]
    table = table[summary.get("earlier_evaluations", 0) :]  # Those are another task's.
    sound = np.isfinite(table[:, :3]).all(axis=1)
    has_final = not damage and bool(sound[-1:].all())
    if not sound.all():
        damage = f"eval.csv lacks a finite number in {np.sum(~sound):,} of {len(sound):,} rows"
    like, longest, is_cut = _comparable(np.nan_to_num(table[sound]), summary)
    steps, seconds, returns, deviations, _ = like.T
    curve = steps, seconds, returns, deviations
    return Outcome(folder.path, settings, summary, *curve, longest, is_cut, damage, has_final)


def _comparable(table: np.ndarray, summary: dict[str, Any]) -> tuple[np.ndarray, float, bool]:
    """Leaves out the rows that were cut sooner than a later one ended. Also the last's length."""
    lengths = [_longest(step, mean, summary) for step, *_, mean in table]
    longest, is_cut = np.reshape(lengths, (-1, 2)).T
    outlasted = longest < np.maximum.accumulate(longest[::-1])[::-1]
    return table[~(outlasted & (is_cut == 1))], *(lengths[-1] if lengths else (0, False))


def _longest(step: float, mean_length: float, summary: dict[str, Any]) -> tuple[float, bool]:
    """The steps of an evaluation's longest episode, and whether rtd3 cut it."""
    try:
        longest, is_cut = summary["long_evaluations"].get(f"{step:.0f}", (mean_length, False))
        return float(longest), bool(is_cut)
    except (AttributeError, KeyError, TypeError, ValueError):  # eval.csv tells the plainest case.
        return mean_length, mean_length == FIRST_CUT


def _number(cell: str) -> float:
    try:
        return number if math.isfinite(number := float(cell)) else math.nan
    except ValueError:
        return math.nan


def _read_summary(folder: RunFolder) -> dict[str, Any]:
    """A run that is killed cannot say so, but the system frees its lock."""
    summary = folder.read_summary()
    counts = (summary.get(key, 0) for key in ("steps", "updates", "earlier_evaluations"))
    if summary.get("status") not in _STATUSES or not all(type(x) is int for x in counts):
        # It alone knew whether the copies drive one plant, so they may.
        return {"status": "running" if is_held(folder.lock) else "unknown", "single_instance": True}
    if summary["status"] != "running" or is_held(folder.lock):
        return summary
    latest = summary | folder.read_summary()  # The run may have ended just now.
    return latest | {"status": "killed"} if latest["status"] == "running" else latest


def _read_settings(path: Path) -> dict[str, Any]:
    # libyaml, where there is one, is thirty times quicker than OmegaConf's reader.
    values = yaml.load(read_text(path), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    settings = flatten(values) if isinstance(values, dict) else {}
    if not {"env.id", "seed"} <= settings.keys():
        raise ValueError(f"{path.name} is not a run's config")
    settings = flatten(upgraded(values))
    return {
        key: float(value)
        if isinstance(value, str) and re.fullmatch(r"[\d.]+e[-+]?\d+", value)
        else value
        for key, value in settings.items()
    }
