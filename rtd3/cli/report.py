"""`rtd3 report`."""

from pathlib import Path

from rtd3.config.compose import compose
from rtd3.config.overrides import key_of
from rtd3.config.saved import saved_values, to_play
from rtd3.config.sources import Sources
from rtd3.errors import Rtd3Error
from rtd3.report import table
from rtd3.report.examining import Request
from rtd3.report.overview import Overview
from rtd3.report.ranking import Ranking
from rtd3.settings.keys import under
from rtd3.settings.parsing import to_settings
from rtd3.system.files import replacing, write_text
from rtd3.system.imports import require
from rtd3.system.process import StopRequest
from rtd3.system.progress import say


def main(overrides: list[str], sources: Sources) -> int:
    settings = to_settings(compose(overrides, sources).values)
    if settings.run is None:
        raise Rtd3Error("Say which folder to read: rtd3 report run=outputs/RUN_OR_SWEEP")
    root = Path(settings.run).expanduser()
    if not root.is_dir():
        raise Rtd3Error(f"run={root} is not a folder. Give one that has runs below it.")
    overview = Overview(root, settings.train.target_return)
    rankings = overview.rankings
    table.show(rankings)
    for path, why in sorted(overview.notes.items()):
        say(f"{path}: {why}")
    if not overview.sections:
        raise Rtd3Error(f"There is no run that can be read below {root}.")
    if rankings and all(group.target is None for x in rankings for group in x.groups):
        say("For steps and seconds to a target, add train.target_return=RETURN.")

    out = Path(settings.out).expanduser() if settings.out else root
    if rankings:
        write_text(out / "report.csv", table.to_csv(rankings))
        say(f"Wrote {out / 'report.csv'}")
    playing = [x for x in overrides if under(key_of(x), "env", "eval", "data.controller")]
    request = Request(
        lambda file, inside: to_play(saved_values(file, inside), playing, sources),
        overrides=tuple(playing),
        changes=tuple(x for x in playing if under(key_of(x), "env", "eval.env_kwargs")),
        episodes=settings.eval.episodes if "eval.episodes" in map(key_of, playing) else None,
    )
    with StopRequest(at_once=True):
        overview.examine(request, say)

    require("report.html, like curves.png,", "plot", "matplotlib", "jinja2")
    from rtd3.report import page

    if rankings:
        _write_curves(rankings, out / "curves.png")
    write_text(out / "report.html", page.render(overview))
    say(f"Wrote {out / 'report.html'}")
    return 0


def _write_curves(rankings: list[Ranking], path: Path) -> None:
    from rtd3.report import curves

    with replacing(path) as file:
        curves.draw(rankings, file)
    cut = f", with the first {curves.MAX_PANELS} environments" * (len(rankings) > curves.MAX_PANELS)
    say(f"Wrote {path}{cut}")
