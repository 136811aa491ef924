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

COPIES, TURN, TURNS = 16, 3200, 60


class Turns(rtd3.Callback):
    """After each turn of the whole training loop, as many steps of the bare environments."""

    def __init__(self) -> None:
        self.envs = [gym.make("Pendulum-v1", disable_env_checker=True) for _ in range(COPIES)]
        for seed, env in enumerate(self.envs):
            env.reset(seed=seed)
        shape = TURN // COPIES, COPIES, 1
        self.actions = np.random.default_rng(0).uniform(-2, 2, shape).astype(np.float32)
        self.vector = gym.make_vec("Pendulum-v1", COPIES, "sync")
        self.vector.reset(seed=0)
        self.seconds: list[np.ndarray] = []  # of the training loop, the plain one and the vector

    def step_period(self, run: Run) -> int:
        return TURN

    def on_steps(self, run: Run) -> None:
        if run.steps % TURN:
            return
        if run.steps:
            times = [self.start, time.perf_counter()]
            for row in self.actions:
                for env, action in zip(self.envs, row, strict=True):
                    if env.step(action)[3]:
                        env.reset()
            times.append(time.perf_counter())
            for row in self.actions:
                self.vector.step(row)
            self.seconds.append(np.diff([*times, time.perf_counter()]))
        if len(self.seconds) == TURNS:
            run.stop()
        self.start = time.perf_counter()


def measure() -> list[list[str]]:
    """The policy acts at every step, with its noise. The first update would come after the end."""
    never = "train.warmup_steps=0", "train.updates_per_step=1e-6", "train.steps=1e7", "eval.every=0"
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        overrides = (
            "env=pendulum",
            "recipe=plain",
            f"env.num_envs={COPIES}",
            f"hydra.run.dir={folder}",
        )
        rtd3.train(*overrides, *never, callbacks=[turns := Turns()])
    ours, *bare = TURN / np.array(turns.seconds).T
    names = "a plain loop over the environments", "Gymnasium's `SyncVectorEnv`"
    return [
        [
            f"Steps per second from {COPIES} pendulums, against {name}",
            f"**{median(ours / theirs):.2f} times** "
            f"({median(ours):,.0f} against {median(theirs):,.0f})",
        ]
        for name, theirs in zip(names, bare, strict=True)
    ]


if __name__ == "__main__":
    common.publish("collecting", ["Measure", "Result"], measure())
