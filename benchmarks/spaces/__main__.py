"""Images, masks and mixed actions, on the defaults."""

import subprocess
import sys
import tempfile
import time

from benchmarks import common
from benchmarks.spaces import masked_peer
from benchmarks.trials import SEEDS, Row, curve, curves, final, kept, listed, main, reached
from rtd3.envs.probes import Dispatch
from rtd3.planning.footprint import replay_bytes_per_step

ENVS, PROBES = "benchmarks.spaces.envs", "rtd3.envs.probes"


def pixels() -> list[Row]:
    task = f"env={ENVS}:pixel_pendulum eval.episodes=20 eval.every=2000 train.target_return=-250"
    solved = reached(curves(f"{task} train.steps=50000"), lambda x: x.mean_return >= -250)
    blind = curve(f"{task} train.steps=20000 eval.every=5000 model.lstm=false seed=0")
    best = max(point.mean_return for point in blind)
    return [
        ["Pendulum from single 48x48 frames", "To -250", solved],
        ["", "Without memory, the best of 20,000 steps", f"{best:.0f} (seed 0)"],
    ]


@kept
def _first_step(*task: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.time()
        command = "train", *task, f"callbacks=[{ENVS}:FirstStep]", f"hydra.run.dir={folder}"
        said = subprocess.check_output([sys.executable, "-m", "rtd3", *command], text=True)
    return float(said.partition("first step at ")[2].split()[0]) - start


def frames() -> list[Row]:
    task = f"env={ENVS}:pixel_pendulum", "env.kwargs.side=84"
    trainer = common.trainer(*task, "replay.capacity=1000")
    share = replay_bytes_per_step(trainer.settings, trainer.replay.store.columns) / (84 * 84 * 3)
    return [
        ["A replay of 84x84x3 frames", "Its bytes over the frames' own", f"{share:.3f}"],
        ["", "From the command to the first step", f"{_first_step(*task):.1f} s"],
    ]


def grid() -> list[Row]:
    task = f"env=minigrid:MiniGrid-MemoryS7-v0 env.wrappers=[{ENVS}:PaidIsSuccess]"
    each = curves(
        f"{task} train.steps=500000 eval.every=20000 eval.episodes=100 train.target_return=0.89"
    )
    return [
        ["MiniGrid-MemoryS7", "To 90% success", reached(each, lambda x: x.success >= 0.9)],
        ["", "The last evaluation's success", listed((x[-1].success for x in each), ".0%")],
    ]


def masks() -> list[Row]:
    env, best, episodes = Dispatch(), 0.0, 100
    for seed in range(10_000, 10_000 + episodes):  # No action changes which machines are free.
        env.reset(seed=seed)
        best += sum(env.step(env.free.argmax())[4]["best"] for _ in range(env.jobs)) / episodes
    each = curves(f"env={PROBES}:Dispatch train.steps=60000 eval.episodes={episodes}")
    peers = [
        [common.Point(*x) for x in masked_peer.curve(seed, episodes, 0.95 * best, 300_000)]
        for seed in SEEDS
    ]

    def near(point: common.Point) -> bool:
        return point.mean_return >= 0.95 * best

    def shares(runs: list[list[common.Point]]) -> str:
        return listed((final(x) / best for x in runs), ".1%")

    return [
        ["Dispatch, with masks", "To 95% of the optimum", reached(each, near)],
        ["", "Of the optimum, after 60,000 steps", shares(each)],
        ["", "MaskablePPO with 20 stacked frames, to 95%", reached(peers, near)],
        ["", "Of the optimum, at its end or after 300,000 steps", shares(peers)],
    ]


def panel() -> list[Row]:
    each = curves(f"env={PROBES}:Panel train.steps=80000 eval.every=4000 eval.episodes=100")
    return [
        [
            "Ten switches and two dials",
            "To 95% of the optimum",
            reached(each, lambda x: x.mean_return >= 9.5),
        ],
        ["", "Of the optimum, after 80,000 steps", listed((final(x) / 10 for x in each), ".1%")],
    ]


ROWS = {
    "pixels": pixels,
    "frames": frames,
    "grid": grid,
    "masks": masks,
    "panel": panel,
}

if __name__ == "__main__":
    main("spaces", __doc__, ROWS)
