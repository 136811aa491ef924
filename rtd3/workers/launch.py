"""Which kind of worker the settings choose, and how many there is room for."""

import contextlib
from collections.abc import Callable, Iterator

import psutil

from rtd3.envs.make import named_code
from rtd3.errors import Rtd3Error
from rtd3.settings import Settings
from rtd3.system import ram
from rtd3.system.imports import require
from rtd3.workers.processes import ProcessWorker
from rtd3.workers.worker import InlineWorker, Worker

_BYTES = 200e6  # of a worker with torch, and before its simulator


@contextlib.contextmanager
def for_training(settings: Settings, count: int) -> Iterator[Callable[[], Worker]]:
    if settings.env.backend == "process":
        _check_memory(settings, count, ram.free_to_share())
        yield ProcessWorker
        return
    require("env.backend=ray", "ray", "ray")
    from rtd3.workers.ray_workers import RayWorkers, cluster

    with cluster(_user_code(settings), count, local_cpus=psutil.cpu_count()) as free:
        _check_memory(settings, count, free.get("memory", 0))
        yield RayWorkers(reserving=count if free.get("CPU", 0) >= count else 0)


@contextlib.contextmanager
def for_eval(settings: Settings) -> Iterator[tuple[Callable[[], Worker], int]]:
    """With the number of workers, which a cluster's free CPUs may lower."""
    count = settings.eval.workers
    if settings.eval.backend != "ray":
        yield InlineWorker if count == 1 else ProcessWorker, count
        return
    require("eval.backend=ray", "ray", "ray")
    from rtd3.workers.ray_workers import RayWorkers, cluster

    with cluster(_user_code(settings), count) as free:
        count = min(max(int(free.get("CPU", 0)), 1), count)
        yield RayWorkers(reserving=count), count


def _user_code(settings: Settings) -> list[str]:
    return [*named_code(settings.env), settings.model.core, settings.data.controller or ""]


def _check_memory(settings: Settings, count: int, free: float) -> None:
    if count * _BYTES > free:
        raise Rtd3Error(
            f"env.num_envs={settings.env.num_envs} with env.backend={settings.env.backend} takes "
            f"{count:,} workers, evaluation's included. They need {count * _BYTES / 1e9:,.1f} GB "
            f"of memory or more, and {free / 1e9:,.1f} GB is free. Lower env.num_envs."
        )
