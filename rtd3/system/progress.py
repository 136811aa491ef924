"""A progress bar on a terminal or in a notebook, and plain lines elsewhere."""

import html
import sys
import time
from datetime import timedelta
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

_SECONDS_PER_LINE, _SECONDS_PER_DISPLAY = 10, 0.5


class Progress:
    def __init__(self, total: int | None, done: int, unit: str, label: str = "") -> None:
        """A `label` starts every line, and marks output that shares its screen with others'."""
        self._total, self._unit, self._label = total, unit, label
        self._since = time.monotonic(), done
        self._last_line = time.monotonic()
        self._bar: Bar | None = None
        self._cell: Any = None  # the notebook's output that shows it
        self._latest: dict[str, str] | None = None  # what that has yet to show
        if Console().is_jupyter and not label:  # There, rich's bar would need ipywidgets.
            from IPython.display import DisplayHandle

            self._cell = DisplayHandle()
        elif sys.stdout.isatty() and not label:
            text = TextColumn("{task.description}", markup=False)
            self._bar = Bar(BarColumn(20), text, console=Console(), refresh_per_second=4)
            self._task = self._bar.add_task("", total=total, completed=done)

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        if self._cell:
            self._cell.display(self._displayed(self._since[1], ""), raw=True)
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()
        if self._latest:
            self._cell.update(self._latest, raw=True)

    def _displayed(self, done: int, text: str) -> dict[str, str]:
        bar = f'<progress value="{done}" max="{self._total}"></progress> {html.escape(text)}'
        return {"text/html": bar, "text/plain": text}

    def say(self, text: str) -> None:
        if self._bar:
            self._bar.console.print(text, markup=False, highlight=False, soft_wrap=True)
        else:
            say(text, self._label)

    def show(self, done: int, note: str = "") -> None:
        now = time.monotonic()
        parts = [f"{done:,}{f'/{self._total:,}' if self._total else ''} {self._unit}"]
        if done > self._since[1] and now > self._since[0]:
            rate = (done - self._since[1]) / (now - self._since[0])
            parts.append(f"{rate:,.{0 if rate >= 10 else 2}f} {self._unit}/s")
            if self._total:
                parts.append(f"{timedelta(seconds=round((self._total - done) / rate))} left")
        text = "  ".join([*parts, note]).rstrip()
        if self._bar:
            self._bar.update(self._task, completed=done, description=text)
        elif self._cell:
            self._latest = self._displayed(done, text)
            if now - self._last_line >= _SECONDS_PER_DISPLAY:
                self._last_line = now
                self._cell.update(self._latest, raw=True)
        elif now - self._last_line >= _SECONDS_PER_LINE:
            self._last_line = now
            self.say(text)


def say(text: str, label: str = "") -> None:
    """One write per line, so that the lines of parallel jobs do not mingle."""
    sys.stdout.write(f"{label}{text}\n")
    sys.stdout.flush()
