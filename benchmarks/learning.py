"""What is learnt beside the suite: an ablation, tasks with goals, and other tasks."""

from collections.abc import Iterable
from statistics import fmean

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
GOALS = ("env=fetch_reach", "env=point_goal", "env=point_goal replay.her=false")
OTHER_TASKS = {
    "env=CartPole-v1 env.keep=[0,2]": 20_000,
    "env=InvertedDoublePendulum-v5 env.keep=[0,1,2,3,4]": 20_000,
    "env=MountainCarContinuous-v0": 20_000,
    "env=examples.heater:Heater env.max_episode_steps=100": 8000,
}


def curves(jobs: int, runs: list[tuple[str, int]]) -> list[list[list[common.Point]]]:
    """For each (overrides, number of seeds), the curve of each seed."""
    calls = [(common.curve, *text.split(), f"seed={seed}") for text, n in runs for seed in range(n)]
    results = iter(common.in_parallel(jobs, calls))
    return [[next(results) for _ in range(n)] for _, n in runs]


def ablation(jobs: int) -> None:
    stop = f"recipe=plain train.steps=8000 train.target_return={SOLVED}"
    results = iter(
        curves(jobs, [(f"env={task} {stop} {x}", 5) for x in ABLATIONS for task in PENDULUMS])
    )
    rows = []
    for change in ABLATIONS:
        row = [f"`{change}`" if change else "none"]
        for _ in PENDULUMS:
            seeds = next(results)
            row.append(
                common.steps_cell(common.first(x, lambda p: p.mean_return > SOLVED) for x in seeds)
            )
        rows.append(row)
    common.publish("ablation", ["Change", *(f"`{task}`" for task in PENDULUMS)], rows)


def goals(jobs: int) -> None:
    rows = [
        [f"`{text}`", f"{seeds[0][-1].step / 1000:g}", _each(x[-1].success for x in seeds)]
        for text, seeds in zip(GOALS, curves(jobs, [(text, 3) for text in GOALS]), strict=True)
    ]
    common.publish("goals", ["Overrides", "Thousand steps", "Success rate"], rows)


def other_tasks(jobs: int) -> None:
    runs = [
        (f"{task} train.steps={steps} eval.every={steps // 10} eval.episodes=10", 3)
        for task, steps in OTHER_TASKS.items()
    ]
    rows = []
    for (task, steps), seeds in zip(OTHER_TASKS.items(), curves(jobs, runs), strict=True):
        returns = [[point.mean_return for point in points] for points in seeds]
        last, best = _each(fmean(x[-3:]) for x in returns), _each(map(max, returns))
        rows.append([f"`{task}`", steps // 1000, last, best])
    header = ["Task", "Thousand steps", "Mean of the last three evaluations", "Best evaluation"]
    common.publish("other_tasks", header, rows)


def _each(values: Iterable[float]) -> str:
    return ", ".join(f"{x:.4g}" for x in values)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ablation, goals, other_tasks)}
    parser = common.parser(__doc__)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    for name, part in parts.items():
        if arguments.only in (None, name):
            part(arguments.jobs)
