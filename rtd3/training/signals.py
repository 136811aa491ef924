"""Turning Ctrl-C and SIGTERM into a request that the loop answers between two steps."""

import signal
import threading
import time
from typing import Any, Self

from rtd3.errors import Interrupted


class StopRequest:
    def __init__(self) -> None:
        self.signal: int | None = None
        self._since = 0.0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._previous[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _handle(self, number: int, _: object) -> None:
        if self.signal is None:
            self.signal, self._since = number, time.monotonic()
        # A later Ctrl-C gets out of a simulator that hangs. One key press can arrive twice.
        elif number == signal.SIGINT and time.monotonic() - self._since > 1:
            raise KeyboardInterrupt

    def check(self) -> None:
        if self.signal is not None:
            raise Interrupted(self.signal)
