"""`rtd3 train` and `rtd3.train`."""

import dataclasses
from pathlib import Path

from rtd3.config.compose import compose, to_settings
from rtd3.config.overrides import key_of
from rtd3.config.saved import on_top, run_folder_of, saved_values
from rtd3.config.sources import Sources
from rtd3.envs.make import EnvFactory, factory_id
from rtd3.errors import Rtd3Error


def train_once(
    overrides: list[str], sources: Sources | None = None, factory: EnvFactory | None = None
) -> Path:
    if isinstance(factory, str):
        overrides, factory = [f"env={factory}", *overrides], None
    if factory is not None:
        name = factory_id(factory)
        picked = "env" in (key_of(str(override)) for override in overrides)
        overrides = (
            [*overrides, f"env.id={name}"]
            if picked
            else ["env=factory", *overrides, f"env.id={name}"]
        )
    composed = compose(overrides, sources)
    settings, folder = to_settings(composed.values), composed.run_dir
    for key in ("run", "out", "launcher", "search"):
        if key in map(key_of, overrides):
            remedy = (
                "Add -m."
                if key in ("launcher", "search")
                else "Use resume=RUN or hydra.run.dir=FOLDER."
            )
            raise Rtd3Error(f"{key}= does not apply to a single training. {remedy}")

    # Imported once the settings are known to be good: torch takes seconds.
    from rtd3 import checkpoints
    from rtd3.training.run import run

    if settings.resume not in (None, "auto"):
        file = checkpoints.find(Path(settings.resume).expanduser(), ("last.pt",))
        home = run_folder_of(file)
        if home and file.name == "best.pt":
            file = checkpoints.find(home, ("last.pt",))
        if home and file.name == "last.pt" and "hydra.run.dir" not in map(key_of, overrides):
            folder = home
        if factory is not None and not picked:
            overrides = overrides[1:]  # The run keeps its arguments and wrappers.
        settings = on_top(saved_values(file), overrides, sources)
        settings = dataclasses.replace(settings, resume=str(file))
    run(settings, folder, factory)
    return folder


def main(overrides: list[str], sources: Sources) -> int:
    train_once(overrides, sources)
    return 0
