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
from rtd3.runs.tables import read_rows
from rtd3.settings.keys import flatten
from rtd3.settings.stored import completed
from rtd3.system.files import read_text

_CURVE = ("step", "train_seconds", "mean_return")


@dataclass(frozen=True)
class Outcome:
    path: Path
    settings: dict[str, Any]  # by dotted key
    summary: dict[str, Any]
    steps: np.ndarray  # these four have an entry per evaluation
    seconds: np.ndarray
    returns: np.ndarray
    deviations: np.ndarray  # over its episodes

    @property
    def why_unranked(self) -> str | None:
        never = None if len(self.steps) else "never evaluated: eval.csv has no rows"
        return _not_finished(self.summary) or never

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
    if status in ("running", "interrupted"):
        return f"unfinished: {status} at step {summary.get('steps')}"
    return None


def read_outcome(folder: RunFolder) -> Outcome:
    summary = folder.read_summary()
    if summary.get("status") != "finished" and not _not_finished(summary):
        raise Rtd3Error("unreadable: summary.json is missing or damaged")
    try:
        settings = _read_settings(folder.config)
        rows = read_rows(read_text(folder.evaluations), folder.evaluations, _CURVE)
        rows.sort(key=lambda row: float(row["step"]))
        del rows[: summary.get("earlier_evaluations", 0)]  # They are another task's.
        columns = [[float(row[name]) for row in rows] for name in _CURVE]
        curve = np.array([*columns, [float(row.get("std_return") or 0) for row in rows]])
        if not np.isfinite(curve[:-1]).all():
            raise ValueError("eval.csv holds NaN or infinity")
    except (Rtd3Error, AttributeError, TypeError, ValueError, yaml.YAMLError) as error:
        why = _not_finished(summary) or f"unreadable: {' '.join(str(error).split())}"
        raise Rtd3Error(why) from None
    return Outcome(folder.path, settings, summary, *curve)


def _read_settings(path: Path) -> dict[str, Any]:
    # libyaml, where there is one, is thirty times quicker than OmegaConf's reader.
    values = yaml.load(read_text(path), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    settings = flatten(values) if isinstance(values, dict) else {}
    if not {"env.id", "seed"} <= settings.keys():
        raise ValueError(f"{path.name} is not a run's config")
    settings = flatten(completed(values))  # A setting that a release lacked is no difference.
    return {
        key: float(value)
        if isinstance(value, str) and re.fullmatch(r"[\d.]+e[-+]?\d+", value)
        else value
        for key, value in settings.items()
    }
