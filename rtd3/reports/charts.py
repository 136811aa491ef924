"""The page's charts, and curves.png. Draw and save them within `style`."""

import base64
import contextlib
import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullLocator

from rtd3.evaluation.intervals import interquartile_interval, interquartile_mean, mean_interval
from rtd3.evaluation.rollout import mean_info
from rtd3.reports.overview import Section
from rtd3.reports.ranking import Group
from rtd3.reports.reliance import Reliance
from rtd3.reports.robustness import Variation
from rtd3.reports.traces import Trace
from rtd3.reports.trial import Trial
from rtd3.reports.values import Values
from rtd3.reports.verdict import Verdict
from rtd3.reports.yardsticks import CONSTANT, CONTROLLER, RANDOM, UNTRAINED

MOST_ENVIRONMENTS, _MOST_LINES = 24, 10
COLOURS = [matplotlib.colors.to_hex(x) for x in matplotlib.colormaps["tab10"](range(_MOST_LINES))]
_BLUE, _ORANGE, _GREY = COLOURS[0], COLOURS[1], "#59636e"
_STYLES: dict[str, Any] = {RANDOM: ":", UNTRAINED: (0, (1, 4)), CONSTANT: "-.", CONTROLLER: "--"}
_AXES = {"steps": "environment steps", "seconds": "seconds of training"}
_MOST_POINTS, _MOST_UNFINISHED, _MOST_BANDS, _MOST_LIMITS = 300, 20, 2, 6
PAGE_STYLE = {
    "svg.fonttype": "none",  # The browser's fonts have more letters.
    "svg.hashsalt": "rtd3",
    "font.size": 10,
    "legend.fontsize": 8.5,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@contextlib.contextmanager
def style(parameters: Any = None) -> Iterator[None]:
    """A dollar sign in a user's setting is text, and a letter that the font lacks is no error."""
    with matplotlib.rc_context(parameters), warnings.catch_warnings():
        matplotlib.rcParams["text.parse_math"] = False
        warnings.filterwarnings("ignore", "Glyph")
        yield


def as_uri(figure: Figure) -> str:
    """An SVG image that stands in the page itself."""
    file, no_metadata = io.BytesIO(), dict.fromkeys(("Date", "Creator", "Type", "Format"))
    figure.savefig(file, format="svg", metadata=no_metadata)
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"


def _axes(x: str, y: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5, 3.1), layout="constrained")
    axes = figure.add_subplot(xlabel=x, ylabel=y)
    if x == _AXES["steps"]:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return figure, axes


def _add_baselines_and_legend(axes: Axes, baselines: dict[str, float]) -> None:
    for who, level in baselines.items():
        axes.axhline(level, color=_GREY, linestyle=_STYLES[who], label=who)
    if axes.get_legend_handles_labels()[0]:
        axes.legend()


def _thinned(values: np.ndarray) -> np.ndarray:
    """Long curves become the means of runs of points."""
    parts = np.array_split(values, min(len(values), _MOST_POINTS))
    return np.array([part.mean() for part in parts])


def _plot_group(axes: Axes, group: Group, against: str, band: float, **line: Any) -> None:
    """A setting's learning curve, and its interval as a band with the opacity `band`."""
    x, returns = group.curves(against)
    line.setdefault("marker", "o" if len(x) == 1 else None)
    (drawn,) = axes.plot(x, interquartile_mean(returns), **line)
    if band and len(group.runs) > 1:
        low, high = interquartile_interval(returns)
        axes.fill_between(x, low, high, color=drawn.get_color(), alpha=band, lw=0)


def _error_bar(returns: list[float]) -> float:
    return abs(mean_interval(returns)[1] - fmean(returns)) if len(returns) > 1 else 0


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
            mean, error = fmean(trial.returns), _error_bar(trial.returns)
            at = np.interp(trial.steps, run.steps, x)
            label = f"{trial.checkpoint} on new episodes"
            axes.errorbar(at, mean, error, fmt="D", color=_ORANGE, capsize=4, label=label)
    axes.set_xlim(left=0)
    _add_baselines_and_legend(axes, verdict.baselines)
    return figure


def comparison(section: Section, against: str) -> Figure:
    """The page's table is the legend. Only the best settings have their intervals as bands."""
    figure, axes = _axes(_AXES[against], "return (IQM over seeds)")
    for number, run in enumerate(section.unfinished[:_MOST_UNFINISHED]):
        curve = map(_thinned, (getattr(run, against), run.returns))
        axes.plot(*curve, color=_GREY, alpha=0.4, lw=0.8, label=None if number else "unfinished")
    for rank, (group, colour) in enumerate(zip(section.groups, COLOURS, strict=False)):
        band = 0.12 if rank < _MOST_BANDS else 0
        _plot_group(axes, group, against, band, color=colour, zorder=20 - rank)
    _add_baselines_and_legend(axes, section.best.baselines)
    return figure


def curves(sections: list[Section]) -> Figure:
    """curves.png: a panel per environment, and a line and a band per setting."""
    columns = min(len(sections), 2)
    rows = math.ceil(len(sections) / columns)
    figure = Figure(figsize=(7 * columns, 4.2 * rows), dpi=110, layout="constrained")
    for number, section in enumerate(sections, 1):
        axes, groups = figure.add_subplot(rows, columns, number), section.groups
        for group in groups[:_MOST_LINES]:
            label = textwrap.fill(f"{group.label} (n={len(group.runs)})", 70, max_lines=3)
            _plot_group(axes, group, "steps", 0.2, marker=".", label=label)
        cut = f" (best {_MOST_LINES} of {len(groups)})" * (len(groups) > _MOST_LINES)
        axes.set_title(textwrap.fill(section.environment + cut, 70, max_lines=3))
        axes.set(xlabel=_AXES["steps"], ylabel="return (IQM, 95% interval)")
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    return figure


def held_out(trial: Trial) -> Figure:
    shown = trial.yardsticks | {"the policy": trial.returns}
    figure, axes = _axes("return: each episode, and the mean", "")
    for row, (name, returns) in enumerate(shown.items()):
        colour, mean = _ORANGE if name == "the policy" else _GREY, fmean(returns)
        spread = np.linspace(-0.25, 0.05, len(returns))
        axes.plot(returns, row + spread, ".", color=colour, alpha=0.6)
        axes.errorbar(mean, row + 0.2, xerr=_error_bar(returns), fmt="D", color=colour, capsize=4)
    axes.set_yticks(range(len(shown)), [textwrap.fill(x.removeprefix("the "), 13) for x in shown])
    axes.set_ylim(-0.5, len(shown) - 0.5)
    return figure


def memory(verdict: Verdict) -> Figure:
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
    _add_baselines_and_legend(axes, verdict.baselines)
    return figure


def _label(text: str, most: int = 20) -> str:
    text = "".join(x if x.isprintable() else " " for x in text)  # XML holds no others.
    return text if len(text) < most else f"{text[: most - 14]}…{text[-12:]}"


def reliance(found: Reliance) -> Figure:
    names = sorted(found.losses, key=lambda name: fmean(found.losses[name]))
    figure, axes = _axes("return lost without it, with a 95% interval", "")
    figure.set_figheight(1 + 0.25 * max(len(names), 3))
    means, errors = ([f(found.losses[name]) for name in names] for f in (fmean, _error_bar))
    axes.barh(range(len(names)), means, 0.6, xerr=errors, color=_BLUE, ecolor=_GREY)
    axes.set_ylim(-1, len(names))
    axes.set_yticks(range(len(names)), [_label(name, 28) for name in names])
    return figure


def variations(found: Sequence[Variation]) -> Figure:
    """A column for each argument: the returns, and below them each number that has a limit."""
    limits = [*found[0].limits.items()][:_MOST_LIMITS]
    figure = Figure(figsize=(5 * len(found), 3.1 + 1.6 * len(limits)), layout="constrained")
    heights = [2, *[1] * len(limits)]
    grid = figure.subplots(
        len(heights), len(found), sharex="col", squeeze=False, height_ratios=heights
    )
    for own, (top, *others) in zip(found, grid.T, strict=True):
        places = range(len(own.values))
        both = ("the policy", own.policy, _ORANGE), (CONTROLLER, own.controller, _GREY)
        for who, each, colour in both[: 1 + own.has_controller]:
            returns = [[x.total_reward for x in episodes] for episodes in each]
            means, errors = ([*map(f, returns)] for f in (fmean, _error_bar))
            top.errorbar(places, means, errors, fmt="o-", color=colour, capsize=4, label=who)
            for axes, (name, _) in zip(others, limits, strict=True):
                axes.plot([mean_info(x).get(name, math.nan) for x in each], "o-", color=colour)
        for axes, (name, limit) in zip(others, limits, strict=True):
            axes.axhline(limit, color=COLOURS[3], linestyle="--")
            axes.set_ylabel(_label(name.removeprefix("info/")))
        top.set_ylabel("return")
        top.legend()
        [top, *others][-1].set_xticks(places, [_label(str(x)) for x in own.values])
        [top, *others][-1].set_xlabel(_label(own.name, 40))
    return figure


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
    line: Any = {"marker": ".", "drawstyle": "steps-mid"} if len(steps) < 40 else {}
    column = figure.subplots(len(shown), sharex=True)
    for axes, (name, channels) in zip(column, shown.items(), strict=True):
        for label, values in channels.items():
            axes.plot(steps, np.insert(values, gaps, np.nan), lw=1, label=_label(label), **line)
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


def calibration(values: Values) -> Figure:
    figure, axes = _axes("discounted return that followed", "the critics' value")
    earned, expected = np.concatenate(values.earned), np.concatenate(values.expected)
    axes.plot(earned, expected, ".", color=_BLUE, alpha=0.5)
    ends = [min(*earned, *expected), max(*earned, *expected)]
    axes.plot(ends, ends, color=_GREY, lw=1, label="exact")
    axes.legend()
    return figure
