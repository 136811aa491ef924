"""A run's stored settings beside today's."""

import copy
import dataclasses
from typing import Any

from rtd3.errors import Rtd3Error
from rtd3.settings.facts import Affects, OnResume
from rtd3.settings.keys import FACTS, facts_of, flatten, matters
from rtd3.settings.schema import Settings

# What `algo.name=auto` stands for, by the kind of the actions.
AUTOMATIC = {"continuous": "td3", "discrete": "r2d2", "mixed": "hybrid"}


def completed(saved: dict[str, Any]) -> dict[str, Any]:
    """Saved settings, with those that they lack at the values that such a run behaved by."""
    saved = copy.deepcopy(saved)
    for key, facts in FACTS.items():
        if facts.absent is not ...:
            section, _, name = key.rpartition(".")
            values = saved.setdefault(section, {}) if section else saved
            values.setdefault(name, copy.copy(facts.absent))
    return saved


def changes(saved: dict[str, Any], settings: Settings) -> dict[str, str]:
    """The settings that differ from the saved ones and matter to the result, each in words."""
    before, now = flatten(completed(saved)), flatten(dataclasses.asdict(settings))
    if now["algo.name"] == "auto" and before["algo.name"] in AUTOMATIC.values():
        now["algo.name"] = before["algo.name"]
    # Any other setting that was added since the run was saved is no change.
    now = {key: value for key, value in now.items() if key in before or facts_of(key).open}
    return {
        key: f"{key} is {before.get(key)} there and {now.get(key)} here"
        for key in {**before, **now}
        if before.get(key) != now.get(key) and matters(key)
    }


def task_changes(saved: dict[str, Any], settings: Settings) -> list[str]:
    """The keys that keep an evaluation under the saved settings from comparing with today's."""
    affecting = Affects.TASK, Affects.RANKING
    return [key for key in changes(saved, settings) if facts_of(key).affects in affecting]


def check_unchanged(saved: dict[str, Any], settings: Settings) -> None:
    """Refuse the changes that a resume cannot make."""
    before, now = flatten(completed(saved)), flatten(dataclasses.asdict(settings))
    for key in changes(saved, settings):
        rule = facts_of(key).on_resume
        if rule is OnResume.FIXED or (
            rule is OnResume.ON_OR_OFF and not (before[key] and now[key])
        ):
            raise Rtd3Error(
                f"{key}={now[key]} cannot apply to the saved run, whose weights and replay were "
                f"made with {key}={before[key]}. Drop the override, or start a new run; "
                "init=RUN starts it from these weights."
            )
