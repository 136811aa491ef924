"""Which runs there are, how one is made, and its stored result."""

import dataclasses
import json
import math
from pathlib import Path
from typing import NamedTuple

import rtd3
from benchmarks import common
from benchmarks.common import Point
from benchmarks.suite.results import identity
from rtd3.runs.settings_migrations import upgraded
from rtd3.settings import Settings
from rtd3.settings.keys import under
from rtd3.settings.stored import changes
from rtd3.system.files import write_text

HERE = Path(__file__).parent
# The returns of MF-RNN and RESeL after 1.5 million steps, from RESeL's README.
OCCLUDED = {
    "ant_p": (352, 2829),
    "ant_v": (1137, 1971),
    "cheetah_p": (2802, 2900),
    "cheetah_v": (2073, 2678),
    "hopper_p": (2234, 2769),
    "hopper_v": (1003, 2480),
    "walker_p": (940, 2505),
    "walker_v": (160, 1901),
}
PEER = "sb3_td3"  # It takes the task, the steps and the evaluations from its overrides.
# Of FetchPush's readings, those of the gripper's, the fingers' and the block's positions and turn.
_POSITIONS = "env.keep=[0,1,2,3,4,5,6,7,8,9,10,11,12,13]"
_QUICK = "eval.playoffs=0"  # Playoffs take time, and only pick best.pt.
# The overrides, and the number of seeds.
TASKS = {
    **{name: (f"env={name} model.prev_reward=true {_QUICK}", 1) for name in OCCLUDED},
    "fetch_push": (f"env=fetch_push {_POSITIONS} {_QUICK}", 2),
    "locomotion": (f"env=locomotion {_QUICK}", 3),
    PEER: ("env=locomotion", 1),
}


class Result(NamedTuple):
    seed: int
    machine: str
    curve: list[Point]


def overrides_of(name: str, *more: str) -> list[str]:
    return [*TASKS[name][0].split(), *more]


def settings_of(name: str, *more: str) -> Settings:
    """As the run sizes them, for which the environment must be installed."""
    return common.decided(*overrides_of(name, *more))[0]


def stored(name: str) -> list[Result]:
    """The results of a task, by seed, without those of other settings than today's."""
    settings, results = settings_of(name), []
    for path in HERE.glob(f"results/{name}.*.json"):
        saved = json.loads(path.read_text(encoding="utf-8"))
        free = ["seed", "train", "model", "algo", "replay"] if name == PEER else ["seed"]
        differing = changes(upgraded(saved["settings"]), settings)
        if all(under(key, "train.steps", *free) for key in differing):
            curve = [Point(*point) for point in saved["curve"]]
            results.append(Result(saved["settings"]["seed"], saved["machine"], curve))
    return sorted(results)


def run(name: str, seed: int, steps: int) -> list[Point]:
    """Train, or go on with a run of the same code and settings, and store the result."""
    own = f"seed={seed}", f"train.steps={steps}"
    settings, overrides = settings_of(name, *own), overrides_of(name, *own)
    if name == PEER:
        from benchmarks.peers import td3_curve

        pace = settings.eval.every, settings.eval.episodes
        curve = [Point(*point) for point in td3_curve(settings.env.id, seed, steps, *pace)]
    else:
        made_by = "_".join(identity(overrides, without=["train.steps"]).values())
        folder = f"hydra.run.dir=outputs/hard_tasks/{name}/{seed}_{made_by}"
        curve = common.evaluations(rtd3.train(*overrides, folder, "resume=auto"))
    saved = {
        "machine": common.machine(),
        "settings": dataclasses.asdict(settings),
        "curve": [[round(x, 2) for x in point if not math.isnan(x)] for point in curve],
    }
    write_text(HERE / f"results/{name}.{seed}.json", json.dumps(saved) + "\n")
    return curve
