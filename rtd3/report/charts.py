"""The page's charts. Each is an SVG image that stands in the page itself."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import wraps
from statistics import fmean
from typing import Any, ParamSpec

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullLocator

from rtd3.report.curves import MAX_LINES, aligned
from rtd3.report.ranking import Group
from rtd3.runs.outcome import Outcome
from rtd3.verdict.intervals import interquartile_interval, interquartile_mean, mean_interval
from rtd3.verdict.traces import Trace
from rtd3.verdict.values import Values
from rtd3.verdict.verdict import Verdict

COLOURS = [matplotlib.colors.to_hex(x) for x in matplotlib.colormaps["tab10"](range(MAX_LINES))]
_BLUE, _ORANGE, _GREY = COLOURS[0], COLOURS[1], "#59636e"
_STYLES = {"random actions": ":", "the controller": "--"}
_AXES = {"steps": "environment steps", "seconds": "seconds of training"}
_MOST_POINTS, _MOST_UNFINISHED, _MOST_BANDS = 300, 20, 2
_LOOK: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",  # The browser's fonts have more letters.
    "svg.hashsalt": "rtd3",
    "font.size": 10,
    "legend.fontsize": 8.5,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
P = ParamSpec("P")


def _image(draw: Callable[P, Figure]) -> Callable[P, str]:
    @wraps(draw)
    def as_uri(*arguments: P.args, **options: P.kwargs) -> str:
        file = io.BytesIO()
        with matplotlib.rc_context(_LOOK), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            draw(*arguments, **options).savefig(
                file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format"))
            )
        return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"

    return as_uri


def _axes(x: str, y: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5, 3.1), layout="constrained")
    axes = figure.add_subplot(xlabel=x, ylabel=y)
    if x == _AXES["steps"]:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return figure, axes


def _finish(axes: Axes, baselines: dict[str, float]) -> None:
    for who, level in baselines.items():
        axes.axhline(level, color=_GREY, linestyle=_STYLES[who], label=who)
    if axes.get_legend_handles_labels()[0]:
        axes.legend()


def _thinned(values: np.ndarray) -> np.ndarray:
    """Long curves become the means of runs of points."""
    parts = np.array_split(values, min(len(values), _MOST_POINTS))
    return np.array([part.mean() for part in parts])


@_image
def learning(verdict: Verdict, against: str, training: np.ndarray | None = None) -> Figure:
    """`training` is `[2, N]`: steps, and the returns of the exploring agent."""
    run, trial = verdict.run, verdict.trial
    figure, axes = _axes(_AXES[against], "return")
    if training is not None and training.size:
        axes.plot(*map(_thinned, training), color=_GREY, alpha=0.35, label="while exploring")
    if len(run.steps):
        x = getattr(run, against)
        axes.plot(_thinned(x), _thinned(run.returns), ".-", color=_BLUE, label="evaluations")
        if trial and len(trial.returns) > 1:
            mean, at = fmean(trial.returns), np.interp(trial.steps, run.steps, x)
            half = abs(mean_interval(trial.returns)[1] - mean)
            label = f"{trial.checkpoint} on new episodes"
            axes.errorbar(at, mean, half, fmt="D", color=_ORANGE, capsize=4, label=label)
    axes.set_xlim(left=0)
    _finish(axes, verdict.baselines)
    return figure


@_image
def comparison(
    groups: list[Group], unfinished: list[Outcome], baselines: dict[str, float], against: str
) -> Figure:
    """The page's table is the legend. Only the leaders have their intervals as bands."""
    figure, axes = _axes(_AXES[against], "return (IQM over seeds)")
    for number, run in enumerate(unfinished[:_MOST_UNFINISHED]):
        curve = map(_thinned, (getattr(run, against), run.returns))
        axes.plot(*curve, color=_GREY, alpha=0.4, lw=0.8, label=None if number else "unfinished")
    for rank, (group, colour) in enumerate(zip(groups, COLOURS, strict=False)):
        x, returns = aligned(group, against)
        line = "-" if len(x) > 1 else "o"
        axes.plot(x, interquartile_mean(returns), line, color=colour, zorder=20 - rank)
        if len(group.runs) > 1 and rank < _MOST_BANDS:
            axes.fill_between(x, *interquartile_interval(returns), color=colour, alpha=0.12, lw=0)
    _finish(axes, baselines)
    return figure


@_image
def held_out(verdict: Verdict) -> Figure:
    trial = verdict.trial
    assert trial
    rows = {
        "random": trial.chance and trial.chance.returns,
        "controller": trial.controller,
        trial.checkpoint: trial.returns,
    }
    shown = {name: returns for name, returns in rows.items() if returns}
    figure, axes = _axes("return of each episode, and the mean's 95% interval", "")
    for row, (name, returns) in enumerate(shown.items()):
        colour, mean = _ORANGE if name == trial.checkpoint else _GREY, fmean(returns)
        spread = np.linspace(-0.25, 0.05, len(returns))
        axes.plot(returns, row + spread, ".", color=colour, alpha=0.6)
        half = abs(mean_interval(returns)[1] - mean) if len(returns) > 1 else 0
        axes.errorbar(mean, row + 0.2, xerr=half, fmt="D", color=colour, capsize=4)
    axes.set_yticks(range(len(shown)), list(shown))
    axes.set_ylim(-0.5, len(shown) - 0.5)
    return figure


@_image
def reach(verdict: Verdict) -> Figure:
    assert verdict.memory
    spans, returns = zip(*verdict.memory.returns.items(), strict=True)
    figure, axes = _axes("latest steps that it may read (the last point: all)", "return")
    axes.plot(spans, [*map(fmean, returns)], "o-", color=_BLUE, markersize=4)
    if len(returns[0]) > 1:
        low, high = zip(*map(mean_interval, returns), strict=True)
        axes.fill_between(spans, low, high, color=_BLUE, alpha=0.15, lw=0, label="95% interval")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_locator(NullLocator())
    _finish(axes, verdict.baselines)
    return figure


@_image
def episode(trace: Trace) -> Figure:
    figure = Figure(figsize=(5, 5), layout="constrained")
    panels = {
        "observation": trace.observations,
        "action": trace.actions,
        "reward": {"": trace.rewards},
    }
    shown = {name: channels for name, channels in panels.items() if channels}
    gaps = np.flatnonzero(np.diff(trace.steps) > 1) + 1
    steps = np.insert(np.array(trace.steps, float), gaps, np.nan)
    for axes, (name, channels) in zip(
        figure.subplots(len(shown), sharex=True), shown.items(), strict=True
    ):
        for label, values in channels.items():
            text = "".join(x if x.isprintable() else " " for x in label)  # XML holds no others.
            axes.plot(
                steps,
                np.insert(values, gaps, np.nan),
                lw=1,
                marker="." * (len(steps) < 40),
                drawstyle="steps-mid" if len(steps) < 40 else "default",
                label=text if len(text) < 20 else f"{text[:6]}…{text[-12:]}",
            )
        axes.set_ylabel(name)
        if name != "reward":
            axes.legend(
                loc="upper left",
                bbox_to_anchor=(1, 1),
                frameon=False,
                fontsize=7.5,
                handlelength=1,
                labelspacing=0.2,
            )
    axes.set_xlabel("step")
    axes.locator_params("x", integer=True)
    return figure


@_image
def calibration(values: Values) -> Figure:
    figure, axes = _axes("discounted return that followed", "the critics' value")
    earned, expected = np.concatenate(values.earned), np.concatenate(values.expected)
    axes.plot(earned, expected, ".", color=_BLUE, alpha=0.5)
    ends = [min(*earned, *expected), max(*earned, *expected)]
    axes.plot(ends, ends, color=_GREY, lw=1, label="exact")
    axes.legend()
    return figure
