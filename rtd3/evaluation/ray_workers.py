"""Evaluation workers on a Ray cluster."""

import contextlib
import logging
import os
from collections.abc import Iterator
from concurrent.futures import Future
from importlib.machinery import PathFinder
from typing import Any

import ray

from rtd3.envs.columns import Episode
from rtd3.errors import Rtd3Error
from rtd3.evaluation.workers import Runner, Task, WorkerDied, WorkerFactory

_NOT_SHIPPED = [
    *(".git", ".venv", "venv", "__pycache__", "/outputs", "events.out.*"),
    "**/checkpoints/last.pt",  # with a run's replay
]


class RayWorker:
    def __init__(self, task: Task) -> None:
        remote: Any = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(Runner)
        self._actor = remote.remote(task)

    def advance(self, index: int) -> Future[Episode]:
        future: Future[Episode] = self._actor.advance.remote(index).future()
        return future

    def explain(self, error: BaseException) -> BaseException:
        if isinstance(error, ray.exceptions.RayTaskError):
            return error.cause if isinstance(error.cause, Rtd3Error) else error
        return WorkerDied(" ".join(str(error).split())[:300])

    def close(self) -> None:
        with contextlib.suppress(ray.exceptions.RayError):
            ray.get(self._actor.close.remote(), timeout=5)
        ray.kill(self._actor)

    abandon = close


@contextlib.contextmanager
def cluster(task: Task) -> Iterator[tuple[WorkerFactory, int]]:
    """Join the running cluster, or start a local one. Yields how many workers fit on it."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # A simulator's data and binaries are just what .gitignore names.
    os.environ.setdefault("RAY_RUNTIME_ENV_IGNORE_GITIGNORE", "1")
    address = os.environ.get("RAY_ADDRESS")
    shipped = {"working_dir": ".", "excludes": _NOT_SHIPPED, "py_modules": _modules_on_path(task)}
    try:
        ray.init(address or "auto", runtime_env=shipped, logging_level=logging.ERROR)
    except ConnectionError as error:
        if address:
            raise Rtd3Error(f"Cannot reach RAY_ADDRESS={address}: {error}") from None
        ray.shutdown()
        workers = task.settings.eval.workers
        ray.init("local", num_cpus=workers, include_dashboard=False, logging_level=logging.ERROR)
    try:
        # An actor that finds no CPU would wait for ever, and its episode with it.
        yield RayWorker, max(int(ray.available_resources().get("CPU", 0)), 1)
    finally:
        ray.shutdown()


def _modules_on_path(task: Task) -> list[str]:
    """The user's modules and packages that come from PYTHONPATH."""

    env = task.settings.env
    wrappers = [entry["id"] if isinstance(entry, dict) else entry for entry in env.wrappers]
    names = {
        name.partition(":")[0].partition(".")[0]
        for name in (env.id, task.settings.model.core, *wrappers)
    }
    folders = [x for x in os.environ.get("PYTHONPATH", "").split(os.pathsep) if x]
    specs = [PathFinder.find_spec(name, folders) for name in sorted(names - {"rtd3"})]
    return [
        next(iter(spec.submodule_search_locations or [str(spec.origin)])) for spec in specs if spec
    ]
