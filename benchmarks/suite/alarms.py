"""How often a verdict finds fault with the suite's runs that reached their mark."""

import contextlib
import io
from pathlib import Path
from statistics import fmean

import rtd3
from benchmarks import common
from benchmarks.suite import results
from benchmarks.suite.__main__ import overrides_of, stored
from benchmarks.suite.tasks import COLUMNS, TASKS
from rtd3.config.saved import on_top, saved_values
from rtd3.report.examining import Request, examine
from rtd3.runs.folder import RunFolder
from rtd3.runs.outcome import read_outcome


def judged(task: str, seed: int) -> tuple[str, list[str]]:
    """The run is made again, since a stored result has only its curve."""
    folder = Path(f"outputs/alarms/{task}.{seed}")
    with contextlib.redirect_stdout(io.StringIO()):
        rtd3.train(*overrides_of(task, "defaults", seed), f"hydra.run.dir={folder}", "resume=auto")
    request = Request(lambda file, inside: on_top(saved_values(file, inside), []), memory=False)
    verdict = examine(read_outcome(RunFolder(folder)), [], request)
    assert verdict.trial, verdict.left_out
    return f"{task}, seed {seed}", [finding.name for finding in verdict.findings]


if __name__ == "__main__":
    calls = [
        (judged, task, seed)
        for task in TASKS
        for seed in range(COLUMNS["defaults"].seeds)
        if (result := stored(task, "defaults", seed))
        and fmean(result["results"][-3:]) >= TASKS[task].mark
    ]
    found = common.in_parallel(common.parser(__doc__).parse_args().jobs, calls)
    alarms = [f"{run}: {', '.join(names)}" for run, names in found if names]
    quiet = f"**{len(found) - len(alarms)} of the {len(found)}**"
    text = f"{quiet} runs that reached their mark have no finding."
    text += f" The others: {'; '.join(alarms)}." * bool(alarms)
    common.replace_section(results.HERE / "README.md", "alarms", text)
