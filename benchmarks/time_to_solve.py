"""Time to solve the two partially observed pendulums: rtd3 beside RecurrentPPO."""

from statistics import median

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from benchmarks import common, peers
from benchmarks.common import PENDULUMS, SOLVED, Point

SEEDS = range(5)
COLOURS = {"rtd3": "tab:blue", "RecurrentPPO": "tab:orange"}
Curves = dict[tuple[str, str], list[list[Point]]]


def run(name: str, task: str, seed: int, peer_steps: int) -> list[Point]:
    if name == "rtd3":
        return common.curve(f"env={task}", f"seed={seed}", f"train.target_return={SOLVED}")
    return [Point(*point) for point in peers.ppo_curve(task, seed, SOLVED, peer_steps)]


def table(curves: Curves) -> list[list[str]]:
    rows = []
    for task in PENDULUMS:
        ours = median(points[-1].seconds for points in curves["rtd3", task])
        for name in COLOURS:
            ends = [points[-1] for points in curves[name, task]]
            solved = [end if end.mean_return > SOLVED else None for end in ends]
            # An unsolved run needs longer than it was given, so its time is a lower bound.
            seconds = median(end.seconds for end in ends)
            bound = "> " * any(end.mean_return <= SOLVED and end.seconds <= seconds for end in ends)
            each = ", ".join(
                f"{'> ' * (end.mean_return <= SOLVED)}{end.seconds:.1f}" for end in ends
            )
            ratio = "" if name == "rtd3" else f"**{bound}{seconds / ours:.0f}**"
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
    figure = Figure(figsize=(10, 3.6), dpi=110, layout="constrained")
    for axes, task in zip(figure.subplots(1, 2, sharey=True), PENDULUMS, strict=True):
        for name, colour in COLOURS.items():
            for points in curves[name, task]:
                _, seconds, returns, _ = zip(*points, strict=True)
                axes.plot(seconds, returns, color=colour, alpha=0.7, marker=".", linewidth=1)
        axes.axhline(SOLVED, color="grey", linestyle="--", linewidth=1)
        axes.set(title=task, xscale="log", xlabel="training seconds, one thread (log scale)")
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("mean return of 20 episodes")
    figure.axes[0].legend([Line2D([], [], color=colour) for colour in COLOURS.values()], COLOURS)
    figure.savefig(common.DOCS / "time_to_solve.png")


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--peer-steps", type=int, default=300_000, help="where the peer gives up")
    arguments = parser.parse_args()
    # Seed by seed, so that a slow spell of the machine falls on both sides.
    runs = [(name, task, seed) for seed in SEEDS for task in PENDULUMS[::-1] for name in COLOURS]
    results = common.in_parallel(arguments.jobs, [(run, *x, arguments.peer_steps) for x in runs])
    curves: Curves = {}
    for (name, task, _), points in zip(runs, results, strict=True):
        curves.setdefault((name, task), []).append(points)
    common.publish(
        "time_to_solve",
        [
            "Task",
            "Agent",
            "Thousand steps: median (seeds 0-4)",
            "Seconds",
            "Times slower than rtd3",
        ],
        table(curves),
        f"Run with `--jobs {arguments.jobs} --peer-steps {arguments.peer_steps}`.",
    )
    plot(curves)


if __name__ == "__main__":
    main()
