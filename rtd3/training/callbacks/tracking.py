"""Sending a run to a tracker, whose faults must neither end it nor hold it up.

The tracker's library runs in a process of its own. A thread could not be ended when it hangs, and
would draw from the global generators, which an environment may use.
"""

from __future__ import annotations

import atexit
import functools
import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from rtd3.errors import describe
from rtd3.runs.folder import RunFolder
from rtd3.settings import Settings
from rtd3.settings.keys import comparable
from rtd3.system.files import write_text
from rtd3.system.registry import Registry
from rtd3.training.callback import Callback
from rtd3.workers.pool import WorkerPool
from rtd3.workers.processes import ProcessWorker

if TYPE_CHECKING:
    from rtd3.training.run import Run

Points = list[tuple[int, dict[str, float]]]  # each with its step
_SECONDS_BETWEEN_SENDS = 5
SECONDS_TO_END = 60


class Tracker(Protocol):
    def open(
        self, project: str, folder: Path, earlier: str | None, settings: dict[str, Any]
    ) -> str:
        """Go on with the `earlier` tracked run if it exists, or else start one. Returns its id."""

    def log(self, points: Points) -> None: ...

    def upload(self, file: Path) -> None: ...

    def close(self, status: str) -> None: ...


TRACKERS = Registry[Callable[[], Tracker]]("rtd3.training.callbacks", "tracker.name")


class _Sender:
    """Lives in the tracker's process. What fails there is tried again with the next points."""

    def __init__(self, make: Callable[[], Tracker], folder: Path, settings: Settings) -> None:
        self._tracker, self._folder, self._settings = make(), folder, settings
        self._is_open = False
        self._unsent: Points = []

    def attempt(self, method: str, *arguments: Any) -> str | None:
        """Returns why it failed. To raise would end the worker, and lose the unsent points."""
        try:
            getattr(self, method)(*arguments)
        except (Exception, SystemExit) as error:
            return describe(error)
        return None

    def send(self, points: Points) -> None:
        self._unsent += points
        if not self._is_open:
            self._open()
        while batch := self._unsent[:100]:  # A failure then repeats few points.
            self._tracker.log(batch)
            del self._unsent[: len(batch)]

    def _open(self) -> None:
        note, own = self._folder / "tracker.json", self._settings.tracker
        try:
            ids = dict(json.loads(note.read_bytes()))
        except (FileNotFoundError, TypeError, ValueError):
            ids = {}
        key, settings = f"{own.name}/{own.project}", comparable(self._settings)
        ids[key] = self._tracker.open(own.project, self._folder, ids.get(key), settings)
        self._is_open = True
        write_text(note, json.dumps(ids) + "\n")

    def end(self, files: list[Path], status: str) -> None:
        if self._is_open:
            try:
                for file in filter(Path.exists, files):
                    self._tracker.upload(file)
            finally:
                self._tracker.close(status)

    def close(self) -> None:
        """Its process calls this if the training is killed."""
        self.end([], "interrupted")


class Tracking(Callback):
    _sender: Callable[[], _Sender]

    def __init__(self, name: str) -> None:
        self._name, self._make = name, TRACKERS[name]
        self._pool = WorkerPool(1, ProcessWorker, lambda _: self._sender, math.inf)
        self._points: Points = []
        self._sent_at, self._is_failing = time.monotonic(), False

    def on_start(self, run: Run) -> None:
        self._sender = functools.partial(_Sender, self._make, run.folder, run.settings)
        self._pool.start(0)
        atexit.register(self._pool.kill)  # Python would wait for it, were `on_end` never to come.
        self._send()

    def on_log(self, run: Run, values: dict[str, float]) -> None:
        self._points.append((run.steps, values))
        self._report(run)
        if not self._pool.busy(0) and time.monotonic() - self._sent_at > _SECONDS_BETWEEN_SENDS:
            self._send()

    def on_checkpoint(self, run: Run, path: Path) -> None:
        """A resume after a kill logs nothing again from before its checkpoint."""
        self._report(run)
        if not self._pool.busy(0):
            self._send()

    def on_end(self, run: Run) -> None:
        try:
            folder, deadline = RunFolder(run.folder), time.monotonic() + SECONDS_TO_END
            self._send()
            self._attempt("end", [folder.config, folder.best], run.status)
            while self._pool.busy(0) and time.monotonic() < deadline:
                self._report(run, seconds=0.1)
            if self._pool.busy(0):
                run.warn(
                    f"tracker={self._name} did not finish within {SECONDS_TO_END} s, so it may "
                    f"lack some of this run. All of it is in {run.folder}."
                )
        finally:
            atexit.unregister(self._pool.kill)
            self._pool.kill()

    def _send(self) -> None:
        self._attempt("send", self._points)
        self._points, self._sent_at = [], time.monotonic()

    def _attempt(self, method: str, *arguments: Any) -> None:
        if self._pool.is_started(0):  # One that died is not replaced.
            self._pool.call(0, "attempt", method, *arguments)

    def _report(self, run: Run, seconds: float = 0) -> None:
        """Warn of the first failure of each series."""
        for answer in self._pool.answers(seconds):
            failure = answer.error or answer.value
            if failure and not self._is_failing:
                cause = " ".join(str(failure).split())[:300]
                run.warn(f"tracker={self._name} failed, and training goes on. {cause}")
            self._is_failing = bool(failure)
