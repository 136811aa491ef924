"""Steps per second while collecting from 16 pendulums, beside the bare environments."""

import contextlib
import io
import tempfile
import time
from statistics import median

import gymnasium as gym
import numpy as np

import rtd3
from benchmarks import common
from rtd3.training.run import Run

COPIES, STEPS, ROUNDS = 16, 64_000, 7


def bare() -> float:
    """A plain loop over the same environments, with its actions drawn beforehand."""
    envs = [gym.make("Pendulum-v1", disable_env_checker=True) for _ in range(COPIES)]
    actions = np.random.default_rng(0).uniform(-2, 2, (STEPS // COPIES, COPIES, 1)).astype("f")
    for seed, env in enumerate(envs):
        env.reset(seed=seed)
    start = time.perf_counter()
    for row in actions:
        for env, action in zip(envs, row, strict=True):
            if env.step(action)[3]:
                env.reset()
    return STEPS / (time.perf_counter() - start)


class Stopwatch(rtd3.Callback):
    """The whole loop, with its statistics and charts, up to where the first update would be."""

    def every(self, run: Run) -> int:
        return STEPS

    def on_start(self, run: Run) -> None:
        self.start = time.perf_counter()

    def on_steps(self, run: Run) -> None:
        if run.steps == STEPS and not run.stopping:
            self.rate = STEPS / (time.perf_counter() - self.start)
            run.stop()


def collecting(copies: int) -> float:
    """The policy acts at every step, with its noise: there is no warm-up."""
    never = "train.warmup_steps=0", "train.updates_per_step=1e-6", "train.steps=1e7", "eval.every=0"
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        overrides = "env=pendulum", f"env.num_envs={copies}", f"hydra.run.dir={folder}"
        rtd3.train(*overrides, *never, callbacks=[watch := Stopwatch()])
    return watch.rate


if __name__ == "__main__":
    rounds = [(bare(), collecting(COPIES)) for _ in range(ROUNDS)]
    share = median(ours / theirs for theirs, ours in rounds)
    theirs, ours = (median(rates) for rates in zip(*rounds, strict=True))
    name = f"Steps per second from {COPIES} pendulums with no updates, against the bare ones"
    common.publish(
        "collecting",
        ["Measure", "Result"],
        [[name, f"**{share:.2f} times** ({ours:,.0f} against {theirs:,.0f})"]],
    )
