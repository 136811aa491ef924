"""What goes to TensorBoard."""

import dataclasses
import io
import math
import time
from collections import defaultdict
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from rtd3.files import append
from rtd3.settings import OPERATIONAL_KEYS, Settings, flatten, under

# An `info` array up to this size gets a chart per element.
_LARGEST_ARRAY = 8


class Metrics:
    """Averages the numbers that it is given, and writes one point of each per `write`.

    It appends the events itself. `SummaryWriter` does that in a thread, where a full disk
    surfaces as a traceback and a kill loses the latest points.
    """

    def __init__(self, folder: Path, settings: Settings, steps_done: int) -> None:
        self._path = folder / f"events.out.tfevents.{time.time():.6f}"
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._counts: defaultdict[str, int] = defaultdict(int)
        hparams = {
            key: value if isinstance(value, int | float | str) else str(value)
            for key, value in flatten(dataclasses.asdict(settings)).items()
            if not under(key, *OPERATIONAL_KEYS)
        }
        self._append(file_version="brain.Event:2")
        # TensorBoard then hides what a killed run logged after its last checkpoint.
        self._append(step=steps_done + 1, session_log=SessionLog(status=SessionLog.START))
        self._append(summary=hparams_pb(hparams))

    def _append(self, **fields: Any) -> None:
        record = io.BytesIO()
        RecordWriter(record).write(Event(wall_time=time.time(), **fields).SerializeToString())
        append(self._path, record.getvalue())

    def add(self, tag: str, value: float) -> None:
        self._sums[tag] += value
        self._counts[tag] += 1

    def add_info(self, info: dict[Any, Any], prefix: str = "info") -> None:
        for key, value in info.items():
            if isinstance(value, np.ndarray) and 0 < value.size <= _LARGEST_ARRAY:
                value = value.item() if value.size == 1 else dict(enumerate(value.flat))
            if isinstance(value, dict):
                self.add_info(value, f"{prefix}/{key}")
            elif isinstance(value, Real | np.bool_) and math.isfinite(value):
                self.add(f"{prefix}/{key}", float(value))

    def write(self, step: int) -> None:
        self.write_now({tag: total / self._counts[tag] for tag, total in self._sums.items()}, step)
        self._sums.clear()
        self._counts.clear()

    def write_now(self, values: dict[str, float], step: int) -> None:
        points = [Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()]
        self._append(step=step, summary=Summary(value=points))
