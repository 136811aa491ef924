"""A run's saved settings, with overrides on top."""

import dataclasses
import re
from collections.abc import Container
from pathlib import Path
from typing import Any

from rtd3.config.compose import compose, named_env
from rtd3.config.overrides import key_of
from rtd3.config.sources import Sources
from rtd3.config.yaml_files import parse_yaml
from rtd3.errors import Rtd3Error
from rtd3.runs.settings_migrations import upgraded
from rtd3.settings import Settings
from rtd3.settings.keys import FACTS, LAST_KEY, flatten, under
from rtd3.settings.parsing import to_settings
from rtd3.settings.schema import NO_ENV
from rtd3.system.files import read_text
from rtd3.system.progress import say

_HELD_OUT = {"env.kwargs": "eval.env_kwargs", "env.reset_options": "eval.reset_options"}
# With another `env=`, these of the run's settings go.
_OF_THE_ENV = (
    *_HELD_OUT,
    *_HELD_OUT.values(),
    "env.wrappers",
    "env.max_episode_steps",
    "eval.vary",
)
# Each command is given these anew.
_PER_COMMAND = ("eval.dataset", "resume", "run", "out", "overwrite")
_MOVED_BY = {
    "algo.lr": "algo.final_lr",
    "algo.gamma": "algo.final_gamma",
    "algo.noise": "algo.final_noise",
    "train.updates_per_step": "train.slow_after",
}


def read_config(path: Path) -> dict[str, Any]:
    return upgraded(parse_yaml(read_text(path), path))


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
        values = parse_yaml(read_text(file), file)
    except Rtd3Error as error:
        raise Rtd3Error(f"{error} Mend it, or delete it to use the checkpoint's copy.") from None
    present, implied = flatten(values), flatten(upgraded(values))
    lacking = [
        key
        for key, value in flatten(inside).items()
        if key in FACTS and key not in present and implied.get(key, ...) != value
    ]
    if LAST_KEY in lacking:  # The line before the cut may be wrong too.
        say(f"warning: {file} is cut short, so the checkpoint's copy of the settings applies.")
        return inside
    if lacking:
        say(f"warning: {file} lacks {', '.join(lacking)}, so the checkpoint's copy applies there.")
    return upgraded(values, fallback=inside)


def on_top(saved: dict[str, Any], overrides: list[str], sources: Sources | None = None) -> Settings:
    before, keys = flatten(saved), {*map(key_of, overrides)}
    left_out = [*_PER_COMMAND]
    if named_env(overrides, sources) not in (None, before.get("env.id")):
        left_out += ["env.id", *_OF_THE_ENV] if "env" in keys else ["env.id"]
    settings = to_settings(compose(overrides, sources, _for_hydra(saved, left_out)).values)
    if "recipe" in keys:
        say("warning: recipe= goes on top of the run's settings. What it does not set stays.")
    _warn_of_schedules(settings, before, keys)
    return settings


def to_resume(saved: dict[str, Any], overrides: list[str], sources: Sources | None) -> Settings:
    """A run that gains an environment gains evaluations too, which nobody had turned off."""
    if saved["env"]["id"] == NO_ENV and named_env(overrides, sources) not in (None, NO_ENV):
        saved = saved | {"eval": {key: x for key, x in saved["eval"].items() if key != "every"}}
    return on_top(saved, overrides, sources)


def to_play(saved: dict[str, Any], overrides: list[str], sources: Sources | None) -> Settings:
    """For new episodes, in which an argument that is given now beats a saved held-out one."""
    settings, keys = on_top(saved, overrides, sources), [*map(key_of, overrides)]
    for usual, held_out in _HELD_OUT.items():
        for name in (key.split(".")[2] for key in keys if key.startswith(f"{usual}.")):
            if not any(under(key, f"{held_out}.{name}") for key in keys):
                getattr(settings.eval, held_out.removeprefix("eval.")).pop(name, None)
    return settings


def _for_hydra(value: Any, left_out: Container[str], key: str = "") -> Any:
    """Saved settings are resolved already, so a `${` in them is text and must be escaped."""
    if isinstance(value, dict):
        return {
            name: _for_hydra(item, left_out, f"{key}{name}.")
            for name, item in value.items()
            if f"{key}{name}" not in left_out
        }
    if isinstance(value, list):
        return [_for_hydra(item, (), key) for item in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _warn_of_schedules(settings: Settings, before: dict[str, Any], named: set[str]) -> None:
    """A stored run may move a setting without its user ever having asked for that."""
    values = flatten(dataclasses.asdict(settings))
    given = named | {key for key in values if values[key] != before.get(key)}
    for key, mover in _MOVED_BY.items():
        if key in given and mover not in given and values[mover] is not None:
            constant = "null" if mover == "train.slow_after" else values[key]
            say(
                f"warning: {key} is only where the run starts, since it has "
                f"{mover}={values[mover]}. To hold it, add {mover}={constant}."
            )
