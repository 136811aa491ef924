"""Which callbacks a run has."""

from collections.abc import Sequence
from typing import Any

from rtd3.errors import Rtd3Error
from rtd3.settings import Settings
from rtd3.system.imports import check_arguments, import_callable, named_entry, require
from rtd3.training.callback import Callback
from rtd3.training.callbacks.charting import Charting
from rtd3.training.callbacks.console import Console
from rtd3.training.callbacks.evaluating import Evaluating
from rtd3.training.callbacks.saving import Saving
from rtd3.training.callbacks.tensorboard import TensorBoard
from rtd3.training.callbacks.tracking import Tracking
from rtd3.training.run import Run


def attach(run: Run, theirs: list[Callback]) -> None:
    """Each hears of an event after those before it. So a step is evaluated and then saved, and the
    tracker closes after a user's last point."""
    first = [Charting(), Evaluating(), Saving(run), TensorBoard(run), Console()]
    last = [Tracking(name)] if (name := run.settings.tracker.name) else []
    run.callbacks, run.built_in = [*first, *theirs, *last], [*first, *last]


def users(settings: Settings, given: Sequence[Any]) -> list[Callback]:
    """Those that the settings name, then those `given`."""
    if name := settings.tracker.name:
        require(f"tracker={name}", name, name)
    if not isinstance(given, list | tuple):
        raise Rtd3Error(f"callbacks= takes a list, and got {given!r:.100}. Write callbacks=[...].")
    callbacks = [*map(_named, settings.callbacks), *given]
    for callback in callbacks:
        if not isinstance(callback, Callback):
            raise Rtd3Error(
                f"The callback {callback!r:.100} is not an instance of rtd3.Callback. "
                "Subclass that, and in Python pass MyCallback(), with its brackets."
            )
    return callbacks


def _named(entry: Any) -> Any:
    path, kwargs = named_entry(entry, "callbacks")
    label = f"callbacks {path}"
    if ":" not in path:
        raise Rtd3Error(f"{label} names no module. Write module:Class.")
    kind = import_callable(path, label)
    check_arguments(kind, (), kwargs, label, "{id: module:Class, kwargs: {NAME: VALUE}}")
    return kind(**kwargs)
