"""Workers that are actors on a Ray cluster."""

import contextlib
import logging
import os
import signal
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rtd3.errors import Rtd3Error
from rtd3.workers import ray_files, ray_scaling, watchdog
from rtd3.workers.worker import Server, Worker, WorkerDied

_SECONDS_AVOIDED = 300  # for a node that has lost an actor


class _Actor(Server):
    def __init__(self) -> None:
        watchdog.start()
        ray_files.enter_shared_folder()

    def node(self) -> str:
        return str(ray.get_runtime_context().get_node_id())


class RayWorkers:
    """Makes workers. So many of the first reserve a CPU each.

    A later one would wait for ever if it asked for a CPU that is taken, or gone with its node.
    """

    def __init__(self, reserving: int) -> None:
        self._kind: Any = ray.remote(_Actor)
        self._reserving, self._made = reserving, 0
        self._suspects: dict[str, float] = {}  # when each node last lost an actor

    def __call__(self) -> Worker:
        self._made += 1
        cpus = int(self._made <= self._reserving)
        options = {"num_cpus": cpus, "scheduling_strategy": "SPREAD" if cpus else self._place()}
        return _RayWorker(self._kind.options(**options).remote(), self._suspects)

    def _place(self) -> Any:
        """Ray can take minutes to learn that a node is dead, and meanwhile puts actors there."""
        suspects = {
            x for x, at in self._suspects.items() if time.monotonic() - at < _SECONDS_AVOIDED
        }
        nodes = [x["NodeID"] for x in ray.nodes() if x["Alive"] and x["Resources"].get("CPU")]
        nodes = sorted({*nodes} - suspects or nodes)
        if not nodes:
            return "SPREAD"
        # It places an actor that reserves nothing at random, unless its node is a must.
        return NodeAffinitySchedulingStrategy(nodes[self._made % len(nodes)], soft=False)


class _RayWorker(Worker):
    def __init__(self, actor: Any, suspects: dict[str, float]) -> None:
        super().__init__()
        self._actor, self._suspects, self._node = actor, suspects, actor.node.remote().future()
        self._open = weakref.WeakSet[Future[bytes]]()

    def _send(self, request: bytes) -> Callable[[], bytes]:
        answer = self._actor.answer.remote(request).future()
        self._open.add(answer)

        def receive() -> bytes:
            try:
                return bytes(answer.result())
            except ray.exceptions.RayError as error:
                first, *others = str(error).strip().splitlines()  # A traceback ends in its cause.
                raise WorkerDied(" ".join([first, *others[-1:]])) from None

        return receive

    def kill(self) -> None:
        super().kill()
        if self._node.done() and not self._node.exception():
            self._suspects[self._node.result()] = time.monotonic()
        ray.kill(self._actor)
        for answer in list(self._open):  # Once Ray is shut down, none would ever come.
            answer.cancel()


@contextlib.contextmanager
def cluster(
    names: Iterable[str], cpus: int, local_cpus: int | None = None
) -> Iterator[dict[str, float]]:
    """Grow the running cluster to so many free CPUs, or start a local one. Yields what is free.

    `names` are those of the user's code, each as `module:attribute`.
    """
    with contextlib.ExitStack() as stack:
        is_local = False
        if not ray.is_initialized():  # Otherwise the user's program has set it up, and ends it.
            stack.callback(ray.shutdown)
            if threading.current_thread() is threading.main_thread():  # Ray takes this over.
                stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
            is_local = _connect(names, local_cpus or cpus)
        if not is_local:
            ray_scaling.grow(cpus)
        yield ray.available_resources()


def _connect(names: Iterable[str], cpus: int) -> bool:
    """Returns whether it started a local Ray."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # A simulator's data and binaries are just what .gitignore names.
    os.environ.setdefault("RAY_RUNTIME_ENV_IGNORE_GITIGNORE", "1")
    address = os.environ.get("RAY_ADDRESS")
    if not (address or _finds_cluster()):
        ray.init("local", num_cpus=cpus, include_dashboard=False, logging_level=logging.ERROR)
        return True
    with tempfile.TemporaryDirectory() as scratch:
        shipped = ray_files.runtime_env(names, Path(scratch))
        try:
            ray.init(address or "auto", runtime_env=shipped, logging_level=logging.ERROR)
        except ConnectionError as error:
            raise Rtd3Error(f"Cannot reach RAY_ADDRESS={address or 'auto'}: {error}") from None
        except ray.exceptions.RuntimeEnvSetupError as error:
            raise Rtd3Error(
                "Ray cannot ship your code. If a package on PYTHONPATH holds large files, name "
                f"them in a file .rayignore in that package. {' '.join(str(error).split())}"
            ) from None
    return False


def _finds_cluster() -> bool:
    """Asked apart from joining it, so that nothing is packed for a local Ray."""
    try:
        ray.init("auto", logging_level=logging.ERROR)
    except ConnectionError:
        return False
    finally:
        ray.shutdown()
    return True
