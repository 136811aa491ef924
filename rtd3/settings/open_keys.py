"""The settings that nobody has given, and that a run may therefore choose."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rtd3.settings.keys import cause_of_no_effect, flatten
from rtd3.settings.parsing import to_settings
from rtd3.settings.schema import Settings

# Whoever gives a rate means that rate. So each of these is off, once a key beside it is given.
YIELDS_TO = {
    "algo.final_lr": ("algo.lr",),
    "algo.final_gamma": ("algo.gamma",),
    "algo.final_noise": ("algo.noise",),
    "algo.pushes": ("algo.noise", "algo.epsilon"),
    "train.slow_after": ("train.updates_per_step",),
}


def replaced(settings: Settings, values: dict[str, Any]) -> Settings:
    nested = dataclasses.asdict(settings)
    for key, value in values.items():
        section, name = key.split(".")
        nested[section][name] = value
    return to_settings(nested)


@dataclass(frozen=True)
class OpenKeys:
    keys: frozenset[str] = frozenset()

    def __contains__(self, key: str) -> bool:
        return key in self.keys

    def prefer(self, settings: Settings, values: dict[str, Any]) -> Settings:
        """With those of the values whose keys are open."""
        return replaced(settings, {key: x for key, x in values.items() if key in self})

    def unopposed(self, values: dict[str, Any]) -> dict[str, Any]:
        """Without those that would move a given value."""
        return {key: x for key, x in values.items() if self.keys.issuperset(YIELDS_TO.get(key, ()))}

    def choose(
        self, settings: Settings, values: dict[str, Any], why: str, say: Callable[[str], None]
    ) -> Settings:
        """`prefer`, and say what that changes."""
        before, settings = flatten(dataclasses.asdict(settings)), self.prefer(settings, values)
        if shown := [
            f"{key}={x}".lower().replace("none", "null")
            for key, x in values.items()
            if key in self and x != before[key] and not cause_of_no_effect(settings, key)
        ]:
            say(f"{why}: {' '.join(shown)}")
        return settings

    def as_saved(self, settings: Settings, saved: dict[str, Any]) -> Settings:
        """A run that goes on keeps what it had, whatever would be chosen today."""
        return self.prefer(settings, flatten(saved))
