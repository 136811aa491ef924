"""What the compiled kernels gain over a commit without them. Run it on an idle machine."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from benchmarks import common

UPDATES = {
    "of `recipe=plain`": "env=pendulum_p recipe=plain",
    "of that with the default core": "env=pendulum_p recipe=plain model.core=lstm+lru",
    "of `recipe=large`": "env=HalfCheetah-v5 recipe=large",
}
THREADED = {
    "`recipe=large`": UPDATES["of `recipe=large`"],
    "48x48 images": "env=benchmarks.spaces.envs:pixel_pendulum",
    "layers of 256": "env=HalfCheetah-v5 recipe=large model.head_sizes=[256,256]",
}
ROUNDS, SEEDS = 40, range(3)
# It runs under either commit's code, and times some updates whenever it is sent a line.
PROGRAM = """
import sys, time, torch
from benchmarks import common
trainer = common.trainer(*sys.argv[1:], "train.warmup_steps=5000")
torch.set_num_threads(trainer.settings.threads)
while trainer.steps < 5000:
    trainer.collect(5000)
for _ in sys.stdin:
    start = time.perf_counter()
    trainer._update(20, False)
    print("seconds", (time.perf_counter() - start) / 20, flush=True)
"""
Side = tuple[Path, str]  # the code, and the overrides


@contextlib.contextmanager
def updater(code: Path, overrides: str) -> Iterator[Callable[[], float]]:
    command = [sys.executable, "-c", PROGRAM, *overrides.split()]
    env = os.environ | {"PYTHONPATH": str(code), "OPENBLAS_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, cwd=code, env=env, **pipes) as process:

        def seconds() -> float:
            print(file=process.stdin, flush=True)
            return float(next(x for x in process.stdout if x.startswith("seconds")).split()[1])

        yield seconds


def cell(slow: list[float], quick: list[float]) -> str:
    ratio = median(a / b for a, b in zip(slow, quick, strict=True))
    return (
        f"**{ratio:.2f} times** ({1000 * median(quick):.1f} against {1000 * median(slow):.1f} ms)"
    )


def in_turns(slow: Side, quick: Side) -> str:
    with updater(*slow) as first, updater(*quick) as second:
        turns = [(first(), second()) for _ in range(ROUNDS + 1)][1:]
    return cell(*map(list, zip(*turns, strict=True)))


def until_first_step(code: Path, cache: str) -> float:
    """With evaluation off, the first step is the first of training, after all preparation."""
    train = "train.py", "env=benchmarks.probes:FirstStep", "recipe=plain", "eval.every=0"
    env = os.environ | {"PYTHONPATH": str(code), "NUMBA_CACHE_DIR": cache}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        start, command = time.time(), [sys.executable, *train, f"hydra.run.dir={folder}"]
        return (
            float(subprocess.check_output(command, text=True, cwd=code, env=env).split()[-1])
            - start
        )


def start_up(before: Path) -> list[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as cache:
        turns = [[until_first_step(x, cache) for x in (before, common.ROOT)] for _ in range(8)]
    theirs, ours = (median(x) for x in zip(*turns[1:], strict=True))
    return [
        (
            "From the command to the first step",
            f"**{ours - theirs:.2f} s longer** ({ours:.1f} s in all)",
        ),
        (
            "The same on a new machine, where the kernels are compiled",
            f"{turns[0][1]:.0f} s in all",
        ),
    ]


def speed(before: Path, commit: str) -> None:
    rows = [
        (f"An update {name}", in_turns((before, overrides), (common.ROOT, overrides)))
        for name, overrides in UPDATES.items()
    ]
    rows += start_up(before)
    for name, overrides in THREADED.items():
        sides = ((common.ROOT, f"{overrides} threads={n}") for n in (1, 2))
        rows.append((f"Today's update with two threads against one: {name}", in_turns(*sides)))
    common.publish("kernels", ["Measure", "Result"], rows, f"Against commit `{commit}`.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", default="b603811", help="the commit")
    commit = parser.parse_args().against
    with common.checked_out(commit) as before:
        speed(before, commit)


if __name__ == "__main__":
    main()
