"""The CSV file of `rtd3 eval`, and the note beside it that says whose episodes it holds."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

from rtd3.errors import Rtd3Error
from rtd3.evaluation.task import Task
from rtd3.runs.tables import INFO, read_rows
from rtd3.settings.keys import flatten
from rtd3.spaces.columns import Episode
from rtd3.system.files import append, read_text, write_text

COLUMNS = ("episode", "seed", "return", "length", "terminated", "truncated", "success")
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


def identity(task: Task) -> dict[str, Any]:
    """Everything that decides what episode i is."""
    env, evaluation = dataclasses.asdict(task.settings.env), dataclasses.asdict(task.settings.eval)
    env["kwargs"] |= evaluation["env_kwargs"]
    env["reset_options"] |= evaluation["reset_options"]
    named = "id", "kwargs", "reset_options", "wrappers", "max_episode_steps"
    values = {
        "policy": task.saved.fingerprint(),
        "env": {key: env[key] for key in named},
        "eval": {key: evaluation[key] for key in ("seed", "max_steps", "wipe_state")},
    }
    # Only where it is set, so that the notes of episodes without one still match.
    applied = {"env.applied_action": env["applied_action"]} if env["applied_action"] else {}
    data = task.settings.data
    corrected = {"data.controller": data.controller} if data.correction else {}
    return flatten(values) | applied | corrected


def default_name(task: Task) -> str:
    digest = hashlib.sha256(json.dumps(identity(task), sort_keys=True).encode())
    return f"episodes_{digest.hexdigest()[:10]}.csv"


class Results:
    def __init__(self, path: Path, task: Task, overwrite: bool) -> None:
        self.path, self._note = path, path.with_name(f"{path.name}.json")
        self._identity = json.loads(json.dumps(identity(task)))
        self._written = False
        self._names: dict[str, None] = {}  # of the file's info columns
        self._lines: list[str] = []  # its rows
        self.episodes = self._read() if path.exists() and not overwrite else {}

    def _read(self) -> dict[int, Episode]:
        text, remedy = read_text(self.path), "Choose another out=, or add overwrite=true."
        if not text.strip():
            return {}
        try:
            theirs = dict(json.loads(read_text(self._note))["identity"])
        except (Rtd3Error, ValueError, KeyError, TypeError):
            raise Rtd3Error(
                f"{self.path} exists, without the {self._note.name} that identifies it. {remedy}"
            ) from None
        ours = self._identity
        other = [
            key
            for key in {**ours, **theirs}
            if json.dumps(ours.get(key)) != json.dumps(theirs.get(key))
        ]
        if other:
            raise Rtd3Error(f"{self.path} holds episodes with another {', '.join(other)}. {remedy}")
        # A last line with no end may have been cut short, so its episode runs again.
        rows = read_rows(text[: text.rfind("\n") + 1] or text, self.path, COLUMNS)
        filled = {name for row in rows for name, cell in row.items() if cell}
        if any(name not in COLUMNS and not name.startswith(INFO) for name in filled):
            raise Rtd3Error(f"{self.path} has added columns, which would be lost. {remedy}")
        try:
            return {int(row["episode"]): _episode(row) for row in rows}
        except (ValueError, KeyError) as error:
            raise Rtd3Error(
                f"{self.path} has a row that cannot be read ({error}). {remedy}"
            ) from None

    def add(self, index: int, episode: Episode) -> None:
        """An old file is touched only once there is something to put in it."""
        if not self._written:
            self._written = True
            self.tidy()
            write_text(
                self._note, json.dumps({"format_version": 1, "identity": self._identity}, indent=2)
            )
        if not self._names.keys() >= (info := episode.info or {}).keys():
            self._names |= dict.fromkeys(info)  # At the end, so the rows so far stay right.
            self._write()
        self._lines.append(self._line(index, episode))
        append(self.path, self._lines[-1].encode(), durable=True)
        self.episodes[index] = episode

    def tidy(self) -> None:
        """Rewrite the file with its episodes and its info columns in order."""
        if self._written:
            names = {name for episode in self.episodes.values() for name in episode.info or {}}
            self._names = dict.fromkeys(sorted(names))
            self._lines = [self._line(*pair) for pair in sorted(self.episodes.items())]
            self._write()

    def _write(self) -> None:
        quoted = ('"' + name.replace('"', '""') + '"' for name in self._names)
        write_text(self.path, ",".join([*COLUMNS, *quoted]) + "\n" + "".join(self._lines))

    def _line(self, index: int, episode: Episode) -> str:
        cells = (*(index, *episode)[: len(COLUMNS)], *map((episode.info or {}).get, self._names))
        return ",".join("" if value is None else str(value) for value in cells) + "\n"


def _episode(row: dict[str, str]) -> Episode:
    terminated, truncated = (_BOOLEANS[row[name].lower()] for name in ("terminated", "truncated"))
    success = _BOOLEANS[row["success"].lower()] if row["success"] else None
    info = {name: float(cell) for name, cell in row.items() if name.startswith(INFO) and cell}
    totals = int(row["seed"]), float(row["return"]), int(row["length"])
    return Episode(*totals, terminated, truncated, success, info)
