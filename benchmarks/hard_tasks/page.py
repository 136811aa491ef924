"""The tables and the picture, from the stored results."""

from collections.abc import Iterable
from statistics import fmean

from matplotlib.figure import Figure

from benchmarks import common
from benchmarks.hard_tasks.runs import HERE, OCCLUDED, PEER, TASKS, Result, stored

Results = dict[str, list[Result]]


def final(result: Result, measure: str = "mean_return") -> float:
    return fmean(getattr(point, measure) for point in result.curve[-3:])


def kept(result: Result) -> float:
    """The last three evaluations, as a share of the best three in a row."""
    returns = [point.mean_return for point in result.curve]
    starts = range(max(len(returns) - 2, 1))  # `--steps` can leave fewer than three.
    return final(result) / max(fmean(returns[i : i + 3]) for i in starts)


def each(values: Iterable[float], style: str = ".0f") -> str:
    return ", ".join(format(value, style) for value in values) or "not run"


def effort(seeds: list[Result]) -> list[object]:
    ends = [result.curve[-1] for result in seeds]
    return [len(seeds), each(x.step / 1000 for x in ends), each(x.seconds / 60 for x in ends)]


_EFFORT = ["Seeds", "Thousand steps", "Minutes"]


def occluded(results: Results) -> str:
    rows: list[list[object]] = []
    scores = []
    for name, (baseline, best) in OCCLUDED.items():
        seeds, score = results[name], ""
        if seeds:
            scores.append(fmean(map(final, seeds)) / best)
            score = f"**{scores[-1]:.2f}**"
        own = each(map(final, seeds)), score, each(map(kept, seeds), ".0%"), *effort(seeds)[1:]
        rows.append([f"`{name}`", *own, baseline, best])
    header = ["`env=`", "Return", "Score", "Of its best", *_EFFORT[1:], "MF-RNN", "RESeL"]
    mean = f"**{fmean(scores):.2f}** over {len(scores)} tasks" if scores else "not known"
    return f"{common.table(header, rows)}\n\nThe mean score is {mean}."


def fetch_push(results: Results) -> str:
    seeds = results["fetch_push"]
    reached = (common.first(x.curve, lambda point: point.success >= 0.9) for x in seeds)
    success = each((final(result, "success") for result in seeds), ".0%")
    first = ", ".join(f"{point.step / 1000:.0f}" if point else "-" for point in reached)
    header = [*_EFFORT, "Success", "Thousand steps to the first 90%"]
    return common.table(header, [[*effort(seeds), success, first]])


def fully_observed(results: Results) -> str:
    agents = {"locomotion": "rtd3", PEER: "Stable-Baselines3's TD3"}
    rows = [
        [label, *effort(results[x]), each(map(final, results[x]))] for x, label in agents.items()
    ]
    return common.table(["Agent", *_EFFORT, "Return"], rows)


def machines(results: Results) -> str:
    tasks: dict[str, set[str]] = {}
    for name, seeds in results.items():
        for result in seeds:
            tasks.setdefault(result.machine, set()).add(name)
    rows = [[machine, ", ".join(f"`{x}`" for x in sorted(tasks[machine]))] for machine in tasks]
    return common.table(["Measured on", "Runs"], rows)


def plot(results: Results) -> None:
    figure = Figure(figsize=(13, 5.2), dpi=100, layout="constrained")
    panels = [*list(OCCLUDED)[::2], "locomotion", *list(OCCLUDED)[1::2], "fetch_push"]
    for axes, name in zip(figure.subplots(2, 5).flat, panels, strict=True):
        lines = [(name, "rtd3", "C0")]
        lines += [(PEER, "SB3's TD3", "C1")] * (name == "locomotion")
        measure = "success" if name == "fetch_push" else "mean_return"
        for task, label, colour in lines:
            for i, result in enumerate(results[task]):
                points = [(point.step / 1000, getattr(point, measure)) for point in result.curve]
                axes.plot(*zip(*points, strict=True), f"{colour}.-", label="" if i else label)
        for label, style, level in zip(
            ("MF-RNN", "RESeL"), (":", "--"), OCCLUDED.get(name, ()), strict=False
        ):
            axes.axhline(level, color="grey", linestyle=style, label=label)
        axes.set(title=name, xlabel="thousand steps", ylabel=measure.removeprefix("mean_"))
        axes.set_xlim(left=0)
        axes.grid(alpha=0.3)
        if name in ("ant_p", "locomotion") and results[name]:
            axes.legend(fontsize="small")
    figure.savefig(HERE / "curves.png")


def write() -> None:
    results = {name: stored(name) for name in TASKS}
    for section in (occluded, fetch_push, fully_observed, machines):
        common.replace_section(HERE / "README.md", section.__name__, section(results))
    plot(results)
