"""What is global to the process: its signals, its output and its working directory."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, Self, TextIO

from rtd3.errors import Interrupted

# One key press can arrive twice, and so can a signal to a process and its group.
SECONDS_APART = 1
_SECONDS_TO_UNWIND = 3


def stop_signals() -> list[int]:
    hangup = getattr(signal, "SIGHUP", None)
    wanted = hangup and signal.getsignal(hangup) != signal.SIG_IGN  # nohup asks to outlive it.
    return [signal.SIGINT, signal.SIGTERM, *([hangup] if hangup and wanted else [])]


class StopRequest:
    """Turns a signal into a request that the caller answers when it can save.

    A second signal gets out of a simulator that hangs.
    """

    def __init__(self, at_once: bool = False) -> None:
        """`at_once` is for work that has nothing to save: the first signal interrupts it."""
        self.signal: int | None = None
        self._at_once, self._since = at_once, 0.0
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in stop_signals():
                previous = signal.signal(number, self._handle)
                self._undo.callback(signal.signal, number, previous or signal.SIG_DFL)
            ours, theirs = socket.socketpair()
            self._undo.enter_context(theirs).setblocking(False)
            self._undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(theirs.fileno()))
            done = threading.Event()
            self._undo.callback(done.set)
            threading.Thread(target=_end_if_stuck, args=(ours, done), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def _handle(self, number: int, _: object) -> None:
        if self.signal is None:
            self.signal, self._since = number, time.monotonic()
            if self._at_once:
                raise Interrupted(number)
        elif time.monotonic() - self._since > SECONDS_APART:
            raise Abandoned(number)

    def check(self) -> None:
        if self.signal is not None:
            raise Interrupted(self.signal)


@contextmanager
def ctrl_c_deferred() -> Iterator[None]:
    """The first takes effect after the block, which so stays whole. A second does at once."""
    previous, came = signal.getsignal(signal.SIGINT), list[int]()
    if not (callable(previous) and threading.current_thread() is threading.main_thread()):
        yield
        return

    def note(number: int, _: object) -> None:
        came.append(number)
        signal.signal(number, previous)

    signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if came:
            signal.raise_signal(signal.SIGINT)


class Abandoned(Interrupted):
    """A second signal. It can come in the middle of a step, so nothing may be saved."""


def _end_if_stuck(signals: socket.socket, done: threading.Event) -> None:
    """Python runs no handler while native code hangs, but it still writes to this socket.

    Ctrl-C alone never ends the process here: that may be a notebook's.
    """
    first = None
    with signals:
        while received := signals.recv(1):
            if (number := received[0]) not in stop_signals():
                continue
            first = first or time.monotonic()
            insists = number != signal.SIGINT and time.monotonic() - first > SECONDS_APART
            if insists and not done.wait(_SECONDS_TO_UNWIND):
                os._exit(128 + number)


class _Lenient:
    """A stream that goes on into nothing once its reader has gone."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except OSError:
            self._discard()
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError:
            self._discard()

    def _discard(self) -> None:
        with suppress(OSError), Path(os.devnull).open("wb") as nothing:
            os.dup2(nothing.fileno(), self._stream.fileno())


@contextmanager
def command() -> Iterator[None]:
    """Around each command: a closed pipe does not end it, and a simulator's chdir hides no module
    of the user's from it and ends with it."""
    here = Path.cwd()
    if str(here) not in sys.path:
        sys.path.insert(0, str(here))
    out: Any = _Lenient(sys.stdout)
    errors: Any = _Lenient(sys.stderr)
    with chdir(here), redirect_stdout(out), redirect_stderr(errors):
        try:
            yield
        finally:
            out.flush()
