"""A run's saved settings, with overrides on top."""

import dataclasses
from collections.abc import Container
from pathlib import Path
from typing import Any

from omegaconf import MISSING

from rtd3.config.compose import compose, defaults, given
from rtd3.config.overrides import key_of
from rtd3.config.sources import Sources
from rtd3.config.yaml_files import parse_yaml
from rtd3.errors import Rtd3Error
from rtd3.settings import Settings
from rtd3.settings.keys import FACTS, LAST_KEY, flatten, under
from rtd3.settings.parsing import to_settings
from rtd3.settings.stored import completed
from rtd3.system.files import read_text
from rtd3.system.progress import say

_DESCRIBE_THE_ENV = ("id", "kwargs", "wrappers", "max_episode_steps")
# Each command is given these anew.
_PER_COMMAND = {
    "eval": {"dataset": None},
    "resume": None,
    "run": None,
    "out": None,
    "overwrite": False,
}
_MOVED_BY = {
    "algo.lr": "algo.final_lr",
    "algo.gamma": "algo.final_gamma",
    "algo.noise": "algo.final_noise",
    "train.updates_per_step": "train.slow_after",
}


def read_config(path: Path) -> dict[str, Any]:
    return parse_yaml(read_text(path), path)


def run_folder_of(checkpoint: Path) -> Path | None:
    folder = checkpoint.resolve().parent
    return folder.parent if folder.name == "checkpoints" else None


def saved_values(checkpoint: Path, inside: dict[str, Any]) -> dict[str, Any]:
    """The run's config.yaml, which may have been edited, or else the settings `inside` the file."""
    folder = run_folder_of(checkpoint)
    current = checkpoint.name in ("last.pt", "best.pt")  # Any other may be of an earlier task.
    if not (current and folder and (file := folder / "config.yaml").is_file()):
        return inside
    try:
        values = read_config(file)
    except Rtd3Error as error:
        raise Rtd3Error(f"{error} Mend it, or delete it to use the checkpoint's copy.") from None
    present = flatten(values).keys()
    lacking = [key for key in flatten(inside) if key in FACTS and key not in present]
    if LAST_KEY in lacking:  # The line before the cut may be wrong too.
        say(f"warning: {file} is cut short, so the checkpoint's copy of the settings applies.")
        return inside
    if lacking:
        say(f"warning: {file} lacks {', '.join(lacking)}, so the checkpoint's copy applies there.")
    # Section by section and no deeper: an argument that was taken out of the file stays out.
    return inside | {
        name: inside[name] | value if _both_dicts(value, inside.get(name)) else value
        for name, value in values.items()
    }


def on_top(saved: dict[str, Any], overrides: list[str], sources: Sources | None = None) -> Settings:
    values = _merged(_merged(defaults(), completed(saved)), _PER_COMMAND)
    asked = compose(overrides, sources).values
    to_settings(asked)
    changed = _where_given(asked, given(overrides, sources))
    if any(key_of(override) == "recipe" for override in overrides):
        say("warning: recipe= goes on top of the run's settings. What it does not set stays.")
    picks_env = any(key_of(override) == "env" for override in overrides)
    if picks_env and asked["env"]["id"] != values["env"]["id"]:
        values["env"] = values["env"] | {key: asked["env"][key] for key in _DESCRIBE_THE_ENV}
        values["eval"] = values["eval"] | {"env_kwargs": {}}
    settings = to_settings(_merged(values, changed))
    _warn_of_schedules(settings, flatten(changed))
    return settings


def to_play(saved: dict[str, Any], overrides: list[str], sources: Sources) -> Settings:
    """For new episodes, in which an argument that is given now beats a saved held-out one."""
    settings, keys = on_top(saved, overrides, sources), [*map(key_of, overrides)]
    for name in (key.split(".")[2] for key in keys if key.startswith("env.kwargs.")):
        if not any(under(key, f"eval.env_kwargs.{name}") for key in keys):
            settings.eval.env_kwargs.pop(name, None)
    return settings


def _warn_of_schedules(settings: Settings, given: Container[str]) -> None:
    """A stored run may move a setting without its user ever having asked for that."""
    values = flatten(dataclasses.asdict(settings))
    for key, mover in _MOVED_BY.items():
        if key in given and mover not in given and values[mover] is not None:
            constant = "null" if mover == "train.slow_after" else values[key]
            say(
                f"warning: {key} is only where the run starts, since it has "
                f"{mover}={values[mover]}. To hold it, add {mover}={constant}."
            )


def _both_dicts(a: Any, b: Any) -> bool:
    return isinstance(a, dict) and isinstance(b, dict)


def _where_given(values: dict[Any, Any], marks: dict[Any, Any]) -> dict[Any, Any]:
    return {
        key: _where_given(values[key], mark) if _both_dicts(values[key], mark) else values[key]
        for key, mark in marks.items()
        if mark != MISSING
    }


def _merged(base: dict[Any, Any], over: dict[Any, Any]) -> dict[Any, Any]:
    return base | {
        key: _merged(base[key], value) if _both_dicts(value, base.get(key)) else value
        for key, value in over.items()
    }
