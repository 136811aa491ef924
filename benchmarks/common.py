"""Running rtd3, and putting a table into the docs."""

import argparse
import contextlib
import csv
import io
import math
import multiprocessing
import os
import platform
import re
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import torch

import rtd3
from rtd3.config.compose import compose
from rtd3.envs.goals import restored
from rtd3.envs.make import Env, make_env, time_limit
from rtd3.planning.preflight import pick_algorithm, pick_device
from rtd3.planning.sizing import fitted
from rtd3.settings import Settings
from rtd3.settings.parsing import to_settings
from rtd3.spaces.layout import Layout
from rtd3.system.files import write_text
from rtd3.training.build import make_trainer
from rtd3.training.trainer import Trainer

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PENDULUMS = ("pendulum_p", "pendulum_v")
SOLVED = -200


class Point(NamedTuple):
    step: float
    seconds: float
    mean_return: float
    success: float = math.nan


def curve(*overrides: str) -> list[Point]:
    """Train in a folder that is thrown away, and return the evaluations."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        return evaluations(rtd3.train(*overrides, f"hydra.run.dir={folder}"))


def evaluations(run: Path) -> list[Point]:
    with (run / "eval.csv").open(encoding="utf-8") as file:
        names = ("step", "train_seconds", "mean_return", "success_rate")
        return [Point(*(float(row[x] or "nan") for x in names)) for row in csv.DictReader(file)]


def decided(*overrides: str) -> tuple[Settings, Env, Layout]:
    """The settings that a run would come to, with its environment."""
    composed = compose(list(overrides))
    settings = to_settings(composed.values)
    env = make_env(settings.env)
    layout = Layout.of(env, settings.env.keep).fitted_to(lambda: env.reset(seed=settings.seed)[0])
    settings = pick_algorithm(settings, layout)
    settings = fitted(settings, composed.open_keys, layout, time_limit(env), lambda _: None)
    return settings, env, layout


def trainer(*overrides: str) -> Trainer:
    settings, env, layout = decided(*overrides)
    return make_trainer(
        settings, layout, [env], lambda: restored(env), pick_device(settings.device)
    )


@contextlib.contextmanager
def checked_out(commit: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "x", "-C", folder], input=archive, check=True)
        yield Path(folder)


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--jobs", type=int, default=1, help="runs at once, a core each")
    return arguments


def _take_a_core(taken: Any) -> None:
    """JAX has no setting that holds it to one thread."""
    if hasattr(os, "sched_setaffinity"):
        with taken.get_lock():
            cores, taken.value = sorted(os.sched_getaffinity(0)), taken.value + 1
            os.sched_setaffinity(0, {cores[-taken.value % len(cores)]})


def in_parallel(jobs: int, calls: Sequence[tuple[Any, ...]], pinned: bool = False) -> list[Any]:
    """The result of each `(function, *arguments)`."""
    context = multiprocessing.get_context("spawn")
    start = (_take_a_core, (context.Value("i", 0),)) if pinned else ()
    with ProcessPoolExecutor(jobs, context, *start) as pool:
        futures = [pool.submit(*call) for call in calls]
        for call, future in zip(calls, futures, strict=True):
            print(*call[1:], "->", future.result()[-1], flush=True)
        return [future.result() for future in futures]


def first(points: list[Point], holds: Callable[[Point], bool]) -> Point | None:
    return next(filter(holds, points), None)


def steps_cell(points: Iterable[Point | None]) -> str:
    """The median and each seed's steps, in thousands. A dash is a seed that did not get there."""
    steps = [point.step / 1000 if point else math.inf for point in points]
    median, *each = (
        f"{x:.3g}" if x < math.inf else "-" for x in [statistics.median(steps), *steps]
    )
    return f"**{median}** ({', '.join(each)})"


def machine() -> str:
    name = platform.processor() or platform.machine()
    with contextlib.suppress(OSError, IndexError):
        name = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text("utf-8"))[0]
    return f"{name}, {psutil.cpu_count()} cores, {platform.system()}, torch {torch.__version__}"


def publish(
    name: str, header: Sequence[str], rows: Iterable[Sequence[object]], note: str = ""
) -> None:
    """Put a table that was just measured into docs/benchmarks.md."""
    below = f"{note} Measured on: {machine()}.".lstrip()
    replace_section(DOCS / "benchmarks.md", name, f"{table(header, rows)}\n\n{below}")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def replace_section(page: Path, name: str, text: str) -> None:
    """Replace what stands between the markers `name`."""
    print(text)
    start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, _, rest = page.read_text(encoding="utf-8").partition(start)
    write_text(page, f"{before}{start}\n{text}\n{rest[rest.index(end) :]}")
