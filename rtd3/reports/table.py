"""The rankings as tables: on the screen, and as CSV."""

import csv
import io
import math
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rtd3.reports.overview import Section
from rtd3.reports.ranking import Group, conclusion

_COLUMNS = (
    *("environment", "rank", "settings", "seeds", "iqm_return", "ci_low", "ci_high"),
    *("target_return", "seeds_at_target", "steps_to_target", "seconds_to_target"),
)
HEADINGS = (
    *("rank", "settings", "seeds", "final return (IQM)", "95% interval"),
    *("at target", "steps", "seconds"),
)


def show(sections: list[Section]) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 1000  # A line per row, for grep.
    for section in sections:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False)
        for name in HEADINGS:
            side: Any = "left" if name == "settings" else "right"
            table.add_column(name, justify=side, overflow="fold")
        for rank, group in enumerate(section.groups, 1):
            table.add_row(str(rank), *map(Text, cells(group)))
        several = len(section.groups) > 1
        words = Text(f"{conclusion(section.groups)}\n" * several)
        console.print(Text(section.environment, style="bold"), table, words)


def cells(group: Group) -> list[str]:
    interval = "{:.5g} to {:.5g}".format(*group.interval) if group.interval else "-"
    cost = ["-"] * 3
    if to_target := group.to_target():
        reached, steps, seconds = to_target
        cost[0] = f"{reached}/{len(group.runs)}"
        if math.isfinite(steps):
            cost[1:] = f"{steps:,.0f}", f"{seconds:.1f}"
    return [group.label, str(len(group.runs)), f"{group.score:.5g}", interval, *cost]


def _as_text(text: str) -> str:
    """A spreadsheet shows a cell that starts with an apostrophe as text, and never runs it."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text[:1].isspace()
    return f"'{text}" if is_formula else text


def to_csv(sections: list[Section]) -> str:
    text = io.StringIO()
    text.write(",".join(_COLUMNS) + "\n")
    # All text is quoted, so that a spreadsheet that splits at semicolons cannot split it.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for section in sections:
        for rank, group in enumerate(section.groups, 1):
            interval, cost = group.interval or [None] * 2, group.to_target() or [None] * 3
            numbers = [len(group.runs), group.score, *interval, group.target, *cost]
            finite = [None if x == math.inf else x for x in numbers]
            writer.writerow([_as_text(section.environment), rank, _as_text(group.label), *finite])
    return text.getvalue()
