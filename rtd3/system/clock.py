"""Time that does not grow with the load on the machine."""

import time
from pathlib import Path


def seconds_queued() -> float:
    """How long this thread has been ready to run while others had the cores. Only Linux tells."""
    try:
        return int(Path("/proc/thread-self/schedstat").read_bytes().split()[1]) / 1e9
    except OSError:
        return 0.0


def own_seconds() -> float:
    """A clock that stands still while this thread waits for a core."""
    return time.perf_counter() - seconds_queued()
