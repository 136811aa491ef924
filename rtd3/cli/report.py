"""`rtd3 report`."""

import html
from dataclasses import dataclass
from pathlib import Path

from rtd3.cli.from_python import named
from rtd3.config.compose import compose
from rtd3.config.overrides import key_of
from rtd3.config.saved import saved_values, to_play
from rtd3.config.sources import Sources
from rtd3.envs.make import EnvFactory
from rtd3.errors import Rtd3Error
from rtd3.reports import table
from rtd3.reports.examining import Request
from rtd3.reports.overview import Overview
from rtd3.settings.keys import under
from rtd3.settings.parsing import to_settings
from rtd3.system.files import read_text, replacing, write_text
from rtd3.system.imports import require
from rtd3.system.process import StopRequest
from rtd3.system.progress import say


@dataclass(frozen=True)
class Report:
    page: Path
    findings: list[str]  # of the runs that were looked at closely, each with what to try

    def _repr_html_(self) -> str:
        """A notebook shows the page. In a frame, its style stays its own."""
        page = html.escape(read_text(self.page))
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:800px;border:0"></iframe>'


def main(overrides: list[str], sources: Sources) -> int:
    report(overrides, sources)
    return 0


def report(
    overrides: list[str], sources: Sources | None, factory: EnvFactory | None = None
) -> Report:
    if isinstance(factory, str):
        overrides, factory = named(overrides, factory)
    settings = to_settings(compose(overrides, sources).values)
    if settings.run is None:
        raise Rtd3Error("Say which folder to read: rtd3 report run=outputs/RUN_OR_SWEEP")
    root = Path(settings.run).expanduser()
    if not root.is_dir():
        raise Rtd3Error(f"run={root} is not a folder. Give one that has runs below it.")
    overview = Overview(root, settings.train.target_return)
    ranked = [section for section in overview.sections if section.groups]
    if is_sweep := len(overview.runs) > 1:
        table.show(ranked)
    for path, why in sorted(overview.notes.items()):
        say(f"{path}: {why}")
    if not overview.sections:
        raise Rtd3Error(f"There is no run that can be read below {root}.")
    if is_sweep and ranked and all(group.target is None for x in ranked for group in x.groups):
        say("For steps and seconds to a target, add train.target_return=RETURN.")

    out = Path(settings.out).expanduser() if settings.out else root
    if ranked:
        write_text(out / "report.csv", table.to_csv(ranked))
        say(f"Wrote {out / 'report.csv'}")
    playing = [x for x in overrides if under(key_of(x), "env", "eval", "data.controller")]
    request = Request(
        lambda file, inside: to_play(saved_values(file, inside), playing, sources),
        {override: key_of(override) for override in playing},
        factory=factory,
    )
    with StopRequest(at_once=True):
        overview.examine(request)

    require("report.html, like curves.png,", "plot", "matplotlib")
    from rtd3.reports import charts, page

    if drawn := ranked[: charts.MOST_ENVIRONMENTS]:
        with charts.style(), replacing(out / "curves.png") as file:
            charts.curves(drawn).savefig(file, format="png")
        cut = f", with the first {len(drawn)} environments" * (len(ranked) > len(drawn))
        say(f"Wrote {out / 'curves.png'}{cut}")
    write_text(out / "report.html", page.render(overview))
    say(f"Wrote {out / 'report.html'}")
    found = (finding for section in overview.examined for finding in section.best.findings)
    return Report(
        (out / "report.html").absolute(), [f"{x.sentence} Try: {x.command}" for x in found]
    )
