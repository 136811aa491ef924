"""Time to solve two pendulums and a recall of cards: rtd3 beside its peers."""

from statistics import median

from matplotlib.figure import Figure

from benchmarks import common, peers
from benchmarks.common import PENDULUMS, SOLVED, Point

# What names each task to rtd3, and the return that solves it.
TASKS = {
    **{task: (f"env={task}", SOLVED) for task in PENDULUMS},
    "RepeatPreviousEasy": ("env=popgym:popgym-RepeatPreviousEasy-v0", 0.9),
}
COLOURS = "tab:blue", "tab:green", "tab:red", "tab:orange"
Curves = dict[tuple[str, str], list[list[Point]]]


def agents(task: str) -> list[str]:
    return ["rtd3", *peers.of(task)]


def run(name: str, task: str, seed: int, limit: float) -> list[Point]:
    env, solved = TASKS[task]
    if name == "rtd3":
        tests = "eval.every=1000", "eval.episodes=20", f"train.target_return={solved}"
        return common.curve(env, f"seed={seed}", *tests)
    return [Point(*point) for point in peers.curve(name, task, seed, solved, limit)]


def table(curves: Curves) -> list[list[str]]:
    rows = []
    for task, (_, mark) in TASKS.items():
        ours = median(points[-1].seconds for points in curves["rtd3", task])
        for name in agents(task):
            ends = [points[-1] for points in curves[name, task]]
            solved = [end if end.mean_return > mark else None for end in ends]
            # An unsolved run needs longer than it was given, so its time is a lower bound.
            seconds = median(end.seconds for end in ends)
            bound = "> " * any(end.mean_return <= mark and end.seconds <= seconds for end in ends)
            each = ", ".join(f"{'> ' * (end.mean_return <= mark)}{end.seconds:.1f}" for end in ends)
            ratio = (
                ""
                if name == "rtd3"
                else f"**{bound}{seconds / ours:.{0 if seconds > 10 * ours else 1}f}**"
            )
            rows.append(
                [
                    f"`{task}`",
                    name,
                    common.steps_cell(solved),
                    f"**{bound}{seconds:.1f}** ({each})",
                    ratio,
                ]
            )
    return rows


def plot(curves: Curves) -> None:
    figure = Figure(figsize=(12, 3.4), dpi=110, layout="constrained")
    for axes, task in zip(figure.subplots(1, len(TASKS)), TASKS, strict=True):
        for name, colour in zip(agents(task), COLOURS, strict=True):
            for seed, points in enumerate(curves[name, task]):
                _, seconds, returns, _ = zip(*points, strict=True)
                style = {"color": colour, "alpha": 0.7, "marker": ".", "linewidth": 1}
                axes.plot(seconds, returns, label=None if seed else name, **style)
        axes.axhline(TASKS[task][1], color="grey", linestyle="--", linewidth=1)
        axes.set(title=task, xscale="log", xlabel="training seconds, one thread (log scale)")
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    figure.axes[0].set_ylabel("mean return of 20 episodes")
    figure.savefig(common.DOCS / "time_to_solve.png")


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--peer-seconds", type=int, default=600, help="where a peer gives up")
    parser.add_argument("--seeds", type=int, default=5, help="how many, from 0")
    arguments = parser.parse_args()
    seeds = range(arguments.seeds)
    # Seed by seed, so that a slow spell of the machine falls on both sides.
    runs = [(name, task, seed) for seed in seeds for task in TASKS for name in agents(task)]
    calls = [(run, *x, arguments.peer_seconds) for x in runs]
    results = common.in_parallel(arguments.jobs, calls, pinned=True)
    curves: Curves = {}
    for (name, task, _), points in zip(runs, results, strict=True):
        curves.setdefault((name, task), []).append(points)
    common.publish(
        "time_to_solve",
        [
            "Task",
            "Agent",
            f"Thousand steps: median (seeds 0-{seeds[-1]})",
            "Seconds",
            "Times slower than rtd3",
        ],
        table(curves),
        f"Run with `--jobs {arguments.jobs} --seeds {len(seeds)} "
        f"--peer-seconds {arguments.peer_seconds}`.",
    )
    plot(curves)


if __name__ == "__main__":
    main()
