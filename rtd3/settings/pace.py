"""When updates are due. The run's length plays no part."""

import math

from rtd3.settings.schema import TrainSettings


def _warm_up_updates(train: TrainSettings) -> tuple[int, int, int]:
    """The updates within the warm-up, and the steps after and over which they come."""
    start = train.warmup_steps // 4  # The first updates need something to learn from.
    return train.warmup_updates * bool(train.warmup_steps), start, train.warmup_steps - start


def updates_due(train: TrainSettings, steps: int) -> int:
    """The number of updates after `steps` steps, without the offline ones."""
    early, start, span = _warm_up_updates(train)
    if steps < train.warmup_steps:
        return early * max(steps - start, 0) // max(span, 1)
    counted: float = steps - train.warmup_steps
    if (knee := train.slow_after) and counted > knee:
        counted = 2 * math.sqrt(knee * counted) - knee
    return early + math.floor(counted * train.updates_per_step + 1e-9)


def step_of(train: TrainSettings, update: int) -> int:
    """The step that earns the update of that number."""
    early, start, span = _warm_up_updates(train)
    if early and update <= early:
        return start - (-update * span // early)
    counted = (update - early - 1e-6) / train.updates_per_step
    if (knee := train.slow_after) and counted > knee:
        counted = (counted + knee) ** 2 / (4 * knee)
    return math.ceil(train.warmup_steps + counted)
