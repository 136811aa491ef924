"""Steps per second from slow simulators, in processes and on Ray. Run it on an idle machine."""

import contextlib
import functools
import io
import os
import tempfile
import time
from collections.abc import Iterator

import rtd3
from benchmarks import common
from benchmarks.probes import Slow
from rtd3.acting.sources.parallel import order_size
from rtd3.training.run import Run

SECONDS = 8
WAITS = "env.kwargs.least=0.01", "env.kwargs.most=0.01"
VARIES = "env.kwargs.least=0.001", "env.kwargs.most=0.1"
STEPS_PER_UPDATE = 128  # Few updates, so that the simulators set the pace and weights still move.
FEW = f"train.updates_per_step={1 / STEPS_PER_UPDATE}"
OVERLAP = "train.overlap=true"


class Stopwatch(rtd3.Callback):
    """Times whole rounds, once every copy has delivered steps."""

    def __init__(self, copies: int) -> None:
        self.copies, self.unheard, self.marks = copies, set(range(copies)), []

    def step_period(self, run: Run) -> int:
        return self.copies * order_size(run.settings.train, 0)

    def on_steps(self, run: Run) -> None:
        if run.chunk:
            self.unheard -= set(run.chunk.copy.tolist())
        if run.chunk and not (self.unheard or run.steps % self.step_period(run)):
            self.marks.append((run.steps, time.perf_counter()))
            if len(self.marks) > 4 and self.marks[-1][1] - self.marks[3][1] > SECONDS:
                run.stop()

    @property
    def rate(self) -> float:
        """Without the first rounds, which may have been taken while others were starting."""
        (first, start), (last, end) = self.marks[3], self.marks[-1]
        return (last - first) / (end - start)


def rate(*overrides: str, copies: int = 1, backend: str = "inline") -> float:
    task = "env=benchmarks.probes:Slow", "train.slow_after=null", "eval.every=0"
    pace = "train.warmup_steps=0", "train.steps=1e7", "checkpoint.every=0"
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        where = f"env.num_envs={copies}", f"env.backend={backend}", f"hydra.run.dir={folder}"
        rtd3.train(*task, *pace, *where, *overrides, callbacks=[watch := Stopwatch(copies)])
    print(*overrides, copies, backend, f"-> {watch.rate:.1f}", flush=True)
    return watch.rate


def sb3_rate(copies: int) -> float:
    import torch
    from stable_baselines3 import TD3
    from stable_baselines3.common.vec_env import SubprocVecEnv

    torch.set_num_threads(1)
    with contextlib.closing(SubprocVecEnv([functools.partial(Slow, 0.01, 0.01)] * copies)) as envs:
        pace = {"learning_starts": 0, "train_freq": STEPS_PER_UPDATE // copies, "gradient_steps": 1}
        model = TD3("MlpPolicy", envs, policy_kwargs={"net_arch": [64, 64]}, device="cpu", **pace)
        model.learn(4 * STEPS_PER_UPDATE)
        steps, start = 40 * STEPS_PER_UPDATE, time.perf_counter()
        model.learn(steps, reset_num_timesteps=False)
        return steps / (time.perf_counter() - start)


@contextlib.contextmanager
def two_nodes() -> Iterator[None]:
    from ray.cluster_utils import Cluster

    small = {"num_cpus": 1, "object_store_memory": 200_000_000}
    cluster = Cluster(initialize_head=True, head_node_args={**small, "include_dashboard": False})
    try:
        cluster.add_node(**small)
        cluster.wait_for_nodes()
        os.environ["RAY_ADDRESS"] = cluster.address
        yield
    finally:
        os.environ.pop("RAY_ADDRESS", None)
        cluster.shutdown()


def measure() -> Iterator[tuple[str, float, float]]:
    """Each row's name, its steps per second, and those that it is held against."""
    one = rate(*WAITS, FEW)
    yield (
        "8 copies that wait 10 ms, in processes",
        rate(*WAITS, FEW, copies=8, backend="process"),
        one,
    )
    yield "The same in Stable-Baselines3's `SubprocVecEnv`", sb3_rate(8), one
    yield "The same on a local Ray", rate(*WAITS, FEW, copies=8, backend="ray"), one
    with two_nodes():
        yield "32 of them on two Ray nodes", rate(*WAITS, FEW, copies=32, backend="ray"), one
    many = rate(*VARIES, FEW, OVERLAP, copies=8, backend="process")
    yield "8 copies that wait 1 to 100 ms, with `train.overlap`", many, rate(*VARIES, FEW)
    many = rate(*WAITS, OVERLAP, copies=8, backend="process")
    yield (
        "8 copies that wait 10 ms, with `train.overlap` and an update per 2 steps",
        many,
        rate(*WAITS),
    )
    learning = 1 / rate()
    equal = f"env.kwargs.computing={learning}"
    name = f"One copy that computes for {1000 * learning:.1f} ms a step, as the learner does"
    yield f"{name}, with `train.overlap`", rate(equal, OVERLAP, backend="process"), rate(equal)


if __name__ == "__main__":
    rows = [[name, f"{x:,.0f}", f"{one:,.0f}", f"**{x / one:.2f}**"] for name, x, one in measure()]
    header = ["Copies", "Steps per second", "One copy, inline", "Times quicker"]
    common.publish("parallel", header, rows)
