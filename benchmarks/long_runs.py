"""Long episodes, parallel workers and jobs, kills, and checkpoints of a full replay."""

import argparse
import contextlib
import csv
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path
from unittest import mock

import psutil
import torch

import rtd3
from benchmarks import common
from rtd3.runs import checkpoints

RTD3 = [sys.executable, "-m", "rtd3"]
ENDLESS = (
    "env=rtd3.envs.probes:ConstantReward",
    "env.kwargs.reward=0.1",
    "eval.every=0",
    "recipe=plain",
)
HEADER = ["Measure", "Result"]


def command(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak resident megabytes of an rtd3 command."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([*RTD3, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.05)
    assert process.returncode == 0
    return time.perf_counter() - start, peak / 1e6


def long_episode(folder: Path) -> None:
    small = "model.hidden_size=16", "model.head_sizes=[]"  # It still takes a quarter of an hour.
    run, rows = rtd3.train(*ENDLESS, *small, "train.steps=1100", f"hydra.run.dir={folder}/run"), []
    for steps in (100_000, 50_000_000):
        out = folder / f"{steps}.csv"
        _, peak = command(
            "eval", f"run={run}", "eval.episodes=1", f"eval.max_steps={steps}", f"out={out}"
        )
        (episode,) = csv.DictReader(out.read_text(encoding="utf-8").splitlines())
        rows.append([f"{steps:,}", f"{peak:.1f}", episode["return"], float(Fraction(0.1) * steps)])
    common.publish("long_episode", ["Steps", "Peak memory, MB", "Return", "Exact return"], rows)


def workers(folder: Path) -> None:
    run = rtd3.train(*ENDLESS, "train.steps=1100", f"hydra.run.dir={folder}/run")
    episodes = f"run={run}", "eval.episodes=2", "eval.max_steps=2000000", "overwrite=true"
    one, two = (command("eval", *episodes, f"eval.workers={n}")[0] for n in (1, 2))
    result = f"**{one / two:.2f} times quicker** ({two:.0f} s against {one:.0f} s)"
    common.publish(
        "workers",
        HEADER,
        [["Two episodes of 2 million steps: two workers against one", result]],
    )


def sweep(folder: Path) -> None:
    """The sweep in docs/sweeps.md, and its picture."""
    jobs = (
        "train",
        "-m",
        "env=pendulum_p",
        "recipe=plain",
        "train.steps=6000",
        "model.lstm=true,false",
        "seed=0,1,2,3,4",
    )
    one, two = (
        command(*jobs, f"launcher={x}", f"hydra.sweep.dir={folder}/{x}")[0]
        for x in ("basic", "joblib")
    )
    subprocess.run(
        [*RTD3, "report", f"run={folder}/joblib", "train.target_return=-200"], check=True
    )
    shutil.copy(folder / "joblib/curves.png", common.DOCS / "sweep.png")
    result = f"**{one / two:.2f} times quicker** ({two:.0f} s against {one:.0f} s)"
    common.publish(
        "sweep",
        HEADER,
        [["A sweep of ten runs: `launcher=joblib` against one job at a time", result]],
    )


def kills(folder: Path) -> None:
    job = [
        "recipe=plain",
        "train.steps=6000",
        "checkpoint.every=70",
        "eval.episodes=2",
        "eval.every=250",
        "resume=auto",
    ]
    whole, killed = rtd3.train(*job, f"hydra.run.dir={folder}/whole"), folder / "killed"
    rng, count = random.Random(0), 0
    while count < 20:
        process = subprocess.Popen(
            [*RTD3, "train", *job, f"hydra.run.dir={killed}"], stdout=subprocess.PIPE
        )
        assert process.stdout is not None
        process.stdout.readline()  # It has started up.
        time.sleep(rng.uniform(0, 0.8))
        assert process.poll() is None
        process.kill()
        process.communicate()
        count += 1
    reached = json.loads((killed / "summary.json").read_bytes())["steps"]
    rtd3.train(f"resume={killed}")

    a, b = (
        checkpoints.load(run / "checkpoints/last.pt")["training"]["algorithm"]["modules"]
        for run in (whole, killed)
    )
    tables = [
        [
            row[:2] + row[3:]
            for row in csv.reader((run / "eval.csv").read_text("utf-8").splitlines())
        ]
        for run in (whole, killed)
    ]
    same = all(torch.equal(a[name], b[name]) for name in a) and tables[0] == tables[1]
    name = f"Weights and `eval.csv` after {count} kills within the first {reached:,} of 6,000 steps"
    common.publish("kills", HEADER, [[name, "**identical**" if same else "**different**"]])


def checkpointing(folder: Path) -> None:
    """Fills the replay by warming up, then trains and counts the time inside every save."""
    fill = *ENDLESS, "env.kwargs.length=200", "train.warmup_steps=1000000", "train.steps=1000010"
    run = rtd3.train(*fill, f"hydra.run.dir={folder}/run")
    before, saves, save = json.loads((run / "summary.json").read_bytes()), [], checkpoints.save

    def timed(*arguments: object) -> None:
        start = time.perf_counter()
        save(*arguments)  # type: ignore[arg-type]
        saves.append(time.perf_counter() - start)

    with mock.patch.object(checkpoints, "save", timed):
        rtd3.train(f"resume={run}", "train.steps=1060000")
    seconds = (
        json.loads((run / "summary.json").read_bytes())["train_seconds"] - before["train_seconds"]
    )
    size = (run / "checkpoints/last.pt").stat().st_size / 1e6
    result = (
        f"**{sum(saves) / seconds:.1%}** ({len(saves)} saves of {size:.0f} MB in {seconds:.0f} s)"
    )
    common.publish(
        "checkpointing",
        HEADER,
        [["Training time spent saving, with a million steps in the replay", result]],
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (long_episode, workers, sweep, kills, checkpointing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for name, part in parts.items():
        if only in (None, name):
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
