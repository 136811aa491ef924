"""How much memory this process may still take."""

import contextlib
from pathlib import Path

import psutil

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def free_to_share() -> float:
    """In bytes, together with any processes that it starts."""
    used = psutil.Process().memory_info().rss
    return float(max(min([psutil.virtual_memory().available, *(x - used for x in _limits())]), 0))


def free() -> float:
    """In bytes, for itself: `ulimit -v` holds for each process on its own."""
    with contextlib.suppress(ImportError):  # Windows has no ulimit.
        import resource

        if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            return float(min(free_to_share(), max(limit - psutil.Process().memory_info().vms, 0)))
    return free_to_share()


def _limits() -> list[int]:
    """Those of a container or a Slurm job, which psutil does not see. Every ancestor's applies."""
    files = [_CGROUPS / "memory.max", _CGROUPS / "memory/memory.limit_in_bytes"]
    lines = _OWN_CGROUPS.read_text(encoding="utf-8").splitlines() if _OWN_CGROUPS.exists() else []
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if controllers == "" or "memory" in controllers.split(","):
            top, own = files[bool(controllers)], Path(group.lstrip("/"))
            files += [top.parent / folder / top.name for folder in (own, *own.parents)]
    limits = []
    for file in files:
        with contextlib.suppress(OSError, ValueError):  # It is not there, or says "max".
            limits.append(int(file.read_text(encoding="ascii")))
    return limits
