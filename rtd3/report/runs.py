"""Finding and reading the runs below a folder."""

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
class Run:
    path: Path
    settings: dict[str, Any]  # by dotted key
    steps: np.ndarray  # these three have an entry per evaluation
    seconds: np.ndarray
    returns: np.ndarray

    def reaches(self, target: float) -> tuple[float, float]:
        """The step and second of the first evaluation at the target; infinite if there is none."""
        hits = np.flatnonzero(self.returns >= target)
        return (self.steps[hits[0]], self.seconds[hits[0]]) if len(hits) else (math.inf, math.inf)


def find_runs(root: Path) -> tuple[list[Run], dict[Path, str]]:
    """The finished runs, and for each other run what is wrong with it."""
    runs, others = [], {}
    for parent, children, files in os.walk(root):
        children[:] = sorted(name for name in children if not name.startswith("."))
        if {"summary.json", "eval.csv"} & set(files) or (
            "config.yaml" in files and "checkpoints" in children
        ):
            try:
                runs.append(_read(RunFolder(Path(parent))))
            except Rtd3Error as error:
                others[Path(parent)] = str(error)
    return runs, others


def _read(folder: RunFolder) -> Run:
    summary = folder.read_summary()
    status = summary.get("status")
    if status == "failed":
        raise Rtd3Error(f"failed: {summary.get('error')}")
    if status in ("running", "interrupted"):
        raise Rtd3Error(f"unfinished: {status} at step {summary.get('steps')}")
    if status != "finished":
        raise Rtd3Error("unreadable: summary.json is missing or damaged")
    try:
        settings = _read_settings(folder.config)
        rows = read_rows(read_text(folder.evaluations), folder.evaluations, _CURVE)
        rows.sort(key=lambda row: float(row["step"]))
        del rows[: summary.get("earlier_evaluations", 0)]  # They are another task's.
        curve = np.array([[float(row[name]) for row in rows] for name in _CURVE])
    except (Rtd3Error, AttributeError, TypeError, ValueError, yaml.YAMLError) as error:
        raise Rtd3Error(f"unreadable: {' '.join(str(error).split())}") from None
    if not rows:
        raise Rtd3Error("never evaluated: eval.csv has no rows")
    if not np.isfinite(curve).all():
        raise Rtd3Error("unreadable: eval.csv holds NaN or infinity")
    return Run(folder.path, settings, *curve)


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
