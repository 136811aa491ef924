"""`rtd3 export`."""

import dataclasses
from pathlib import Path

from rtd3.acting.policy import NO_RANGES, Policy
from rtd3.cli.saved_run import open_run
from rtd3.config.sources import Sources
from rtd3.envs import calls
from rtd3.envs.make import Env, EnvFactory
from rtd3.envs.normalisers import unsaved_statistics
from rtd3.errors import Rtd3Error, describe
from rtd3.evaluation.task import Task
from rtd3.exports import c_check, parity
from rtd3.exports.c_source import Program
from rtd3.exports.onnx_file import IR_VERSION, OPSET, cannot_export, to_onnx
from rtd3.exports.onnx_policy import OnnxModel
from rtd3.runs import layout_migrations
from rtd3.runs.folder import RunFolder
from rtd3.runs.saved_policy import SavedPolicy
from rtd3.settings.plant import is_plant
from rtd3.system.files import absolute, replacing, write_text
from rtd3.system.imports import require
from rtd3.system.progress import say

_TOLERANCE = 2e-3  # Rounding stays a hundred times below this.


def main(overrides: list[str], sources: Sources) -> int:
    export(overrides, sources)
    return 0


def export(
    overrides: list[str], sources: Sources | None, factory: EnvFactory | None = None
) -> Path:
    task, folder = open_run("export", overrides, sources, factory)
    path = absolute(task.settings.out) if task.settings.out else folder / "policy.onnx"
    if not (write := _WRITERS.get(path.suffix.lower())) or path.is_dir():
        raise Rtd3Error(f"out={path} must name a file that ends in .onnx or .c.")
    with calls.closing(_env_to_compare_on(task, folder)) as env:
        layout = layout_migrations.settled(task.saved.layout, env)
        saved = dataclasses.replace(task.saved, layout_values=dataclasses.asdict(layout))
        for warning in unsaved_statistics(env, probe=True), NO_RANGES * (saved.ranges is None):
            if warning:
                say(f"warning: {warning}")
        write(saved, env, task.settings.eval.seed, path)
    return path


def _write_onnx(saved: SavedPolicy, env: Env, seed: int, path: Path) -> None:
    require("rtd3 export", "onnx", "onnx", "onnxscript", "onnxruntime")
    model = to_onnx(saved)
    try:
        onnx = OnnxModel(model, "its graph")
        # Neither the size that the graph was traced with, nor that of the comparison below.
        Policy(onnx).act(parity.RandomObservations(saved).reset(seed=0)[0])
    except Exception as error:
        raise cannot_export(saved, " ".join(str(error).split())[:300]) from None
    difference, steps = parity.largest_difference(saved, onnx, env, seed)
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


def _write_c(saved: SavedPolicy, env: Env, seed: int, path: Path) -> None:
    program = Program(saved, path.stem)
    files = program.sources()
    steps = [*c_check.recorded(saved, env, range(seed, seed + parity.EPISODES), parity.MAX_STEPS)]
    try:
        answers = c_check.run(program, files, steps, ["-std=c99", "-O1"])
    except c_check.CannotRun as why:
        checked = f"warning: It could not be run beside the policy, since {why}. Run its self-test."
    else:
        difference = c_check.largest_difference(saved.layout, steps, answers)
        if not difference <= _TOLERANCE:
            raise Rtd3Error(
                f"In C the policy's actions differ by {difference:.2g} of half their range, so "
                "nothing was written. C reads float32: if a reading needs more digits than that, "
                "take its constant part off in the environment."
            )
        checked = (
            f"Largest difference between C and torch over {len(steps)} steps: {difference:.1e}"
        )
    files[f"{path.stem}_test.c"] = c_check.self_test(program, steps)
    for file in (file for name in files if (file := path.with_name(name)).exists()):
        if b"written by rtd3" not in file.read_bytes()[:200]:
            raise Rtd3Error(f"{file} exists, and rtd3 did not write it. Choose another out=.")
    for name, text in files.items():
        write_text(path.with_name(name), text)
    say(
        f"Wrote {', '.join(files)} in {path.parent}\n{checked}\n"
        f"It needs about {program.flash_bytes / 1000:.0f} kB of flash. In RAM, its state takes "
        f"{program.state_bytes:,} bytes and a step about {program.stack_bytes:,} of the stack. "
        f"A step has {program.multiplications:,} multiplications."
    )


_WRITERS = {".onnx": _write_onnx, ".c": _write_c}


def _env_to_compare_on(task: Task, folder: Path) -> Env:
    why = "may be a real plant."
    if not is_plant(task.settings, bool(RunFolder(folder).read_summary().get("single_instance"))):
        try:
            return task.make_env()
        except Exception as error:
            why = f"is missing: {describe(error)}"
    say(f"Comparing on random observations, as the environment {why}")
    return parity.RandomObservations(task.saved)
