"""Numbered workers. One that dies, raises or hangs is reported, and its next call replaces it."""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rtd3.errors import Rtd3Error, WorkersFailed
from rtd3.workers.worker import SECONDS_PER_TURN, InlineWorker, Worker, WorkerDied

_SECONDS_TO_START = 600
# For a simulator that is between two steps, and for one that may be hanging in a step.
_SECONDS_TO_CLOSE, _SECONDS_IF_BUSY = 30, 4 * SECONDS_PER_TURN
# Without a timeout, a worker hangs once it has been silent for the longer of these.
_SECONDS, _TIMES_THE_LONGEST = 30, 20
_FAILURES_IN_A_ROW = 3


class Answer(NamedTuple):
    worker: int
    method: str  # "make" if the worker could not start
    tag: Any  # what the caller gave with the call
    value: Any = None
    error: BaseException | None = None  # The worker is then gone, with its other calls.


class _Call(NamedTuple):
    future: Future[Any]
    method: str
    tag: Any
    limit: float | None  # seconds, if not those of a turn


@dataclass
class _Running:
    worker: Worker
    calls: deque[_Call] = field(default_factory=deque)
    silent: float = 0.0  # seconds


class WorkerPool:
    def __init__(
        self,
        size: int,
        new_worker: Callable[[], Worker],
        maker_for: Callable[[int], Callable[[], object]],
        timeout: float | None,
        name: str = "Worker {}",
    ) -> None:
        """`maker_for(number)` gives what makes that worker's object, each time that it starts."""
        self.size, self._new_worker, self._maker_for = size, new_worker, maker_for
        self._timeout, self._name = timeout, name
        self._running: dict[int, _Running] = {}
        self._failures = [0] * size  # in a row
        self._longest, self._looked = 0.0, time.monotonic()
        self._warnings: list[str] = []
        self._error: BaseException | None = None

    def is_started(self, number: int) -> bool:
        return number in self._running

    def busy(self, number: int) -> int:
        """How many of its calls are unanswered."""
        calls = self._running[number].calls if self.is_started(number) else ()
        return sum(call.method != "make" for call in calls)

    def start(self, number: int) -> None:
        if not self.is_started(number):
            self._running[number] = _Running(self._new_worker())
            limit = max(_SECONDS_TO_START, self._timeout or 0)
            self.call(number, "make", self._maker_for(number), limit=limit)

    def call(
        self, number: int, method: str, *arguments: Any, tag: Any = None, limit: float | None = None
    ) -> None:
        self.start(number)
        own = self._running[number]
        own.calls.append(_Call(own.worker.call(method, *arguments), method, tag, limit))

    def answers(self, seconds: float) -> Iterator[Answer]:
        """Those that have come, after waiting so long at most for one."""
        if seconds:
            oldest = [x.calls[0].future for x in self._running.values() if x.calls]
            wait(oldest, seconds, FIRST_COMPLETED)
        # Time in which this process was suspended, or at other work, is not held against a worker.
        passed, self._looked = min(time.monotonic() - self._looked, 1), time.monotonic()
        for number, own in sorted(self._running.items()):
            own.silent += passed * bool(own.calls)
            while own.calls and (own.calls[0].future.done() or self._hangs(own)):
                call = own.calls.popleft()
                if error := self._error_of(call, own.silent):
                    self._fail(number, error)
                    yield Answer(number, call.method, call.tag, error=error)
                    break
                if call.limit is None:
                    self._longest = max(self._longest, own.silent, SECONDS_PER_TURN)
                own.silent = 0
                if call.method != "make":
                    yield Answer(number, call.method, call.tag, call.future.result())

    def _hangs(self, own: _Running) -> bool:
        if self._timeout:
            usual = self._timeout + SECONDS_PER_TURN
        elif self._longest:
            usual = max(_SECONDS, _TIMES_THE_LONGEST * self._longest)
        else:
            usual = _SECONDS_TO_START
        return own.silent > (own.calls[0].limit or usual)

    @staticmethod
    def _error_of(call: _Call, silent: float) -> BaseException | None:
        if call.future.done():
            return call.future.exception()
        return WorkerDied(
            f"it gave no answer for {silent:.0f} s. If a step or a reset may take that long, "
            "raise env.timeout."
        )

    def _fail(self, number: int, error: BaseException) -> None:
        worker, name = self._running.pop(number).worker, self._name.format(number)
        # A simulator that only raised may hold a licence, or a process elsewhere.
        _end([worker], 0 if isinstance(error, WorkerDied) else _SECONDS_TO_CLOSE)
        self._failures[number] += 1
        cause = "\n".join([str(error), *getattr(error, "__notes__", ())])
        if isinstance(worker, InlineWorker):  # The fault is this process's own.
            self._error = self._error or error
        elif isinstance(error, Rtd3Error):  # Another worker would meet it too.
            self._error = self._error or WorkersFailed(f"{name}: {cause}")
        elif self._failures[number] >= _FAILURES_IN_A_ROW:
            self._error = self._error or WorkersFailed(
                f"{name} failed {self._failures[number]} times in a row, so the run ends here, and "
                f"can be resumed. The last cause: {cause}"
            )
        else:
            self._warnings.append(f"{name} failed, and is replaced. The cause: {cause}")

    def reset_failures(self, number: int) -> None:
        self._failures[number] = 0

    def check(self) -> None:
        """Raise the first failure that replacing a worker does not cure."""
        if self._error:
            raise self._error

    def warnings(self) -> list[str]:
        warnings, self._warnings = self._warnings, []
        return warnings

    def close(self, *numbers: int) -> None:
        """Let the objects of these workers close, or of all, and end the workers."""
        ending = [self._running.pop(number) for number in numbers or list(self._running)]
        is_busy = any(not call.future.done() for x in ending for call in x.calls)
        _end([x.worker for x in ending], _SECONDS_IF_BUSY if is_busy else _SECONDS_TO_CLOSE)

    def kill(self) -> None:
        running, self._running = self._running, {}
        _end([x.worker for x in running.values()], 0)


def _end(workers: list[Worker], seconds_to_close: float) -> None:
    with contextlib.ExitStack() as stack:  # A second signal skips none of them.
        for worker in workers:
            stack.callback(worker.kill)
        if seconds_to_close:
            wait([worker.close() for worker in workers], seconds_to_close)
