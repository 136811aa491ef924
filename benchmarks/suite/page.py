"""The suite's table and curves, from the stored results."""

from statistics import fmean
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from benchmarks import common
from benchmarks.suite.results import HERE
from benchmarks.suite.tasks import ABLATIONS, COLUMNS, EVALUATIONS, SCREENING, TASKS

# By variant and task, each seed's.
Results = dict[str, dict[str, list[dict[str, Any]]]]


def score(task: str, runs: list[dict[str, Any]]) -> float:
    return fmean(TASKS[task].score(run["results"][-3:]) for run in runs)


def _shown(task: str, runs: list[dict[str, Any]]) -> str:
    """Beside a controller, it also shows a lead."""
    ratio = fmean(TASKS[task].ratio(run["results"][-3:]) for run in runs)
    return f"**{ratio if TASKS[task].controller else score(task, runs):.2f}**"


def _cell(task: str, runs: list[dict[str, Any]]) -> str:
    if not runs:
        return "not run"
    means = [fmean(run["results"][-3:]) for run in runs]
    each = ", ".join(f"{x:.3g}" if abs(x) < 999 else f"{x:.0f}" for x in means)
    facts = [each, f"{fmean(run['seconds'] for run in runs):.0f} s"]
    if TASKS[task].controller:
        ours, theirs = (fmean(run["travel"][i] for run in runs) for i in range(2))
        facts.append(f"travel {ours:.1%} against {theirs:.1%}")
    return f"{_shown(task, runs)} ({'; '.join(facts)})"


def _totals(by_task: dict[str, list[dict[str, Any]]]) -> list[str]:
    scores = [score(task, runs) for task, runs in by_task.items() if runs]
    steady = [TASKS[task].is_steady(x["results"]) for task, runs in by_task.items() for x in runs]
    return [
        f"**{fmean(scores):.2f}** over {len(scores)} tasks",
        f"{sum(x >= 0.8 for x in scores)} of {len(scores)}",
        f"{sum(steady)} of {len(steady)}",
    ]


def write(results: Results) -> None:
    columns = {name: results[name] for name in COLUMNS if any(results[name].values())}
    _write_table(columns)
    _write_ablation(results)
    _draw(columns)


def _ablation_cell(task: str, runs: list[dict[str, Any]] | None) -> str:
    if not runs:
        return "" if runs is None else "not run"
    throughout = fmean(TASKS[task].score([x]) for run in runs for x in run["results"])
    seconds = fmean(run["seconds"] for run in runs)
    return f"{_shown(task, runs)} ({throughout:.2f}; {seconds:.0f} s)"


def _write_ablation(results: Results) -> None:
    labels = {name: x.overrides and f"`{x.overrides}`" for name, x in ABLATIONS.items()}
    rows = [
        [
            label or "The defaults",
            *(_ablation_cell(task, results[name].get(task)) for task in SCREENING),
        ]
        for name, label in labels.items()
    ]
    common.replace_section(HERE / "README.md", "ablation", common.table(["", *SCREENING], rows))


def _write_table(results: Results) -> None:
    rows = [
        [
            name,
            task.thousand_steps,
            task.floor,
            task.mark,
            *(_cell(name, x[name]) for x in results.values()),
        ]
        for name, task in TASKS.items()
    ]
    names = "Mean score", "Tasks with 0.8 or more", "Steady runs"
    for name, *cells in zip(names, *map(_totals, results.values()), strict=True):
        rows.append([name, "", "", "", *cells])
    table = common.table(["Task", "Thousand steps", "Random", "Mark", *results], rows)
    machines = {run["machine"] for x in results.values() for runs in x.values() for run in runs}
    common.replace_section(
        HERE / "README.md", "suite", f"{table}\n\nMeasured on: {'; '.join(sorted(machines))}."
    )


def _draw(results: Results) -> None:
    figure = Figure(figsize=(12, 14), dpi=80, layout="constrained")
    for axes, (name, task) in zip(figure.subplots(7, 4).flat, TASKS.items(), strict=True):
        steps = [task.thousand_steps * (i + 1) / EVALUATIONS for i in range(EVALUATIONS)]
        for colour, by_task in enumerate(results.values()):
            for run in by_task[name]:
                axes.plot(steps, run["results"], color=f"C{colour}", linewidth=1)
        for level in task.floor, task.mark:
            axes.axhline(level, color="grey", linestyle="--", linewidth=1)
        axes.set_title(name, fontsize="medium")
    figure.supxlabel("thousand steps; the dashed lines are random play and the mark")
    lines = [Line2D([], [], color=f"C{colour}") for colour in range(len(results))]
    figure.legend(lines, results, loc="outside upper center", ncols=len(results))
    figure.savefig(HERE / "curves.png")
