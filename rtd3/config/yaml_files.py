"""Settings files as people write them."""

import copy
import functools
import io
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rtd3.config.overrides import whole_intervals
from rtd3.errors import Rtd3Error
from rtd3.settings.keys import FACTS

_ARGUMENTS = ("kwargs", "env_kwargs", "reset_options")
# The names below these are the user's or a plugin's, and a dot in one is part of it.
_VERBATIM = (*_ARGUMENTS, "params", "search_space", "additional_parameters", "loggers")
# With all its lines commented out, a section changes nothing, and a list is empty.
_SECTIONS = {key.partition(".")[0] for key in FACTS if "." in key}
_LISTS = ("wrappers", "missing", "obs_averages", "callbacks")
# `env: NAME` beside `env.keep: ...` means this key.
_NAME_KEYS = {"env": "id", "algo": "name", "tracker": "name"}


@functools.lru_cache(maxsize=32)  # One command composes the same files several times.
def _loaded(text: str) -> Any:
    return OmegaConf.to_container(OmegaConf.load(io.StringIO(text)))


def parse_yaml(text: str, path: Path) -> dict[Any, Any]:
    try:
        loaded = copy.deepcopy(_loaded(text))
    except (yaml.YAMLError, OSError, OmegaConfBaseException) as error:
        detail = " ".join(str(error).replace('in "<file>",', "at").split())
        raise Rtd3Error(f"{path} is not valid YAML: {detail}") from None
    if not isinstance(loaded, dict):
        raise Rtd3Error(f"{path} holds a list. It must hold settings as `key: value` lines.")
    if not loaded:
        raise Rtd3Error(f"{path} is empty. It must hold settings as `key: value` lines.")
    return _nested(loaded, path)


def _nested(values: dict[Any, Any], path: Path) -> dict[Any, Any]:
    """`train.steps: 130` as `train: {steps: 130}`."""
    nested: dict[Any, Any] = {}
    for key, value in values.items():
        if isinstance(key, str) and "." in key:
            key, _, rest = key.partition(".")
            value = {rest: value}
            if key in _ARGUMENTS:
                value = _nested(value, path)
        if value is None and key in _SECTIONS:
            continue
        if value is None and key in _ARGUMENTS:
            value = {}
        if key == "params" and isinstance(value, dict):
            value = {name: whole_intervals(name, space) for name, space in value.items()}
        if isinstance(value, dict) and key not in _VERBATIM:
            value = _nested(value, path)
        _put(nested, key, [] if value is None and key in _LISTS else value, path)
    return nested


def _put(values: dict[Any, Any], key: Any, value: Any, path: Path) -> None:
    if key not in values:
        values[key] = value
        return
    values[key], value = (
        {_NAME_KEYS[key]: x} if key in _NAME_KEYS and isinstance(x, str) else x
        for x in (values[key], value)
    )
    if not (isinstance(value, dict) and isinstance(values[key], dict)):
        raise Rtd3Error(f"{path} sets {key} twice, once under a dotted key. Keep one of them.")
    for name, item in value.items():
        _put(values[key], name, item, path)
