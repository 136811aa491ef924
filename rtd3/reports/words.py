"""Numbers and commands as a verdict writes them."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from statistics import fmean

from rtd3.evaluation.intervals import mean_interval


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


def with_interval(returns: Sequence[float]) -> str:
    if min(returns) == max(returns):
        return figure(returns[0]) + " (every time)" * (len(returns) > 1)
    low, high = map(figure, mean_interval(returns))
    return f"{figure(fmean(returns))} (95% interval {low} to {high})"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def command(name: str, values: dict[str, object], more: Sequence[str] = ()) -> str:
    """Quoted for this system's shell."""
    words = ["rtd3", name, *(f"{key}={value}" for key, value in values.items()), *more]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
