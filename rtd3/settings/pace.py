"""When updates are due. The run's length plays no part."""

import math

from rtd3.settings.schema import TrainSettings


def updates_due(train: TrainSettings, steps: int) -> int:
    """The number of updates after `steps` steps."""
    counted: float = max(steps - train.warmup_steps, 0)
    if (knee := train.slow_after) and counted > knee:
        counted = 2 * math.sqrt(knee * counted) - knee
    return math.floor(counted * train.updates_per_step + 1e-9)


def step_of(train: TrainSettings, update: int) -> int:
    """The step that earns the update of that number."""
    counted = (update - 1e-6) / train.updates_per_step
    if (knee := train.slow_after) and counted > knee:
        counted = (counted + knee) ** 2 / (4 * knee)
    return math.ceil(train.warmup_steps + counted)
