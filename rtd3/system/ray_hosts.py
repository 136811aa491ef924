"""Hosts that are actors on a Ray cluster."""

import contextlib
import logging
import os
import signal
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from importlib.machinery import PathFinder
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rtd3.errors import Rtd3Error
from rtd3.system import keeper
from rtd3.system.hosts import Host, Served, WorkerDied

_SECONDS_SHUNNED = 300
_NOT_SHIPPED = [
    *(".git", ".venv", "venv", "__pycache__", "/outputs", "events.out.*"),
    "**/checkpoints/last.pt",  # with a run's replay
]


class _Kept(Served):
    def __init__(self) -> None:
        keeper.keep()

    def node(self) -> str:
        return str(ray.get_runtime_context().get_node_id())


class RayHosts:
    """Makes hosts. So many of the first reserve a CPU each.

    A later one would wait for ever if it asked for a CPU that is taken, or gone with its node.
    """

    def __init__(self, reserving: int) -> None:
        self._kind: Any = ray.remote(_Kept)
        self._reserving, self._made = reserving, 0
        self._suspects: dict[str, float] = {}  # when each node last lost an actor

    def __call__(self) -> Host:
        self._made += 1
        cpus = int(self._made <= self._reserving)
        options = {"num_cpus": cpus, "scheduling_strategy": "SPREAD" if cpus else self._place()}
        return _RayHost(self._kind.options(**options).remote(), self._suspects)

    def _place(self) -> Any:
        """Ray can take minutes to learn that a node is dead, and meanwhile puts actors there."""
        suspects = {
            x for x, at in self._suspects.items() if time.monotonic() - at < _SECONDS_SHUNNED
        }
        nodes = [x["NodeID"] for x in ray.nodes() if x["Alive"] and x["Resources"].get("CPU")]
        nodes = sorted({*nodes} - suspects or nodes)
        if not nodes:
            return "SPREAD"
        # It places an actor that reserves nothing at random, unless its node is a must.
        return NodeAffinitySchedulingStrategy(nodes[self._made % len(nodes)], soft=False)


class _RayHost(Host):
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
def cluster(names: Iterable[str], cpus: int) -> Iterator[dict[str, float]]:
    """Join the running cluster, or start a local one with so many CPUs. Yields what is free on it.

    `names` are those of the user's code, each as `module:attribute`.
    """
    with contextlib.ExitStack() as stack:
        if not ray.is_initialized():  # Otherwise the user's program has set it up, and ends it.
            stack.callback(ray.shutdown)
            if threading.current_thread() is threading.main_thread():  # Ray takes this over.
                stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
            _connect(names, cpus)
        yield ray.available_resources()


def _connect(names: Iterable[str], cpus: int) -> None:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # A simulator's data and binaries are just what .gitignore names.
    os.environ.setdefault("RAY_RUNTIME_ENV_IGNORE_GITIGNORE", "1")
    address = os.environ.get("RAY_ADDRESS")
    shipped: dict[str, Any] = {"working_dir": ".", "excludes": _NOT_SHIPPED}
    if modules := _modules_on_path(names):  # An empty list fails on the nodes.
        shipped["py_modules"] = modules
    try:
        ray.init(address or "auto", runtime_env=shipped, logging_level=logging.ERROR)
    except ConnectionError as error:
        if address:
            raise Rtd3Error(f"Cannot reach RAY_ADDRESS={address}: {error}") from None
        ray.shutdown()
        ray.init("local", num_cpus=cpus, include_dashboard=False, logging_level=logging.ERROR)


def _modules_on_path(names: Iterable[str]) -> list[str]:
    """The user's modules and packages that come from PYTHONPATH."""
    modules = {name.partition(":")[0].partition(".")[0] for name in names} - {"rtd3"}
    folders = [x for x in os.environ.get("PYTHONPATH", "").split(os.pathsep) if x]
    specs = [PathFinder.find_spec(name, folders) for name in sorted(modules)]
    return [
        next(iter(spec.submodule_search_locations or [str(spec.origin)])) for spec in specs if spec
    ]
