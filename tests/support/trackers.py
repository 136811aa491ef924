"""A stand-in for a tracker. It runs in a process of its own, so it is steered through files."""

import json
import time
from pathlib import Path

from rtd3.training.callbacks.tracking import TRACKERS

CALLS = Path("tracker_calls.jsonl")


class Noting:
    """Notes its calls in a file. A method fails or hangs while a file says so."""

    def _note(self, method, *arguments):
        if Path(f"{method}_hangs").exists():
            time.sleep(600)
        failed = Path(f"{method}_fails").exists()
        with CALLS.open("a") as file:
            file.write(json.dumps([method, failed, arguments]) + "\n")
        if failed:
            raise ConnectionError("the server is away")

    def open(self, project, folder, earlier, settings):
        self._note("open", earlier)
        return "id"

    def log(self, points):
        self._note("log", points)

    def upload(self, file):
        self._note("upload", file.name)

    def close(self, status):
        self._note("close", status)


def in_place_of_mlflow(monkeypatch):
    monkeypatch.setattr("rtd3.training.callbacks.choosing.require", lambda *_: None)
    assert TRACKERS["mlflow"] is not Noting  # The look-up registers it, so it is put back.
    monkeypatch.setitem(TRACKERS._parts, "mlflow", Noting)


def calls(method, failed=False):
    """The arguments of each."""
    lines = CALLS.read_text().split("\n")[:-1] if CALLS.exists() else []
    return [x[2] for x in map(json.loads, lines) if x[:2] == [method, failed]]


def steps_with(name):
    return [step for (points,) in calls("log") for step, values in points if name in values]
