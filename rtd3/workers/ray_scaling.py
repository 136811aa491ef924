"""Making a Ray cluster's autoscaler start the nodes that the workers need."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable

import ray

from rtd3.system.progress import say

_SECONDS_TO_GROW, _SECONDS_TO_RELEASE = 600, 5


def grow(cpus: int) -> None:
    """Ask for so many free CPUs, and wait for as long as nodes are starting.

    Placement groups do the asking, because they end with this process. `request_resources` would
    outlast a kill, and replace what other jobs have asked for.
    """
    if _free() >= cpus:
        return
    groups = [ray.util.placement_group([{"CPU": 1}]) for _ in range(cpus)]

    def granted() -> int:
        table = ray.util.placement_group_table()
        return sum(table[group.id.hex()]["state"] == "CREATED" for group in groups)

    # An autoscaler takes one round to see the demand, and another to report its nodes.
    seconds = 3 * float(os.environ.get("AUTOSCALER_UPDATE_INTERVAL_S", "5"))
    deadline = time.monotonic() + _SECONDS_TO_GROW
    try:
        while not _within(seconds, lambda: granted() == cpus):
            if time.monotonic() > deadline or not _nodes_are_starting():
                break
            say(f"Ray is starting nodes: {granted():,} of {cpus:,} CPUs are ready.")
        held = granted()
    finally:
        for group in reversed(groups):
            ray.util.remove_placement_group(group)
    _within(_SECONDS_TO_RELEASE, lambda: _free() >= held)


def _free() -> float:
    return float(ray.available_resources().get("CPU", 0))


def _within(seconds: float, condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.5)
    return met


def _nodes_are_starting() -> bool:
    """`ray status` is the only public report that both versions of the autoscaler give."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        address = ray.get_runtime_context().gcs_address
        command = sys.executable, "-m", "ray.scripts.scripts", "status", f"--address={address}"
        report = subprocess.run(command, capture_output=True, timeout=60, check=False).stdout
        return b"Pending:" in report and b"(no pending nodes)" not in report
    return False
