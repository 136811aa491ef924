"""The exported C file: against the policy, on a Cortex-M4F, and its speed."""

import contextlib
import io
import itertools
import statistics
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np
import onnxruntime

import rtd3
from benchmarks import common
from benchmarks.embedded import cortex_m
from benchmarks.trials import Row, train
from rtd3.cli.saved_run import open_run
from rtd3.exports import c_check
from rtd3.exports.c_source import Program

REACTOR, TESTED = "env=benchmarks.suite.plants:Reactor", "env=tests.support"
PID = "data.controller=benchmarks.suite.controllers:ReactorPID"
KINDS = {
    **{
        f"`{core}`": f"{REACTOR} model.core={core}"
        for core in ("lstm+lru", "lstm", "chrono", "gru", "lru")
    },
    "No memory": f"{REACTOR} model.lstm=false",
    "Discrete actions": "env=CartPole-v1 env.keep=[0,2]",
    "Masks": "env=rtd3.envs.probes:Dispatch",
    "Mixed actions": "env=rtd3.envs.probes:Panel",
    "Nested readings": f"{TESTED}.envs:nested",
    "Goals": "env=point_goal",
    "Missing readings": f"{REACTOR} +env.kwargs.dropout=0.05 env.missing=[nan]",
    "A correction": f"{REACTOR} {PID} data.correction=0.1",
}
_SANITIZED = "-std=c99", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"


def trained(overrides: str) -> Path:
    return train(f"{overrides} train.steps=2000 eval.every=0")


def difference(overrides: str) -> float:
    """The largest over 10,000 steps, as a share of an action's range."""
    task, _ = open_run("export", [f"run={trained(overrides)}"], None, None)
    program = Program(task.saved, "boiler")
    played = c_check.recorded(task.saved, task.make_env(), range(10_000), 10_000)
    steps, files = [*itertools.islice(played, 10_000)], program.sources()
    answers = c_check.run(program, files, steps, _SANITIZED)
    return c_check.largest_difference(task.saved.layout, steps, answers) / 2


def speed(source: Path, onnx: Path) -> Row:
    timing, program = Path(__file__).with_name("timing.c"), source.with_name("timing")
    subprocess.run(
        ["gcc", "-O2", "-I", source.parent, timing, source, "-lm", "-o", program], check=True
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(onnx, options)
    feed = {x.name: np.full((1, *x.shape[1:]), 70, np.float32) for x in session.get_inputs()}
    feed["state"] = session.run(None, feed | {"state": 0 * feed["state"]})[1]
    turns = [
        (
            float(subprocess.check_output([program])),
            200 * timeit.timeit(lambda: session.run(None, feed), number=5000),
        )
        for _ in range(5)
    ]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    return [
        "One step, against ONNX Runtime",
        f"**{theirs / ours:.1f} times quicker** ({ours:.1f} against {theirs:.1f} µs)",
    ]


def main() -> None:
    largest = {name: difference(overrides) for name, overrides in KINDS.items()}
    print(largest)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        source, onnx = (
            rtd3.export(trained(KINDS["`lstm+lru`"]), Path(folder, x))
            for x in ("boiler.c", "b.onnx")
        )
        sizes, worst = cortex_m.footprint(source), max(largest, key=largest.__getitem__)
        rows = [
            [
                f"The largest difference in {len(KINDS)} kinds of policy, of an action's range",
                f"**{largest[worst]:.1e}** ({worst})",
            ],
            ["Flash on a Cortex-M4F", f"**{sizes['flash'] / 1000:.0f} kB**"],
            [
                "RAM: the state, and the stack",
                f"**{sizes['static']:,} and {sizes['stack']:,} bytes**",
            ],
            ["Its self-test under QEMU", "fails" if cortex_m.self_test(source) else "**passes**"],
            speed(source, onnx),
        ]
    common.publish("embedded", ["Measure", "Result"], rows)


if __name__ == "__main__":
    main()
