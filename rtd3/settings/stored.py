"""Comparing a run's stored settings with those that it is to go on with."""

import dataclasses
from typing import Any

from rtd3.errors import Rtd3Error
from rtd3.settings.facts import Affects, OnResume
from rtd3.settings.keys import facts_of, flatten, matters
from rtd3.settings.schema import Settings

# What `algo.name=auto` stands for, by the kind of the actions.
AUTOMATIC = {"continuous": "td3", "discrete": "r2d2", "mixed": "hybrid"}


def changes(saved: dict[str, Any], settings: Settings) -> dict[str, str]:
    """The settings that differ from the saved ones and matter to the result, each in words."""
    before, now = flatten(saved), flatten(dataclasses.asdict(settings))
    if now["algo.name"] == "auto" and before["algo.name"] in AUTOMATIC.values():
        now["algo.name"] = before["algo.name"]
    return {
        key: f"{key} is {before.get(key)} there and {now.get(key)} here"
        for key in {**before, **now}
        if before.get(key) != now.get(key) and matters(key)
    }


def task_changes(saved: dict[str, Any], settings: Settings) -> list[str]:
    """The keys that keep an evaluation under the saved settings from comparing with today's."""
    affecting = Affects.TASK, Affects.RANKING
    facts = {key: facts_of(key) for key in changes(saved, settings)}
    return [key for key, x in facts.items() if x.affects in affecting or x.renews_best]


def check_unchanged(saved: dict[str, Any], settings: Settings) -> None:
    """Refuse the changes that a resume cannot make."""
    before, now = flatten(saved), flatten(dataclasses.asdict(settings))
    for key in changes(saved, settings):
        rule = facts_of(key).on_resume
        old, new = before.get(key), now.get(key)
        if (
            rule is OnResume.FIXED
            or (rule is OnResume.ON_OR_OFF and not (old and new))
            or (rule is OnResume.SAME_KEYS and None in (old, new))
        ):
            raise Rtd3Error(
                f"{key}={new} cannot apply to the saved run, whose weights and replay were "
                f"made with {key}={old}. Drop the override, or start a new run; "
                "init=RUN starts it from these weights."
            )
