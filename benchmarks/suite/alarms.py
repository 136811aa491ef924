"""How often a verdict finds fault with the suite's runs that reached their mark. It resumes."""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks import common
from benchmarks.suite import results
from benchmarks.suite.__main__ import overrides_of, stored
from benchmarks.suite.tasks import COLUMNS, TASKS
from rtd3.config.saved import on_top, saved_values
from rtd3.evaluation.rollout import Rollout
from rtd3.reports.examining import Request, examine
from rtd3.runs.folder import RunFolder
from rtd3.runs.outcome import read_outcome
from rtd3.runs.saved_policy import SavedPolicy
from rtd3.spaces.ranges import Guard
from rtd3.spaces.ranges import guarded as numbers_of
from rtd3.system.files import write_text

EPISODES = 100
FILE = results.HERE / "results/alarms.json"


def reached(task: str, curve: list[float]) -> bool:
    return fmean(curve[-3:]) >= TASKS[task].mark


def judged(task: str, seed: int) -> dict[str, Any]:
    """A stored result has only its curve, so the run is made again if its folder is gone."""
    folder = results.trained(task, overrides_of(task, "defaults", seed))
    request = Request(lambda file, inside: on_top(saved_values(file, inside), []), is_whole=False)
    verdict = examine(read_outcome(RunFolder(folder)), [], request)
    assert verdict.trial, verdict.left_out
    curve = TASKS[task].results(folder)
    findings = [x.name for x in verdict.findings]
    return {"reached": reached(task, curve), "findings": findings, **guarded(task, seed, folder)}


def guarded(task: str, seed: int, folder: Path) -> dict[str, Any]:
    """How many new episodes the guard flags, and how many wrong readings it lets pass."""
    saved, env = SavedPolicy.read(folder), common.decided(*overrides_of(task, "defaults", seed))[1]
    policy, obs, flagged, passed = saved.policy(), saved.layout.obs, 0, []
    for episode in range(20_000, 20_000 + EPISODES):
        rollout = Rollout(policy, env, episode)
        odd, ended, values = False, False, obs.read(rollout.obs)
        while not ended:
            ended = rollout.advance(0).ended
            odd |= bool(policy.unfamiliar)
        flagged += odd
    guard = Guard(obs, saved.ranges or {})
    for index, leaf, _ in numbers_of(obs):
        for i in range(leaf.size):
            for wrong in -9999, *[values[index][i] + 273.15] * (task == "Reactor"):
                changed = [x[None].astype(float) for x in values]
                changed[index][0, i] = wrong
                passed.append(not guard.unfamiliar(changed)[0])
    return {"flagged": flagged, "wrong": len(passed), "passed": sum(passed)}


def summary(found: dict[str, Any]) -> str:
    good = {run: x["findings"] for run, x in found.items() if x["reached"]}
    alarms = [f"{run}: {', '.join(names)}" for run, names in good.items() if names]
    quiet = f"**{len(good) - len(alarms)} of the {len(good)}**"
    text = f"{quiet} runs that reached their mark have no finding."
    text += f" The others: {'; '.join(alarms)}." * bool(alarms)
    flagged, wrong, passed = (
        sum(x[key] for x in found.values()) for key in ("flagged", "wrong", "passed")
    )
    return (
        f"{text}\n\nTheir guards flag **{flagged} of {EPISODES * len(found):,}** ordinary "
        f"episodes, and **{wrong - passed} of {wrong}** wrong readings."
    )


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--kept", action="store_true", help="only the runs whose folders are there")
    given = parser.parse_args()
    found = json.loads(FILE.read_bytes()) if FILE.exists() else {}
    with ProcessPoolExecutor(given.jobs, multiprocessing.get_context("spawn")) as pool:
        running = {
            pool.submit(judged, task, seed): name
            for task in TASKS
            for seed in range(COLUMNS["defaults"].seeds)
            if (name := f"{task}, seed {seed}") not in found
            and (result := stored(task, "defaults", seed))
            and reached(task, result["results"])
            and (
                not given.kept
                or results.folder_of(task, overrides_of(task, "defaults", seed)).exists()
            )
        }
        for future in as_completed(running):
            found[running[future]] = future.result()
            print(running[future], future.result(), flush=True)
            write_text(FILE, json.dumps(found, indent=1, sort_keys=True) + "\n")
    common.replace_section(results.HERE / "README.md", "alarms", summary(found))


if __name__ == "__main__":
    main()
