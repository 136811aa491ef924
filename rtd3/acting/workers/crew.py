"""Workers under watch: one that dies, raises or hangs is reported, and its seat is filled anew."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rtd3.errors import Rtd3Error, WorkersFailed
from rtd3.system.hosts import SECONDS_PER_TURN, SECONDS_TO_CLOSE, Host, WorkerDied, dismiss

_SECONDS_TO_START = 600
# Without `env.timeout`, a worker hangs once it has been silent for the longer of these.
_SECONDS, _TIMES_THE_LONGEST = 30, 20
_FAILURES_IN_A_ROW = 3


class Answer(NamedTuple):
    seat: int
    tag: Any  # what the asker said of the question
    value: Any  # None if the worker was lost, and with it all that it had been asked


class _Question(NamedTuple):
    future: Future[Any]
    tag: Any
    limit: float | None  # seconds, if not those of a turn


@dataclass
class _Seat:
    host: Host | None = None
    asked: deque[_Question] = field(default_factory=deque)
    silent: float = 0.0  # seconds
    in_a_row: int = 0  # failures


class Crew:
    def __init__(
        self,
        names: list[str],
        new_host: Callable[[], Host],
        recruit: Callable[[int], Callable[[], object]],
        timeout: float | None,
    ) -> None:
        """`recruit` gives what makes a seat's object. A worker starts when it is first needed."""
        self._names, self._new_host, self._recruit = names, new_host, recruit
        self._seats, self._timeout = [_Seat() for _ in names], timeout
        self._longest, self._looked = 0.0, time.monotonic()
        self._news: list[str] = []
        self._error: WorkersFailed | None = None

    def is_filled(self, seat: int) -> bool:
        return self._seats[seat].host is not None

    def busy(self, seat: int) -> int:
        """The number of its open questions."""
        return sum(question.tag is not None for question in self._seats[seat].asked)

    def fill(self, seat: int) -> Host:
        own = self._seats[seat]
        if own.host is None:
            own.host, limit = self._new_host(), max(_SECONDS_TO_START, self._timeout or 0)
            own.asked.append(_Question(own.host.make(self._recruit(seat)), None, limit))
        return own.host

    def ask(
        self, seat: int, tag: Any, method: str, *arguments: Any, limit: float | None = None
    ) -> None:
        future = self.fill(seat).call(method, *arguments)
        self._seats[seat].asked.append(_Question(future, tag, limit))

    def has_worked(self, seat: int) -> None:
        """Its next failure will not count as a repeated one."""
        self._seats[seat].in_a_row = 0

    def answers(self, seconds: float) -> Iterator[Answer]:
        """Those that have come, after waiting so long at most for one."""
        if seconds:
            wait([x.asked[0].future for x in self._seats if x.asked], seconds, FIRST_COMPLETED)
        # Time in which this process was suspended, or at other work, is not held against a worker.
        passed, self._looked = min(time.monotonic() - self._looked, 1), time.monotonic()
        for number, seat in enumerate(self._seats):
            seat.silent += passed * bool(seat.asked)
            failure = None
            while seat.asked and seat.asked[0].future.done() and not failure:
                future, tag, limit = seat.asked.popleft()
                if limit is None:
                    self._longest = max(self._longest, seat.silent, SECONDS_PER_TURN)
                seat.silent = 0
                if not (failure := future.exception()) and tag is not None:
                    yield Answer(number, tag, future.result())
            if not failure and seat.asked and seat.silent > self._limit(seat.asked[0]):
                failure = WorkerDied(
                    f"it gave no answer for {seat.silent:.0f} s. If a step or a reset may take "
                    "that long, raise env.timeout."
                )
            if failure:
                self._lose(number, failure)
                yield Answer(number, None, None)

    def _limit(self, question: _Question) -> float:
        if self._timeout:
            return question.limit or self._timeout + SECONDS_PER_TURN
        usual = max(_SECONDS, _TIMES_THE_LONGEST * self._longest)
        return question.limit or (usual if self._longest else _SECONDS_TO_START)

    def _lose(self, number: int, failure: BaseException) -> None:
        seat, name = self._seats[number], self._names[number]
        assert seat.host is not None
        # A simulator that only raised may hold a licence, or a process elsewhere.
        dismiss([seat.host], 0 if isinstance(failure, WorkerDied) else SECONDS_TO_CLOSE)
        self._seats[number] = seat = _Seat(in_a_row=seat.in_a_row + 1)
        cause = "\n".join([str(failure), *getattr(failure, "__notes__", ())])
        if isinstance(failure, Rtd3Error):  # Another worker would meet it too.
            self._error = self._error or WorkersFailed(f"{name}: {cause}")
        elif seat.in_a_row >= _FAILURES_IN_A_ROW:
            self._error = self._error or WorkersFailed(
                f"{name} failed {seat.in_a_row} times in a row, so the run ends here, and can be "
                f"resumed. The last cause: {cause}"
            )
        else:
            self._news.append(f"{name} failed, and is replaced. The cause: {cause}")

    def check(self) -> None:
        if self._error:
            raise self._error

    def news(self) -> list[str]:
        news, self._news = self._news, []
        return news

    def close(self) -> None:
        seats, self._seats = self._seats, [_Seat() for _ in self._seats]
        hanging = any(not question.future.done() for x in seats for question in x.asked)
        dismiss(
            [x.host for x in seats if x.host], 4 * SECONDS_PER_TURN if hanging else SECONDS_TO_CLOSE
        )
