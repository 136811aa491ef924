"""Ending a worker with all that it has started, once it or its parent has gone.

This runs as a small process of its own: a thread would stand still while a simulator holds
Python's lock, and would die with a worker that crashes.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time

import psutil

_SECONDS_PER_LOOK, _SECONDS_TO_CLOSE = 0.5, 1


def is_alive(process: int) -> bool:
    try:
        return bool(psutil.Process(process).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def start(*parents: int) -> None:
    """Give this process a watchdog, and a process group by which its orphans are found."""
    if sys.platform != "win32":
        with contextlib.suppress(PermissionError):  # It leads one already.
            os.setsid()
    watched = map(str, (os.getpid(), *parents))
    subprocess.Popen([sys.executable, "-P", __file__, *watched], stdin=subprocess.DEVNULL)


def end_all(worker: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(worker)
        for other in (*process.children(recursive=True), process):
            with contextlib.suppress(psutil.NoSuchProcess):
                if other.pid != os.getpid():
                    other.kill()
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(worker, signal.SIGKILL)


def _watch(worker: int, *parents: int) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A scheduler sends it to every process.
    while all(map(is_alive, (worker, *parents))):
        time.sleep(_SECONDS_PER_LOOK)
    time.sleep(_SECONDS_TO_CLOSE * is_alive(worker))
    end_all(worker)


if __name__ == "__main__":
    _watch(*map(int, sys.argv[1:]))
