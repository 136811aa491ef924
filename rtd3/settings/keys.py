"""The settings by their dotted keys."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from rtd3.errors import Rtd3Error, suggest
from rtd3.settings.facts import Affects, Facts
from rtd3.settings.schema import Settings


def _walk(kind: Any, prefix: str, inherited: dict[str, Any]) -> Iterator[tuple[str, Any, Facts]]:
    for field in dataclasses.fields(kind):
        key, facts = prefix + field.name, inherited | dict(field.metadata)
        yield key, field.type, Facts(**facts)
        if dataclasses.is_dataclass(field.type):
            yield from _walk(field.type, f"{key}.", facts)


FACTS = {key: facts for key, _, facts in _walk(Settings, "", {})}
TYPES = {key: kind for key, kind, _ in _walk(Settings, "", {})}
# In every config.yaml that is whole. It stays the schema's last field, so that a cut one lacks it.
LAST_KEY = "overwrite"
IF_REMOVED = " If an earlier release had it, rtd3's CHANGELOG.md says what to use."


def facts_of(key: str) -> Facts:
    """Those of the nearest setting at or above `key`, which may be of a later release."""
    while key and key not in FACTS:
        key = key.rpartition(".")[0]
    return FACTS.get(key, Facts())


def matters(key: str) -> bool:
    """Whether a run's weights or evaluations can depend on it."""
    return facts_of(key).affects is not Affects.NOTHING


def flatten(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by their dotted keys."""
    flat = {}
    for key, value in values.items():
        if isinstance(value, dict):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def comparable(settings: Settings) -> dict[str, Any]:
    """The settings that matter, as numbers and text, for a table of runs."""
    return {
        key: value if isinstance(value, int | float | str) else str(value)
        for key, value in flatten(dataclasses.asdict(settings)).items()
        if matters(key)
    }


def under(key: str, *parents: str) -> bool:
    """Whether the dotted `key` is one of `parents` or lies below one."""
    return any(key == parent or key.startswith(f"{parent}.") for parent in parents)


def check_key(key: str) -> None:
    """Refuse a key that is no setting, and say which one was probably meant."""
    if key in FACTS or facts_of(key).open:
        return
    name = key.rpartition(".")[2]
    if "epoch" in name:
        raise Rtd3Error(
            f"There is no setting {key}: rtd3 learns from a replay and has no epochs. "
            "train.updates_per_step sets how much it trains on its data, train.steps how long."
        )
    namesakes = [known for known in FACTS if known.endswith(f".{name}")]
    hint = f" Did you mean {' or '.join(namesakes)}?" if namesakes else suggest(key, FACTS)
    if key.startswith("env."):
        hint += f" An argument of the environment is +env.kwargs.{name}=..."
    hint = hint or " `rtd3 train --cfg job` lists them."
    raise Rtd3Error(f"There is no setting {key}.{hint}{IF_REMOVED}")


def cause_of_no_effect(settings: Settings, key: str) -> str | None:
    return next(filter(None, (need(settings) for need in facts_of(key).needs)), None)


def without_effect(settings: Settings, chosen: Iterable[str]) -> Iterator[str]:
    """A sentence for each cause that leaves some of the `chosen` keys without effect."""
    by_cause = defaultdict(list)
    for key in chosen:
        if cause := cause_of_no_effect(settings, key):
            by_cause[cause].append(key)
    for cause, keys in by_cause.items():
        yield f"{', '.join(keys)} {'has' if len(keys) == 1 else 'have'} no effect with {cause}."
