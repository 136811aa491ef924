"""How often a verdict finds fault with the suite's runs that reached their mark. It resumes."""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, as_completed
from statistics import fmean
from typing import Any

from benchmarks import common
from benchmarks.suite import results
from benchmarks.suite.__main__ import overrides_of, stored
from benchmarks.suite.tasks import COLUMNS, TASKS
from rtd3.config.saved import on_top, saved_values
from rtd3.reports.examining import Request, examine
from rtd3.runs.folder import RunFolder
from rtd3.runs.outcome import read_outcome
from rtd3.system.files import write_text

FILE = results.HERE / "results/alarms.json"


def reached(task: str, curve: list[float]) -> bool:
    return fmean(curve[-3:]) >= TASKS[task].mark


def judged(task: str, seed: int) -> dict[str, Any]:
    """A stored result has only its curve, so the run is made again if its folder is gone."""
    folder = results.trained(task, overrides_of(task, "defaults", seed))
    request = Request(lambda file, inside: on_top(saved_values(file, inside), []), memory=False)
    verdict = examine(read_outcome(RunFolder(folder)), [], request)
    assert verdict.trial, verdict.left_out
    curve = TASKS[task].results(folder)
    return {"reached": reached(task, curve), "findings": [x.name for x in verdict.findings]}


def summary(found: dict[str, Any]) -> str:
    good = {run: x["findings"] for run, x in found.items() if x["reached"]}
    alarms = [f"{run}: {', '.join(names)}" for run, names in good.items() if names]
    quiet = f"**{len(good) - len(alarms)} of the {len(good)}**"
    text = f"{quiet} runs that reached their mark have no finding."
    return text + f" The others: {'; '.join(alarms)}." * bool(alarms)


def main() -> None:
    jobs = common.parser(__doc__).parse_args().jobs
    found = json.loads(FILE.read_bytes()) if FILE.exists() else {}
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        running = {
            pool.submit(judged, task, seed): name
            for task in TASKS
            for seed in range(COLUMNS["defaults"].seeds)
            if (name := f"{task}, seed {seed}") not in found
            and (result := stored(task, "defaults", seed))
            and reached(task, result["results"])
        }
        for future in as_completed(running):
            found[running[future]] = future.result()
            print(running[future], future.result(), flush=True)
            write_text(FILE, json.dumps(found, indent=1, sort_keys=True) + "\n")
    common.replace_section(results.HERE / "README.md", "alarms", summary(found))


if __name__ == "__main__":
    main()
