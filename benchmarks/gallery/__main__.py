"""Runs with a known fault, and what the verdict says of each.

Those of an earlier learner are trained by that commit's code, and judged by today's.
"""

import contextlib
import io
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks import common
from benchmarks.trials import FOLDER, kept, train
from rtd3.config.overrides import key_of
from rtd3.config.saved import saved_values, to_play
from rtd3.reports.examining import Request, examine
from rtd3.runs.folder import RunFolder
from rtd3.runs.outcome import read_outcome

EARLIER = "b603811"
PLANT, OWN = "env=benchmarks.suite.plants:", "benchmarks.gallery.tasks:"
CONTROLLER = "data.controller=benchmarks.suite.controllers:"
HEATER = "env=examples.heater:Heater env.max_episode_steps=100"
UNLEARNT = "no better than chance", "no better than untrained", "no better than a constant action"


class Fault(NamedTuple):
    what: str
    overrides: str
    right: tuple[str, ...]  # Any of these findings names it.
    judged_with: str = ""
    is_earlier: bool = False


FAULTS = [
    Fault(
        "MountainCarContinuous with `algo.lr=1e-12` learns nothing",
        "env=MountainCarContinuous-v0 algo.lr=1e-12 train.steps=2000",
        UNLEARNT,
    ),
    Fault(
        "`Warehouse` after 1,100 steps is behind a constant order",
        f"{PLANT}Warehouse train.steps=1100",
        UNLEARNT,
    ),
    Fault("`motor` trips", f"{PLANT}motor train.steps=100000", ("ends early",), is_earlier=True),
    Fault(
        "`Reactor`'s valve chatters",
        f"{PLANT}Reactor train.steps=30000",
        ("chatters",),
        is_earlier=True,
    ),
    Fault(
        "`Ferry` costs many times what its pilot does",
        f"{PLANT}Ferry train.steps=20000",
        ("behind the controller",),
        f"{CONTROLLER}Pilot",
        is_earlier=True,
    ),
    Fault(
        "Acrobot without memory or velocities never swings up",
        "env=Acrobot-v1 env.keep=[0,1,2,3] model.lstm=false train.steps=3000",
        UNLEARNT,
    ),
    Fault(
        "CartPole soon falls", "env=CartPole-v1 env.keep=[0,2] train.steps=1600", ("ends early",)
    ),
    Fault(
        "Hopper soon falls",
        "env=Hopper-v5 train.warmup_steps=1000 train.steps=3000",
        ("ends early",),
    ),
    Fault(
        "The heater is too hot",
        f"{HEATER} +train.limits.too_hot=0.001 train.steps=2000",
        ("breaks a limit",),
    ),
    Fault(
        "The pendulum fails where its motor is reversed",
        f"env=Pendulum-v1 env.wrappers=[{OWN}Reversing] "
        f"callbacks=[{OWN}SoundInTraining] train.steps=4000",
        ("bad episodes",),
    ),
    Fault(
        "The pendulum's policy is spoilt late in training",
        f"env=Pendulum-v1 callbacks=[{OWN}Spoiling] train.steps=6000 eval.every=500",
        ("collapsed",),
    ),
    Fault(
        "The heater's policy is behind its PI controller",
        f"{HEATER} data.controller=examples.pi:PI train.steps=1500",
        ("behind the controller",),
    ),
    Fault(
        "`Miswired` without memory cannot tell what its actions do",
        f"{PLANT}Miswired model.lstm=false train.steps=4000",
        UNLEARNT,
    ),
]


def by_the_earlier_code(overrides: str) -> Path:
    folder = (FOLDER / f"{EARLIER}_{overrides.split()[0].rpartition(':')[2]}").absolute()
    with common.checked_out(EARLIER) as code:
        (code / "plants.py").write_bytes((common.ROOT / "benchmarks/suite/plants.py").read_bytes())
        given = *overrides.replace(PLANT, "env=plants:").split(), "resume=auto"
        command = sys.executable, "train.py", *given, f"hydra.run.dir={folder}"
        environ = os.environ | {"PYTHONPATH": str(code)}
        subprocess.run(command, cwd=code, env=environ, check=True, capture_output=True)
    return folder


@kept
def judged(fault: Fault) -> tuple[list[str], str, float]:
    """The findings, the answer, and the verdict's seconds."""
    folder = (by_the_earlier_code if fault.is_earlier else train)(fault.overrides)
    given = [fault.overrides.split()[0], *fault.judged_with.split()]
    request = Request(
        lambda file, inside: to_play(saved_values(file, inside), given, None),
        {x: key_of(x) for x in given},
        is_whole=False,
    )
    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        verdict = examine(read_outcome(RunFolder(folder)), [], request)
    assert verdict.trial, verdict.left_out
    return [x.name for x in verdict.findings], verdict.headline, time.process_time() - start


def main() -> None:
    common.parser(__doc__).parse_args()
    rows, right, sound = [], 0, 0
    for fault in FAULTS:
        findings, headline, seconds = judged(fault)
        print(fault.what, "->", headline, flush=True)
        right += bool({*findings} & {*fault.right})
        sound += "nothing looks wrong" in headline
        shown = "; ".join(f"**{x}**" if x in fault.right else x for x in findings)
        what = fault.what + f", trained by `{EARLIER}`" * fault.is_earlier
        rows.append([what, shown or "none", f"{seconds:.1f}"])
    note = f"**{right} of {len(FAULTS)}** get the right finding, and {sound} are called sound."
    common.publish("gallery", ["The fault", "The findings", "The verdict's seconds"], rows, note)


if __name__ == "__main__":
    main()
