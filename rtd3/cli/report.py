"""`rtd3 report`."""

from pathlib import Path

from rtd3.config.compose import compose
from rtd3.config.sources import Sources
from rtd3.errors import Rtd3Error
from rtd3.report import table
from rtd3.report.ranking import rank
from rtd3.report.runs import find_runs
from rtd3.settings.parsing import to_settings
from rtd3.system.files import replacing, write_text
from rtd3.system.imports import require
from rtd3.system.progress import say


def main(overrides: list[str], sources: Sources) -> int:
    settings = to_settings(compose(overrides, sources).values)
    if settings.run is None:
        raise Rtd3Error("Say which folder to read: rtd3 report run=outputs/SWEEP")
    root = Path(settings.run).expanduser()
    if not root.is_dir():
        raise Rtd3Error(f"run={root} is not a folder. Give one that has runs below it.")
    runs, others = find_runs(root)
    rankings, repeats = rank(runs, settings.train.target_return)
    table.show(rankings)
    for path, why in sorted((others | repeats).items()):
        say(f"{path}: {why}")
    if not rankings:
        raise Rtd3Error(f"There is no finished run with evaluations below {root}.")
    if all(group.target is None for ranking in rankings for group in ranking.groups):
        say("For steps and seconds to a target, add train.target_return=RETURN.")

    out = Path(settings.out).expanduser() if settings.out else root
    write_text(out / "report.csv", table.to_csv(rankings))
    say(f"Wrote {out / 'report.csv'}")
    require("curves.png", "plot", "matplotlib")
    from rtd3.report import curves

    with replacing(out / "curves.png") as file:
        curves.draw(rankings, file)
    cut = f", with the first {curves.MAX_PANELS} environments" * (len(rankings) > curves.MAX_PANELS)
    say(f"Wrote {out / 'curves.png'}{cut}")
    return 0
