"""A run's saved settings, with overrides on top."""

from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from rtd3.config.compose import compose, to_settings
from rtd3.config.overrides import key_of
from rtd3.config.sources import Sources, parse_yaml
from rtd3.files import read_text
from rtd3.settings import Settings, flatten, under

_DESCRIBE_THE_ENV = ("id", "kwargs", "wrappers", "max_episode_steps")
# Each command is given these anew.
_PER_COMMAND = {"resume": None, "run": None, "out": None, "overwrite": False}


def read_config(path: Path) -> dict[str, Any]:
    values: Any = OmegaConf.to_container(parse_yaml(read_text(path), path))
    return dict(values)


def run_folder_of(checkpoint: Path) -> Path | None:
    folder = checkpoint.resolve().parent
    return folder.parent if folder.name == "checkpoints" else None


def saved_values(checkpoint: Path) -> dict[str, Any]:
    """The run's config.yaml, or for a checkpoint on its own the copy inside it."""
    folder = run_folder_of(checkpoint)
    if folder and (folder / "config.yaml").is_file():
        return read_config(folder / "config.yaml")
    from rtd3 import checkpoints

    return dict(checkpoints.load(checkpoint)["settings"])


def on_top(saved: dict[str, Any], overrides: list[str], sources: Sources | None = None) -> Settings:
    defaults = compose(["env=none"]).values
    values = _merged(_merged(defaults, saved), _PER_COMMAND)
    keys = [key_of(override) for override in overrides]
    asked = compose(overrides, sources).values
    to_settings(asked)
    if "env" in keys and asked["env"]["id"] != values["env"]["id"]:
        values["env"].update({key: asked["env"][key] for key in _DESCRIBE_THE_ENV})
    # A preset or a user's file changes what it sets to other than the default.
    plain = flatten(defaults if "env" in keys else compose([]).values)
    for key, value in flatten(asked).items():
        if (
            key in keys
            or value != plain.get(key, ...)
            or under(key, *(k for k in keys if "." in k))
        ):
            values = _merged(values, _nested(key, value))
    return to_settings(values)


def _nested(key: str, value: Any) -> dict[str, Any]:
    head, _, rest = key.partition(".")
    return {head: _nested(rest, value) if rest else value}


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if both else value
    return merged
