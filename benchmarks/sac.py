"""SAC beside TD3, on the suite's tasks with continuous actions that have no controller."""

from statistics import fmean

from benchmarks import common
from benchmarks.suite.__main__ import stored
from benchmarks.suite.tasks import TASKS
from benchmarks.trials import Row, curve

CONTINUOUS = (
    *("pendulum_p", "pendulum_v", "Reacher", "LunarLander"),
    *("cue100", "cue1000", "PositionOnlyPendulumEasy"),
)


def row(name: str) -> Row:
    task, td3 = TASKS[name], stored(name, "defaults", 0)
    if not td3:
        raise SystemExit(f"First run: python -m benchmarks.suite --seeds 0 --tasks {name}")
    points = curve(" ".join([*task.overrides(), "algo=sac", "seed=0"]))
    sac = [x.success if task.by_success else x.mean_return for x in points]
    return [
        name,
        *(f"{fmean(x[-3:]):.4g} ({task.score(x[-3:]):.2f})" for x in (sac, td3["results"])),
    ]


if __name__ == "__main__":
    common.publish("sac", ["Task", "SAC", "TD3"], [*map(row, CONTINUOUS)])
