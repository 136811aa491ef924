"""What may act on a plant: an environment that has a controller, or of which one copy exists."""

from rtd3.settings.pace import updates_due
from rtd3.settings.schema import Settings


def is_plant(settings: Settings, is_single: bool = False) -> bool:
    """`is_single` is what a trial of two copies found."""
    return bool(settings.data.controller or settings.env.single_instance or is_single)


def is_trained(settings: Settings, steps: int, updates: int) -> bool:
    """Of a run's policy from after `steps`. The run has made `updates` by now."""
    train = settings.train
    if settings.init or 0 < train.offline_updates <= updates:
        return True
    return steps >= train.warmup_steps and updates_due(train, steps) >= settings.algo.policy_delay
