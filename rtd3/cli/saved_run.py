"""What `rtd3 eval` and `rtd3 export` start from."""

import dataclasses
from pathlib import Path

from rtd3.cli.from_python import named
from rtd3.config.compose import compose
from rtd3.config.saved import run_folder_of, saved_values, to_play
from rtd3.config.sources import Sources
from rtd3.envs.make import EnvFactory
from rtd3.errors import Rtd3Error
from rtd3.evaluation.task import Task
from rtd3.runs import checkpoints
from rtd3.runs.saved_policy import SavedPolicy
from rtd3.settings.parsing import to_settings
from rtd3.system.files import absolute


def open_run(
    command: str, overrides: list[str], sources: Sources | None, factory: EnvFactory | None
) -> tuple[Task, Path]:
    """The policy that `run=` names with the settings to use, and the folder for its results."""
    overrides, factory = named(overrides, factory)
    run = to_settings(compose(overrides, sources).values).run
    if run is None:
        raise Rtd3Error(f"Say which run to read: rtd3 {command} run=outputs/RUN")
    if run.lower().endswith(".onnx"):
        raise Rtd3Error(f"run={run}: rtd3 {command} reads a run folder or a checkpoint, not ONNX.")
    file = checkpoints.find(absolute(run))
    saved = SavedPolicy.read(file)
    settings = to_play(saved_values(file, saved.settings), overrides, sources)
    for key, value in dataclasses.asdict(settings.model).items():
        if value != (trained := saved.settings["model"][key]):
            raise Rtd3Error(
                f"model.{key}={value} cannot apply to the saved weights, which were trained with "
                f"model.{key}={trained}. Drop the override."
            )
    return Task(saved, settings, factory), run_folder_of(file) or file.parent
