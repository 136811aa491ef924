"""Workers that are processes on this machine."""

import contextlib
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from types import ModuleType
from typing import Any

from rtd3.errors import Interrupted
from rtd3.workers import watchdog
from rtd3.workers.worker import SECONDS_PER_TURN, Server, Worker, WorkerDied


class ProcessWorker(Worker):
    """It leaves signals to this process, and a watchdog ends it if this process is killed."""

    _has_watchdog = True

    def __init__(self) -> None:
        super().__init__()
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        parent = os.getpid() if self._has_watchdog else None
        self._process = context.Process(target=_serve, args=(theirs, parent))
        with theirs, _as_plain_parent():
            self._process.start()

    def _send(self, request: bytes) -> Callable[[], bytes]:
        def exchange() -> bytes:
            with contextlib.suppress(EOFError, OSError):
                self._pipe.send_bytes(request)
                # What it has forked can hold the pipe open after its death.
                while self._process.is_alive() or self._pipe.poll():
                    if self._pipe.poll(SECONDS_PER_TURN):
                        return self._pipe.recv_bytes()
            self._process.join()
            code = self._process.exitcode
            died = WorkerDied(f"its process ended with code {code}: a crash, or too little memory?")
            died.exit_code = code
            raise died

        return exchange

    def kill(self) -> None:
        super().kill()
        assert self._process.pid
        watchdog.end_all(self._process.pid)
        self._process.join()


class JobWorker(ProcessWorker):
    """For a whole training, which answers signals itself, and must outlive a kill to save."""

    _has_watchdog = False

    def close(self) -> Future[None]:
        """It exits as any program does, so the user's open files and exit handlers are finished."""
        self._thread.submit(self._pipe.close)
        return self._thread.submit(self._process.join)


@contextlib.contextmanager
def _as_plain_parent() -> Iterator[None]:
    """Hide from `multiprocessing` what would spoil a spawned process.

    It would run the user's script again, and with it the training. And where the training is a
    job of a pool, it would be refused as a daemon's child, or not know joblib's start method.
    """
    own, method = multiprocessing.current_process(), multiprocessing.get_start_method(True)
    main, daemon = sys.modules["__main__"], own.daemon
    sys.modules["__main__"], own.daemon = ModuleType("__main__"), False
    multiprocessing.set_start_method("spawn", force=True)
    try:
        yield
    finally:
        sys.modules["__main__"], own.daemon = main, daemon
        multiprocessing.set_start_method(method, force=True)


def _serve(pipe: Any, parent: int | None) -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # What it starts must not read the terminal.
    if parent:
        for number in signal.SIGINT, signal.SIGTERM:  # The parent answers those, and saves first.
            signal.signal(number, lambda *_: None)
        watchdog.start(parent)
    try:
        with contextlib.closing(Server()) as server, contextlib.suppress(EOFError, OSError):
            while True:
                pipe.send_bytes(server.answer(pipe.recv_bytes()))
    except KeyboardInterrupt:
        sys.exit(Interrupted().exit_code)
