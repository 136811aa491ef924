"""What goes to TensorBoard."""

import io
import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from rtd3.settings.keys import comparable
from rtd3.system.files import append, replacing
from rtd3.training.callback import Callback
from rtd3.training.run import Run


def _record(**fields: Any) -> bytes:
    record = io.BytesIO()
    RecordWriter(record).write(Event(wall_time=time.time(), **fields).SerializeToString())
    return record.getvalue()


class TensorBoard(Callback):
    """It appends the events itself. `SummaryWriter` does that in a thread, where a full disk
    surfaces as a traceback and a kill loses the latest points."""

    def __init__(self, run: Run) -> None:
        self._path = run.folder / f"events.out.tfevents.{time.time():.6f}"
        # TensorBoard then hides what a killed run logged after its last checkpoint.
        start = _record(step=run.steps + 1, session_log=SessionLog(status=SessionLog.START))
        self._header, self._has_settings = _record(file_version="brain.Event:2") + start, False

    def on_log(self, run: Run, values: dict[str, float]) -> None:
        points = [Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()]
        append(self._path, self._header + _record(step=run.steps, summary=Summary(value=points)))
        self._header = b""

    def on_checkpoint(self, run: Run, path: Path) -> None:
        """TensorBoard keeps the first settings that it reads, in the order of the files' names. So
        they have a file of their own, which comes first, and which a resume replaces."""
        if not self._has_settings:
            self._has_settings, summary = True, hparams_pb(comparable(run.settings))
            with replacing(run.folder / "events.out.tfevents.0.settings") as file:
                file.write(_record(file_version="brain.Event:2") + _record(summary=summary))
