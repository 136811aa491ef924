"""`rtd3 train -m`: Hydra's sweeper and launcher run the jobs, and this says how they ended."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rtd3.cli.job import Job
from rtd3.config.compose import compose, multirun, without_env
from rtd3.config.overrides import first_choice, key_of, normalise, quoted
from rtd3.config.sources import Sources
from rtd3.errors import Interrupted, Rtd3Error
from rtd3.settings.keys import check_key, flatten, matters
from rtd3.system.files import exclusive
from rtd3.system.imports import require
from rtd3.system.process import SECONDS_APART, stop_signals
from rtd3.system.progress import say

# A word in the name of a launcher or a sweeper: the extra that brings it, and its module.
_PLUGINS = {
    "joblib": ("sweep", "hydra_joblib_launcher"),
    "optuna": ("sweep", "hydra_optuna_sweeper"),
    "ray": ("ray", "hydra_ray_launcher"),
    "slurm": ("slurm", "hydra_submitit_launcher"),
    "submitit": ("slurm", "hydra_submitit_launcher"),
}


def main(overrides: list[str], sources: Sources) -> int:
    overrides = [normalise(override) for override in overrides]
    plugins = _plugins(overrides)
    first = compose(choices := [*filter(None, map(first_choice, overrides))], sources)
    overrides = without_env(first, choices, sources) + overrides
    for key in flatten(first.values):
        check_key(key)
    if first.values["resume"] not in (None, "auto"):
        raise Rtd3Error(
            "To continue a sweep, repeat its command with resume=auto hydra.sweep.dir=FOLDER."
        )
    folder = first.sweep_dir
    overrides = [x for x in overrides if key_of(x) != "hydra.sweep.dir"]
    overrides.append(quoted("hydra.sweep.dir", folder))
    if "optuna" in plugins and "hydra.sweeper.direction" not in map(key_of, overrides):
        overrides.append("hydra.sweeper.direction=maximize")

    with exclusive(folder / ".sweep.lock", folder):
        for stale in folder.glob(".jobs_*"):  # This also stops what is left of a killed sweep.
            shutil.rmtree(stale, ignore_errors=True)
        job = Job(
            Path(tempfile.mkdtemp(prefix=".jobs_", dir=folder)),
            Path.cwd(),
            [str(Path(entry).resolve()) for entry in sys.path],
            None if "slurm" in plugins else (socket.gethostname(), os.getpid()),
        )
        job.go_ahead.touch()
        say(f"Sweeping in {folder}")
        try:
            with _stopping(job) as signals:
                os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
                multirun(job, overrides, sources)
        finally:
            files = sorted(job.records.glob("*.json"), key=lambda file: int(file.stem))
            records = {file.stem: json.loads(file.read_bytes()) for file in files}
            shutil.rmtree(job.records, ignore_errors=True)

    if signals:
        say(
            f'Stopped. To continue, repeat the command with: resume=auto hydra.sweep.dir="{folder}"'
        )
        raise Interrupted(signals[0])
    if "optuna" in plugins:
        _say_best(list(records.values()))
    failed = [
        f"\n  job {number} ({' '.join(record['overrides'])}): {record['error']}"
        for number, record in records.items()
        if record["error"]
    ]
    say(
        f"{len(records) - len(failed)} of {len(records)} jobs finished. "
        f'Compare them with: rtd3 report run="{folder}"'
    )
    if failed:
        raise Rtd3Error(f"{len(failed)} of the jobs failed:{''.join(failed)}")
    return 0


def _plugins(overrides: list[str]) -> set[str]:
    found = set()
    for override in overrides:
        if key_of(override) in ("launcher", "search", "hydra/launcher", "hydra/sweeper"):
            for word in _PLUGINS.keys() & override.partition("=")[2].split("_"):
                extra, module = _PLUGINS[word]
                require(override, extra, f"hydra_plugins.{module}")
                found.add(word)
    return found


@contextlib.contextmanager
def _stopping(job: Job) -> Iterator[list[int]]:
    """On a signal, let the jobs save and return: a launcher that is interrupted kills them."""
    received: list[int] = []
    times: list[float] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        times.append(time.monotonic())
        job.go_ahead.unlink(missing_ok=True)
        # A second signal means that a job hangs, and a third that the launcher does.
        if times[-1] - times[0] > SECONDS_APART:
            job.give_up.touch()
            for each in previous:
                signal.signal(each, signal.default_int_handler)

    previous = {number: signal.signal(number, stop) for number in stop_signals()}
    try:
        yield received
    except Exception:
        if not received:  # Ctrl-C also reaches a launcher's workers, which it may not survive.
            raise
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _say_best(records: list[dict[str, Any]]) -> None:
    scored = [record for record in records if record["score"] is not None]
    if scored:
        best = max(scored, key=lambda record: record["score"])
        overrides = [
            x
            for x in best["overrides"]
            if matters(key := key_of(x)) and key not in ("launcher", "search")
        ]
        say(
            f"Best final return: {best['score']:.6g}, in {best['folder']}. The best of many "
            "single runs is partly luck, so confirm it on other seeds. "
            f"Its settings:\n{shlex.join(overrides)}"
        )
