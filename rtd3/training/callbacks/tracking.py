"""Sending a run to a tracker, whose faults must not end it."""

import contextlib
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol

from rtd3.callback import Callback
from rtd3.envs.generators import preserved_generators
from rtd3.errors import describe
from rtd3.runs.folder import RunFolder
from rtd3.settings.keys import comparable
from rtd3.system.files import write_text
from rtd3.system.registry import Registry
from rtd3.training.run import Run

Points = list[tuple[int, dict[str, float]]]  # each with its step
_SECONDS_BETWEEN_SENDS = 5
_MOST_FAILURES = 3  # in a row; each may have taken a timeout


class Tracker(Protocol):
    def open(
        self, project: str, folder: Path, earlier: str | None, settings: dict[str, Any]
    ) -> str:
        """Start a tracked run, or go on with the `earlier` one. Returns its id."""

    def log(self, points: Points) -> None: ...

    def upload(self, file: Path) -> None: ...

    def close(self, status: str) -> None: ...


TRACKERS = Registry[Callable[[], Tracker]]("rtd3.training.callbacks", "tracker.name")


class Tracking(Callback):
    def __init__(self, name: str) -> None:
        self._name, self._make = name, TRACKERS[name]
        self._tracker: Tracker | None = None
        self._points: Points = []
        self._sent_at, self._failures = time.monotonic(), 0

    @contextlib.contextmanager
    def _guarded(self, run: Run) -> Iterator[None]:
        """The libraries also draw from the global generators, which an environment may use."""
        try:
            with preserved_generators():
                yield
            self._failures = 0
        except (Exception, SystemExit) as error:
            self._failures += 1
            cause = " ".join(describe(error).split())[:300]
            run.warn(f"tracker={self._name} failed, and training goes on. {cause}")

    def on_start(self, run: Run) -> None:
        note, project = run.folder / "tracker.json", run.settings.tracker.project
        with self._guarded(run):
            ids = json.loads(note.read_bytes()) if note.exists() else {}
            tracker, key = self._make(), f"{self._name}/{project}"
            ids[key] = tracker.open(project, run.folder, ids.get(key), comparable(run.settings))
            self._tracker = tracker
            write_text(note, json.dumps(ids) + "\n")
        if not self._tracker:
            self._failures = _MOST_FAILURES

    def on_log(self, run: Run, values: dict[str, float]) -> None:
        if self._failures < _MOST_FAILURES:
            self._points.append((run.steps, values))
            if time.monotonic() - self._sent_at > _SECONDS_BETWEEN_SENDS:
                self._send(run)

    def on_checkpoint(self, run: Run, path: Path) -> None:
        """A resume after a kill logs nothing again from before its checkpoint."""
        self._send(run)

    def _send(self, run: Run) -> None:
        if self._tracker and self._points and self._failures < _MOST_FAILURES:
            with self._guarded(run):
                self._tracker.log(self._points)
                self._points = []
            self._sent_at = time.monotonic()

    def on_end(self, run: Run) -> None:
        self._send(run)
        if self._tracker:
            folder = RunFolder(run.folder)
            with self._guarded(run):
                for file in filter(Path.exists, (folder.config, folder.best)):
                    self._tracker.upload(file)
            with self._guarded(run):
                self._tracker.close(run.status)
