"""report.html: one file, with no script and nothing to fetch."""

from pathlib import Path

import jinja2
import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rtd3.reports import charts, ranking, table, words
from rtd3.reports.overview import Overview
from rtd3.reports.traces import MOST_CHANNELS
from rtd3.reports.verdict import Verdict
from rtd3.version import __version__


@charts.style(charts.PAGE_STYLE)
def render(overview: Overview) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {
        "charts": charts,
        "ranking": ranking,
        "table": table,
        "words": words,
        "training_returns": _training_returns,
        "most_channels": MOST_CHANNELS,
        "version": __version__,
    }
    text = templates.get_template("page.html").render(overview=overview)
    return text.encode(errors="replace").decode()  # A folder's name need not be Unicode.


def _training_returns(verdict: Verdict) -> np.ndarray | None:
    """The training episodes' returns, unless some were another task's."""
    if verdict.run.summary.get("earlier_evaluations"):
        return None
    events = EventAccumulator(str(verdict.run.path), {"scalars": 2000}).Reload()
    points = events.Scalars("train/return") if "train/return" in events.Tags()["scalars"] else []
    return np.array([(point.step, point.value) for point in points]).T
