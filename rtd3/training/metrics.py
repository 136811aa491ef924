"""What goes to TensorBoard."""

import dataclasses
import io
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from rtd3.envs.values import numbers_in
from rtd3.files import append, replacing
from rtd3.settings import OPERATIONAL_KEYS, Settings, flatten, under


def _record(**fields: Any) -> bytes:
    record = io.BytesIO()
    RecordWriter(record).write(Event(wall_time=time.time(), **fields).SerializeToString())
    return record.getvalue()


def write_settings(folder: Path, settings: Settings) -> None:
    """For the HParams tab. TensorBoard keeps the first settings that it reads, in the order of the
    files' names, so these have a file of their own that comes first and is replaced."""
    hparams = {
        key: value if isinstance(value, int | float | str) else str(value)
        for key, value in flatten(dataclasses.asdict(settings)).items()
        if not under(key, *OPERATIONAL_KEYS)
    }
    with replacing(folder / "events.out.tfevents.0.settings") as file:
        file.write(_record(file_version="brain.Event:2") + _record(summary=hparams_pb(hparams)))


class Metrics:
    """Averages the numbers that it is given, and writes one point of each per `write`.

    It appends the events itself. `SummaryWriter` does that in a thread, where a full disk
    surfaces as a traceback and a kill loses the latest points.
    """

    def __init__(self, folder: Path, steps_done: int) -> None:
        self._path = folder / f"events.out.tfevents.{time.time():.6f}"
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._counts: defaultdict[str, int] = defaultdict(int)
        self._append(file_version="brain.Event:2")
        # TensorBoard then hides what a killed run logged after its last checkpoint.
        self._append(step=steps_done + 1, session_log=SessionLog(status=SessionLog.START))

    def _append(self, **fields: Any) -> None:
        append(self._path, _record(**fields))

    def add(self, tag: str, value: float) -> None:
        self._sums[tag] += value
        self._counts[tag] += 1

    def add_info(self, info: dict[Any, Any]) -> None:
        for tag, value in numbers_in(info).items():
            self.add(tag, value)

    def write(self, step: int) -> None:
        self.write_now({tag: total / self._counts[tag] for tag, total in self._sums.items()}, step)
        self._sums.clear()
        self._counts.clear()

    def write_now(self, values: dict[str, float], step: int) -> None:
        points = [Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()]
        self._append(step=step, summary=Summary(value=points))
