"""From nested dicts to checked settings."""

import copy
import dataclasses
import types
import typing
from typing import Any

from rtd3.errors import Rtd3Error
from rtd3.settings.keys import FACTS, check_key, flatten
from rtd3.settings.schema import Settings

_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def to_settings(values: dict[str, Any]) -> Settings:
    """Refuse unknown keys, wrong types and values out of range."""
    for key in flatten(values):
        check_key(key)
    settings: Settings = _typed(copy.deepcopy(values), Settings, "")
    return settings


def _in_range(value: Any, key: str) -> Any:
    if (allowed := FACTS[key].range) and value is not None and not allowed.holds(value):
        raise Rtd3Error(f"{key}={value} is out of range: make it {allowed.words}.")
    return value


def _typed(value: Any, kind: Any, key: str) -> Any:
    """`value` as the schema's type. 1e5 counts as a whole number, and "3" from a variable too."""
    if isinstance(kind, types.UnionType):
        return None if value is None else _typed(value, kind.__args__[0], key)
    container = dict if dataclasses.is_dataclass(kind) else getattr(kind, "__origin__", None)
    if container and not isinstance(value, container):
        form = "a list, such as [0,1]" if container is list else "a group of `key: value` settings"
        raise Rtd3Error(f"{key}={value} has the wrong type: make it {form}.")
    if dataclasses.is_dataclass(kind):
        typed, make = {}, typing.cast(Any, kind)
        for field in dataclasses.fields(kind):
            name = f"{key}.{field.name}".lstrip(".")
            if field.name not in value:
                raise Rtd3Error(
                    f"The setting {name} was removed, but it is needed. Give it a value."
                )
            typed[field.name] = _in_range(_typed(value[field.name], field.type, name), name)
        return make(**typed)
    if container is list:
        return [_typed(item, kind.__args__[0], key) for item in value]
    if kind not in _KINDS or type(value) is kind:
        return value
    try:
        if kind is bool:
            return {"true": True, "false": False, "1": True, "0": False}[str(value).lower()]
        if isinstance(value, str | int | float) and not isinstance(value, bool):
            if kind is not int:
                return kind(value)
            if float(value).is_integer():
                return int(float(value))
    except (KeyError, ValueError):
        pass
    raise Rtd3Error(f"{key}={value} has the wrong type: make it {_KINDS[kind]}.")
