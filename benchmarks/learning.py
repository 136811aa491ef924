"""What the defaults learn: an ablation, tasks with a threshold, and tasks new to them."""

from collections.abc import Sequence
from statistics import fmean, median

from benchmarks import common
from benchmarks.common import PENDULUMS, SOLVED

ABLATIONS = (
    "",
    "replay.burn_in=0",
    "replay.stored_state=false",
    "model.shared_encoder=false",
    "model.obs_difference=false",
    "model.prev_action=false",
    "algo.prediction_weight=0",
    "algo.n_step=1",
    "model.layer_norm=true",
)
# Overrides, the measure, its threshold, and the number of seeds.
THRESHOLDS = (
    ("env=pendulum_p model.lstm=false train.steps=20000", "mean_return", SOLVED, 5),
    ("env=pendulum_v model.lstm=false train.steps=20000", "mean_return", SOLVED, 5),
    ("env=cue", "success", 0.95, 3),
    ("env=cue model.lstm=false", "success", 0.95, 3),
    ("env=mountaincar", "mean_return", 90, 3),
    ("env=fetch_reach", "success", 0.95, 3),
    ("env=point_goal", "success", 0.9, 3),
    ("env=point_goal replay.her=false", "success", 0.9, 3),
)
DISCRETE = (
    ("env=CartPole-v1 env.keep=[0,2] train.steps=30000", "mean_return", 475, 3),
    ("env=CartPole-v1 env.keep=[0,2] train.steps=30000 model.lstm=false", "mean_return", 475, 3),
)
# Each has its velocities hidden.
OTHER_TASKS = (
    "env=Acrobot-v1 env.keep=[0,1,2,3]",
    "env=InvertedPendulum-v5 env.keep=[0,1]",
    "env=InvertedDoublePendulum-v5 env.keep=[0,1,2,3,4]",
    "env=Reacher-v5 env.keep=[0,1,2,3,4,5,8,9]",
)


def curves(jobs: int, runs: list[tuple[str, int]]) -> list[list[list[common.Point]]]:
    """For each (overrides, number of seeds), the curve of each seed."""
    calls = [(common.curve, *text.split(), f"seed={seed}") for text, n in runs for seed in range(n)]
    results = iter(common.in_parallel(jobs, calls))
    return [[next(results) for _ in range(n)] for _, n in runs]


def ablation(jobs: int) -> None:
    stop = f"train.steps=8000 train.target_return={SOLVED}"
    results = iter(
        curves(jobs, [(f"env={task} {stop} {x}", 5) for x in ABLATIONS for task in PENDULUMS])
    )
    rows = []
    for change in ABLATIONS:
        row = [f"`{change}`" if change else "the defaults"]
        for _ in PENDULUMS:
            seeds = next(results)
            row.append(
                common.steps_cell(common.first(x, lambda p: p.mean_return > SOLVED) for x in seeds)
            )
        rows.append(row)
    common.publish("ablation", ["Change", *(f"`{task}`" for task in PENDULUMS)], rows)


def thresholds(jobs: int) -> None:
    steps_to_threshold("thresholds", THRESHOLDS, jobs)


def discrete(jobs: int) -> None:
    steps_to_threshold("discrete", DISCRETE, jobs)


def steps_to_threshold(name: str, tasks: Sequence[tuple[str, str, float, int]], jobs: int) -> None:
    runs = []
    for text, measure, threshold, seeds in tasks:
        stop = f" train.target_return={threshold}" if measure == "mean_return" else ""
        runs.append((text + stop, seeds))
    rows = []
    for (text, measure, threshold, _), seeds in zip(tasks, curves(jobs, runs), strict=True):
        steps = ", ".join(f"{points[-1].step / 1000:g}" for points in seeds)
        values = ", ".join(f"{getattr(points[-1], measure):.4g}" for points in seeds)
        rows.append([f"`{text}`", f"{measure.removeprefix('mean_')} {threshold}", steps, values])
    common.publish(name, ["Overrides", "Threshold", "Thousand steps", "Last evaluation"], rows)


def other_tasks(jobs: int) -> None:
    variants = ("model.lstm=true", "model.lstm=false")
    results = iter(curves(jobs, [(f"{task} {x}", 3) for task in OTHER_TASKS for x in variants]))
    rows = []
    for task in OTHER_TASKS:
        row = [f"`{task}`"]
        for _ in variants:
            finals = [fmean(point.mean_return for point in points[-2:]) for points in next(results)]
            row.append(f"**{median(finals):.4g}** ({', '.join(f'{x:.4g}' for x in finals)})")
        rows.append(row)
    common.publish("other_tasks", ["Task", "With memory", "`model.lstm=false`"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ablation, thresholds, discrete, other_tasks)}
    parser = common.parser(__doc__)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    for name, part in parts.items():
        if arguments.only in (None, name):
            part(arguments.jobs)
