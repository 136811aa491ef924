"""The files of a run."""

import csv
import functools
import io
import itertools
import json
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml

from rtd3.system.files import move, write_text
from rtd3.version import __version__

EVAL_COLUMNS = (
    *("step", "updates", "train_seconds"),
    *("mean_return", "std_return", "mean_length", "success_rate"),
)


class _Dumper(yaml.SafeDumper):
    """Quotes text such as "1e3", which Hydra's reader would take for a number."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = "'" if data[:1] in tuple("+-.0123456789") else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


@functools.cache
def _versions() -> dict[str, str]:
    versions = {
        name: metadata.version(name) for name in ("torch", "gymnasium", "numpy", "hydra-core")
    }
    return {"rtd3": __version__, "python": platform.python_version(), **versions}


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config, self.summary = path / "config.yaml", path / "summary.json"
        self.evaluations, self.lock = path / "eval.csv", path / ".lock"
        self.trial = path / "trial.json"
        self.last, self.best = (path / "checkpoints" / name for name in ("last.pt", "best.pt"))

    def holds_run(self) -> bool:
        """Whether there is anything here that a new run would destroy."""
        foreign_config = self.config.exists() and not self.summary.exists()
        return foreign_config or any(x.exists() for x in (self.last, self.best, self.evaluations))

    def set_best_aside(self, steps: int) -> Path:
        """Give best.pt, which is from step `steps`, a name that no other file has."""
        endings = itertools.chain([""], (f"_{n}" for n in itertools.count(2)))
        names = (self.best.with_name(f"best_step_{steps}{ending}.pt") for ending in endings)
        move(self.best, kept := next(name for name in names if not name.exists()))
        return kept

    def write_config(self, values: dict[str, Any]) -> None:
        write_text(
            self.config, yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
        )

    def write_evaluations(self, rows: list[dict[str, Any]]) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(text, EVAL_COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        write_text(self.evaluations, text.getvalue())

    def read_summary(self) -> dict[str, Any]:
        """Empty if there is none that can be read."""
        try:
            summary = json.loads(self.summary.read_bytes())
        except (OSError, ValueError):
            return {}
        return summary if isinstance(summary, dict) else {}

    def write_summary(self, status: str, **values: Any) -> None:
        blank = {"steps": 0, "updates": 0, "train_seconds": 0.0, "best_return": None}
        self.replace_summary({**blank, **values, "status": status, "versions": _versions()})

    def replace_summary(self, summary: dict[str, Any]) -> None:
        write_text(self.summary, json.dumps(summary, indent=2) + "\n")
