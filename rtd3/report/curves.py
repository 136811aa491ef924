"""The learning curves: a panel per environment, a line and a band per setting."""

import math
import textwrap
import warnings
from typing import BinaryIO

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from rtd3.report.ranking import Group, Ranking
from rtd3.verdict.intervals import interquartile_interval, interquartile_mean

MAX_PANELS, MAX_LINES, _MAX_POINTS = 24, 10, 100


def aligned(group: Group, against: str = "steps") -> tuple[np.ndarray, np.ndarray]:
    """Steps or seconds `[N]`, and returns `[N, seeds]`. A run that stopped early keeps its last."""
    curves = [(getattr(run, against), run.returns) for run in group.runs]
    x = np.unique(np.concatenate([own for own, _ in curves]))
    if len(x) > _MAX_POINTS:
        x = np.linspace(x[0], x[-1], _MAX_POINTS)
    return x, np.stack([np.interp(x, *curve) for curve in curves], axis=1)


# A dollar sign in a user's setting is text, and a letter that the font lacks is no error.
@matplotlib.rc_context({"text.parse_math": False})
def draw(rankings: list[Ranking], file: BinaryIO) -> None:
    rankings = rankings[:MAX_PANELS]
    columns = min(len(rankings), 2)
    rows = math.ceil(len(rankings) / columns)
    figure = Figure(figsize=(7 * columns, 4.2 * rows), dpi=110, layout="constrained")
    for number, ranking in enumerate(rankings, 1):
        axes = figure.add_subplot(rows, columns, number)
        for group in ranking.groups[:MAX_LINES]:
            steps, returns = aligned(group)
            label = textwrap.fill(f"{group.label} (n={len(group.runs)})", 70, max_lines=3)
            (line,) = axes.plot(steps, interquartile_mean(returns), marker=".", label=label)
            if len(group.runs) > 1:
                low, high = interquartile_interval(returns)
                axes.fill_between(steps, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        cut = f" (best {MAX_LINES} of {len(ranking.groups)})" * (len(ranking.groups) > MAX_LINES)
        axes.set_title(textwrap.fill(ranking.environment + cut, 70, max_lines=3))
        axes.set(xlabel="environment steps", ylabel="return (IQM, 95% interval)")
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(file, format="png")
