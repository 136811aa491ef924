"""An object that lives in another process, and answers calls one after another."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from types import ModuleType
from typing import Any

import cloudpickle

from rtd3.errors import Rtd3Error, describe
from rtd3.system import keeper

# A worker answers about this often, or after each slower step, so it shows progress and can stop.
SECONDS_PER_TURN = 0.5
SECONDS_TO_CLOSE = 30  # for a simulator that is not in the middle of a step


class WorkerDied(Exception):
    pass


class WorkerRaised(Exception):
    """Stands for an exception of the user's, which may not pickle. Its note is the traceback."""


class Served:
    """The far side. Its first request makes the object."""

    _object: Any = None

    def answer(self, request: bytes) -> bytes:
        try:
            (method, arguments), result = pickle.loads(request), None
            if method is None:
                self._object = arguments[0]()
            elif method == "close":
                self.close()
            else:
                result = getattr(self._object, method)(*arguments)
            return pickle.dumps((None, result))
        except Rtd3Error as error:
            return pickle.dumps((type(error), str(error)))
        except (Exception, SystemExit) as error:
            return pickle.dumps((WorkerRaised, (describe(error), traceback.format_exc())))

    def close(self) -> None:
        served, self._object = self._object, None
        if served is not None:
            served.close()


class Host:
    """The near side. A call's future fails with `Rtd3Error`, `WorkerRaised` or `WorkerDied`."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)

    def make(self, maker: Callable[[], object]) -> Future[None]:
        return self.call(None, maker)

    def call(self, method: str | None, *arguments: Any) -> Future[Any]:
        # cloudpickle takes along what no other process could import, such as a lambda.
        return self._thread.submit(_opened, self._send(cloudpickle.dumps((method, arguments))))

    def _send(self, request: bytes) -> Callable[[], bytes]:
        """Returns what waits for the answer."""
        raise NotImplementedError

    def kill(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)


def _opened(receive: Callable[[], bytes]) -> Any:
    kind, result = pickle.loads(receive())
    if kind is None:
        return result
    if kind is not WorkerRaised:
        raise kind.__new__(kind, result)  # Its own constructor may word a message.
    error = WorkerRaised(result[0])
    error.add_note(result[1].rstrip())
    raise error


def dismiss(hosts: Iterable[Host], seconds: float) -> None:
    """Give the objects so long to close, and then end their processes."""
    with contextlib.ExitStack() as stack:  # A second signal skips none of them.
        closing = []
        for host in hosts:
            stack.callback(host.kill)
            closing.append(host.call("close"))
        wait(closing, seconds)


class ProcessHost(Host):
    def __init__(self) -> None:
        super().__init__()
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, os.getpid()))
        with theirs, _without_main():
            self._process.start()

    def _send(self, request: bytes) -> Callable[[], bytes]:
        def exchange() -> bytes:
            try:
                self._pipe.send_bytes(request)
                return self._pipe.recv_bytes()
            except (EOFError, OSError):
                raise WorkerDied("its process ended: a crash, or too little memory?") from None

        return exchange

    def kill(self) -> None:
        super().kill()
        assert self._process.pid
        keeper.end_all(self._process.pid)
        self._process.join()


@contextlib.contextmanager
def _without_main() -> Iterator[None]:
    """A spawned process would run the user's script again, and with it the training."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _serve(pipe: Any, parent: int) -> None:
    for number in signal.SIGINT, signal.SIGTERM:  # The parent answers those, and saves first.
        signal.signal(number, lambda *_: None)
    keeper.keep(parent)
    with contextlib.closing(Served()) as served, contextlib.suppress(EOFError, OSError):
        while True:
            pipe.send_bytes(served.answer(pipe.recv_bytes()))
