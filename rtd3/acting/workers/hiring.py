"""Where the workers of a run come from."""

import contextlib
from collections.abc import Callable, Iterator

import psutil

from rtd3.acting.workers import evaluators
from rtd3.envs.make import named_code
from rtd3.errors import Rtd3Error
from rtd3.settings import Settings
from rtd3.system import ram
from rtd3.system.hosts import Host, ProcessHost
from rtd3.system.imports import require

_BYTES = 200e6  # of a worker with torch, and before its simulator


@contextlib.contextmanager
def hosts_for(settings: Settings) -> Iterator[Callable[[], Host]]:
    count = settings.env.num_envs + evaluators.count_for(settings)
    if settings.env.backend == "process":
        _check_memory(settings, count, ram.free_to_share())
        yield ProcessHost
        return
    require("env.backend=ray", "ray", "ray")
    from rtd3.system.ray_hosts import RayHosts, cluster

    code = [*named_code(settings.env), settings.model.core, settings.data.controller or ""]
    with cluster(code, psutil.cpu_count() or 1) as free:
        _check_memory(settings, count, free.get("memory", 0))
        yield RayHosts(reserving=count if free.get("CPU", 0) >= count else 0)


def _check_memory(settings: Settings, count: int, free: float) -> None:
    if count * _BYTES > free:
        raise Rtd3Error(
            f"env.num_envs={settings.env.num_envs} with env.backend={settings.env.backend} takes "
            f"{count:,} workers, evaluation's included. They need {count * _BYTES / 1e9:,.1f} GB "
            f"of memory or more, and {free / 1e9:,.1f} GB is free. Lower env.num_envs."
        )
