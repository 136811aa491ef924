"""Numbers and commands as a verdict writes them."""

import os
import shlex
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from statistics import fmean

from rtd3.evaluation.intervals import mean_interval

_KEYWORDS = ContextVar[list[str] | None]("keywords", default=None)  # None in a shell


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


def with_interval(returns: Sequence[float]) -> str:
    if min(returns) == max(returns):
        return figure(returns[0]) + " (every time)" * (len(returns) > 1)
    low, high = map(figure, mean_interval(returns))
    return f"{figure(fmean(returns))} (95% interval {low} to {high})"


def listed(names: Sequence[str], most: int = 8) -> str:
    shown = [*names[:most], *[f"{len(names) - most} more"] * (len(names) > most)]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


@contextmanager
def in_python(factory: str | None) -> Iterator[None]:
    """Commands become calls, which pass on any `factory` that no override can name."""
    before = _KEYWORDS.set([f"env={factory}"] if factory else [])
    try:
        yield
    finally:
        _KEYWORDS.reset(before)


def command(name: str, values: dict[str, object], more: Sequence[str] = ()) -> str:
    """Quoted for this system's shell, or as a call where Python has asked."""
    words = [*(f"{key}={value}" for key, value in values.items()), *more]
    if (keywords := _KEYWORDS.get()) is not None:
        arguments = [*(repr(word.removeprefix("run=")) for word in words), *keywords]
        return f"rtd3.{'evaluate' if name == 'eval' else name}({', '.join(arguments)})"
    words = ["rtd3", name, *words]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def agent_call(folder: object, overrides: Iterable[str]) -> str:
    """The `rtd3.Agent` that goes on in that folder."""
    return f"rtd3.Agent({', '.join(['...', *map(repr, overrides)])}, folder={str(folder)!r})"
