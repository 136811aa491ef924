"""What goes to TensorBoard."""

import dataclasses
import math
from collections import defaultdict
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from torch.utils.tensorboard import SummaryWriter

from rtd3.settings import OPERATIONAL_KEYS, Settings, flatten, under

# An `info` array up to this size gets a chart per element.
_LARGEST_ARRAY = 8


class Metrics:
    """Averages the numbers that it is given, and writes one point of each per `write`."""

    def __init__(self, folder: Path, settings: Settings, steps_done: int) -> None:
        # TensorBoard hides what a killed run logged after its last checkpoint.
        self._writer = SummaryWriter(str(folder), purge_step=steps_done + 1, flush_secs=10)
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._counts: defaultdict[str, int] = defaultdict(int)
        hparams = {
            key: value if isinstance(value, int | float | str) else str(value)
            for key, value in flatten(dataclasses.asdict(settings)).items()
            if not under(key, *OPERATIONAL_KEYS)
        }
        self._writer._get_file_writer().add_summary(hparams_pb(hparams))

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
        for tag, total in self._sums.items():
            self._writer.add_scalar(tag, total / self._counts[tag], step)
        self._sums.clear()
        self._counts.clear()

    def write_now(self, values: dict[str, float], step: int) -> None:
        for tag, value in values.items():
            self._writer.add_scalar(tag, value, step)

    def close(self) -> None:
        self._writer.close()
