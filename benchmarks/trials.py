"""Runs that are kept in `outputs/trials`, so that a table can be measured a few runs at a time."""

import argparse
import contextlib
import functools
import hashlib
import io
import json
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import rtd3
from benchmarks import common
from rtd3.system.files import write_text

SEEDS = range(3)
FOLDER = Path("outputs/trials")
Row = list[object]


def kept(function: Callable[..., Any]) -> Callable[..., Any]:
    """Its result is stored by its arguments. Delete the folder to measure anew."""

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        digest = hashlib.sha256(repr(arguments).encode()).hexdigest()[:12]
        file = FOLDER / f"{function.__name__}_{digest}.json"
        if not file.exists():
            write_text(file, json.dumps(function(*arguments)))
        return json.loads(file.read_bytes())

    return call


def train(overrides: str, **options: Any) -> Path:
    folder = FOLDER / hashlib.sha256(overrides.encode()).hexdigest()[:12]
    more = f"hydra.run.dir={folder}", "resume=auto", "checkpoint.every=0"
    with contextlib.redirect_stdout(io.StringIO()):
        return rtd3.train(*overrides.split(), *more, **options)


def curve(overrides: str) -> list[common.Point]:
    return common.evaluations(train(overrides))


def curves(overrides: str) -> list[list[common.Point]]:
    return [curve(f"{overrides} seed={seed}") for seed in SEEDS]


def final(points: list[common.Point]) -> float:
    return fmean(point.mean_return for point in points[-3:])


def listed(values: Any, form: str = ".3g") -> str:
    return ", ".join("-" if x is None else format(x, form) for x in values)


def reached(each: list[list[common.Point]], holds: Callable[[common.Point], bool]) -> str:
    """For each seed, the steps and the training time until an evaluation first `holds`."""
    firsts = [common.first(points, holds) for points in each]
    steps = listed((x and x.step / 1000 for x in firsts), "g")
    return f"{steps} thousand steps; {listed((x and x.seconds for x in firsts), '.0f')} s"


def main(name: str, description: str | None, rows: dict[str, Callable[[], list[Row]]]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", nargs="*", choices=rows, help="measure these, and write no table")
    only = parser.parse_args().only
    measured = [row for key in only or rows for row in rows[key]()]
    header = "Task", "Measure", "Seeds 0, 1, 2"
    if only:
        print(common.table(header, measured))
    else:
        common.publish(name, header, measured)
