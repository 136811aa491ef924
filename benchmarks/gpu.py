"""What a GPU gains over one thread of its machine's CPU."""

import time
from statistics import median

import torch

from benchmarks import common

DEVICES = "cpu", "cuda"
_WIDE = "model.hidden_size=256 model.head_sizes=[512,512] replay.batch_size=64"
UPDATES = {
    "An update of the default learner": "env=pendulum_p",
    "An update on images of 84x84x3": "env=benchmarks.probes:Frames",
    "An update of 64 windows, with a core of 256 and heads of 512": f"env=pendulum_p {_WIDE}",
}
_STEPS, _TURNS, _EACH = 2000, 10, 8


def milliseconds(overrides: str) -> list[str]:
    """Of an update on each device. They take turns, and the first is not counted."""
    given = *overrides.split(), f"train.warmup_steps={_STEPS}", f"replay.capacity={2 * _STEPS}"
    trainers, turns = [common.trainer(*given, f"device={x}") for x in DEVICES], []
    for trainer in trainers * (_TURNS + 1):
        while trainer.steps < _STEPS:
            trainer.collect(_STEPS)
        start = time.perf_counter()
        trainer._update(_EACH, report=False)
        torch.cuda.synchronize()
        turns.append((time.perf_counter() - start) / _EACH)
    return [f"{1000 * median(turns[2 + i :: 2]):.1f} ms" for i in range(2)]


if __name__ == "__main__":
    torch.set_num_threads(1)
    rows = [[name, *milliseconds(overrides)] for name, overrides in UPDATES.items()]
    header = ["Measure", "`device=cpu`", "`device=cuda`"]
    common.publish("gpu", header, rows, f"The GPU is an {torch.cuda.get_device_name()}.")
