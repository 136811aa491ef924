"""`rtd3 export`."""

import dataclasses
from pathlib import Path

from rtd3.acting.policy import Policy
from rtd3.cli.saved_run import open_run
from rtd3.config.sources import Sources
from rtd3.envs import calls
from rtd3.envs.make import Env, EnvFactory
from rtd3.envs.normalisers import unsaved_statistics
from rtd3.errors import Rtd3Error, describe
from rtd3.evaluation.task import Task
from rtd3.exports import parity
from rtd3.exports.onnx_file import IR_VERSION, OPSET, cannot_export, to_onnx
from rtd3.exports.onnx_policy import OnnxModel
from rtd3.runs import layout_migrations
from rtd3.runs.folder import RunFolder
from rtd3.settings.plant import is_plant
from rtd3.system.files import absolute, replacing
from rtd3.system.imports import require
from rtd3.system.progress import say

_TOLERANCE = 2e-3  # Rounding stays a hundred times below this.


def main(overrides: list[str], sources: Sources) -> int:
    export(overrides, sources)
    return 0


def export(
    overrides: list[str], sources: Sources | None, factory: EnvFactory | None = None
) -> Path:
    require("rtd3 export", "onnx", "onnx", "onnxscript", "onnxruntime")
    task, folder = open_run("export", overrides, sources, factory)
    path = absolute(task.settings.out) if task.settings.out else folder / "policy.onnx"
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise Rtd3Error(f"out={path} must name a file that ends in .onnx.")

    with calls.closing(_env_to_compare_on(task, folder)) as env:
        layout = layout_migrations.settled(task.saved.layout, env)
        saved = dataclasses.replace(task.saved, layout_values=dataclasses.asdict(layout))
        model = to_onnx(saved)
        try:
            onnx = OnnxModel(model, "its graph")
            # Neither the size that the graph was traced with, nor that of the comparison below.
            Policy(onnx).act(parity.RandomObservations(saved).reset(seed=0)[0])
        except Exception as error:
            raise cannot_export(saved, " ".join(str(error).split())[:300]) from None
        if warning := unsaved_statistics(env, probe=True):
            say(f"warning: {warning}")
        difference, steps = parity.largest_difference(saved, onnx, env, task.settings.eval.seed)
        if difference > _TOLERANCE and (cause := parity.wrong_dtype(saved, env, 0)):
            raise Rtd3Error(cause)
    if not difference <= _TOLERANCE:
        raise cannot_export(saved, f"in ONNX Runtime it differs from torch by {difference:.2g}")

    with replacing(path) as file:
        file.write(model)
    inputs = ", ".join(
        f"{x.name} {x.type[7:-1]}{x.shape}".replace("'", "") for x in onnx.session.get_inputs()
    )
    say(
        f"Wrote {path} (opset {OPSET}, IR version {IR_VERSION}). Inputs: {inputs}\n"
        f"Largest difference between ONNX Runtime and torch over {parity.EPISODES} episodes "
        f"({steps} steps): {difference:.1e}"
    )
    return path


def _env_to_compare_on(task: Task, folder: Path) -> Env:
    why = "may be a real plant."
    if not is_plant(task.settings, bool(RunFolder(folder).read_summary().get("single_instance"))):
        try:
            return task.make_env()
        except Exception as error:
            why = f"is missing: {describe(error)}"
    say(f"Comparing on random observations, as the environment {why}")
    return parity.RandomObservations(task.saved)
