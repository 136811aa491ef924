"""The settings that nobody has given, and that training chooses from what it measures."""

import dataclasses
from collections.abc import Container
from typing import Any

from rtd3.settings.keys import flatten
from rtd3.settings.parsing import to_settings
from rtd3.settings.schema import Settings

# What each recipe would set of those keys. `plain` has them all, and alone is there where a
# recipe is named.
MeasuredDefaults = dict[str, dict[str, Any]]
MEASURED = ("motion", "recall")  # the recipes that a survey chooses from
# A key is only chosen while those beside it are open too. Whoever gives a rate means that rate.
_ANNEALING = (
    "algo.lr",
    "algo.anneal_steps",
    "algo.final_lr",
    "algo.final_gamma",
    "algo.final_noise",
)
_ONLY_WITH = {
    "algo.anneal_steps": _ANNEALING,
    "algo.final_lr": _ANNEALING,
    "algo.final_gamma": (*_ANNEALING, "algo.gamma"),
    "algo.final_noise": (*_ANNEALING, "algo.noise"),
    "algo.pushes": ("algo.noise", "algo.epsilon"),
    "train.slow_after": ("train.updates_per_step",),
    "replay.least_steps": ("replay.batch_size",),
    "replay.burn_in": ("replay.stored_state", "replay.refresh_state"),
}


def may_choose(key: str, not_given: Container[str]) -> bool:
    return all(x in not_given for x in (key, *_ONLY_WITH.get(key, ())))


def open_keys(measured: MeasuredDefaults) -> list[str]:
    """Those that a survey may change."""
    return list(dict.fromkeys(key for name in MEASURED for key in measured.get(name, ())))


def replaced(settings: Settings, values: dict[str, Any]) -> Settings:
    nested = dataclasses.asdict(settings)
    for key, value in values.items():
        section, name = key.split(".")
        nested[section][name] = value
    return to_settings(nested)


def as_saved(settings: Settings, measured: MeasuredDefaults, saved: dict[str, Any]) -> Settings:
    """A run that goes on keeps what it had, whatever would be chosen today."""
    had = flatten(saved)
    return replaced(settings, {key: had[key] for key in measured.get("plain", ()) if key in had})
