"""`rtd3 train` and `rtd3.train`."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from gymnasium import Space

from rtd3.cli.from_python import named, without_preset
from rtd3.config.compose import chosen, compose, without_env
from rtd3.config.overrides import key_of, normalise
from rtd3.config.saved import run_folder_of, saved_values, to_resume
from rtd3.config.sources import Sources
from rtd3.data.datasets import WithSpaces
from rtd3.envs.make import EnvFactory
from rtd3.errors import Rtd3Error
from rtd3.settings.open_keys import OpenKeys
from rtd3.settings.parsing import to_settings
from rtd3.settings.schema import NO_ENV
from rtd3.system.files import absolute
from rtd3.system.progress import say
from rtd3.training.callback import Callback

_OF_OTHER_COMMANDS = {
    "run": "To continue a run, use resume=RUN.",
    "out": "To choose the folder, use hydra.run.dir=FOLDER.",
    "launcher": "To sweep, add -m.",
    "search": "To search, add -m.",
}


def main(overrides: list[str], sources: Sources) -> int:
    train_once(overrides, sources)
    return 0


def train_once(
    overrides: list[str],
    sources: Sources | None = None,
    factory: EnvFactory | None = None,
    callbacks: Sequence[Callback] = (),
    episodes: Iterable[Any] | None = None,
    spaces: dict[str, Any] | None = None,
) -> Path:
    overrides, factory = named(overrides, factory)
    keys = [key_of(normalise(override)) for override in overrides]
    for key, remedy in _OF_OTHER_COMMANDS.items():
        if key in keys:
            raise Rtd3Error(f"{key}= does not apply to a single training. {remedy}")
    composed = compose(without_preset(overrides, factory), sources)
    if extra := without_env(composed, overrides, sources):
        composed = compose(extra + overrides, sources)
    settings, folder = to_settings(composed.values), composed.run_dir
    open_keys, changed = composed.open_keys, chosen(settings, overrides)

    # Imported once the settings are known to be good: torch takes seconds.
    from rtd3.runs import checkpoints
    from rtd3.training.start import start

    if settings.resume not in (None, "auto"):
        file = checkpoints.find(absolute(settings.resume), ("last.pt",))
        home = run_folder_of(file)
        if home and file.name == "best.pt":
            say(f"warning: {file} holds a policy alone, so the run goes on from last.pt.")
            file = checkpoints.find(home, ("last.pt",))
        if home and file.name == "last.pt" and "hydra.run.dir" not in keys:
            folder = home
        settings = to_resume(
            saved_values(file, checkpoints.load(file, verify=False)["settings"]), overrides, sources
        )
        settings = dataclasses.replace(settings, resume=str(file))
        open_keys = OpenKeys()
    if spaces := {name: x for name, x in (spaces or {}).items() if x is not None}:
        _check_spaces(spaces, settings.env.id)
        episodes = WithSpaces(episodes, **spaces)
    start(
        settings,
        folder,
        factory,
        chosen=changed,
        callbacks=callbacks,
        open_keys=open_keys,
        episodes=episodes,
    )
    return folder


def _check_spaces(spaces: dict[str, Any], env: str) -> None:
    for name, space in spaces.items():
        if not isinstance(space, Space):
            raise Rtd3Error(f"{name}= got {space!r:.100}. Give one of gymnasium.spaces.")
        if env != NO_ENV:
            raise Rtd3Error(
                f"{name}= is for a run without an environment, and env={env} has its own. "
                "Leave it out, or name no environment and set train.steps=0."
            )
