"""What an update, a step, and the replay cost. Run it on an idle machine."""

import gc
import tempfile
import time
from collections.abc import Callable
from statistics import median

import gymnasium as gym
import psutil
import torch
from stable_baselines3 import TD3

import rtd3
from benchmarks import common, peers
from rtd3.training.trainer import Trainer

Row = tuple[str, str]
LARGE = (
    "replay.batch_size=32",
    "replay.sequence_length=64",
    "model.hidden_size=128",
    "model.head_sizes=[128,128]",
)


def seconds_each(*timed: tuple[Callable[[], object], int], rounds: int = 9) -> list[float]:
    """Median seconds per call of each (function, calls per round). The functions take turns."""
    samples: list[list[float]] = [[] for _ in timed]
    for _ in range(rounds + 1):
        for (function, calls), times in zip(timed, samples, strict=True):
            start = time.perf_counter()
            for _ in range(calls):
                function()
            times.append((time.perf_counter() - start) / calls)
    return [median(times[1:]) for times in samples]


def collected(steps: int, *overrides: str) -> Trainer:
    trainer = common.trainer("recipe=plain", *overrides)
    for _ in range(steps):
        trainer.collect(trainer.steps + 1)
    return trainer


def one_step(trainer: Trainer) -> Callable[[], object]:
    return lambda: (trainer.collect(trainer.steps + 1), trainer.learn(report=False))


def useful_flops(trainer: Trainer, steps: float) -> float:
    """Of one update's matrix products on `steps` trained steps: no padding, nothing done twice.

    A pass costs 2 per weight and row. A backward pass costs as much again for the weights, and
    again for the inputs.
    """

    def cost(module: torch.nn.Module) -> int:
        return 2 * sum(x.numel() for name, x in module.named_parameters() if "weight" in name)

    online, replay, delay = (
        trainer.learner.online,
        trainer.replay,
        trainer.settings.algo.policy_delay,
    )
    encoder, actor, critics = cost(online.actor_encoder), cost(online.actor), cost(online.critics)
    other_steps = replay.batch_size * (2 * replay.burn_in + replay.n_step)
    actor_step = 3 * actor - cost(online.actor.layers[0]) + 2 * critics / online.critics.count
    return steps * (4 * encoder + 4 * critics + actor + actor_step / delay) + other_steps * encoder


def update_efficiency(name: str, calls: int, *overrides: str) -> Row:
    trainer = collected(5000, *overrides)
    batches = [trainer.replay.sample()[0] for _ in range(calls)]
    flops = useful_flops(trainer, sum(len(batch.places) for batch in batches) / calls)
    a, out = torch.randn(1024, 1024), torch.empty(1024, 1024)
    total, product = seconds_each(
        (lambda: [trainer.learner.update(batch) for batch in batches], 1),
        (lambda: torch.mm(a, a, out=out), 10),
    )
    ours, limit = flops * calls / total / 1e9, 2 * 1024**3 / product / 1e9
    detail = f"{1000 * total / calls:.1f} ms, {ours:.0f} of {limit:.0f} GFLOP/s"
    return (
        f"An update's useful FLOP/s as a share of `torch.mm`'s, {name}",
        f"**{ours / limit:.0%}** ({detail})",
    )


def against_sb3() -> Row:
    ours = collected(
        1000,
        *("env=HalfCheetah-v5", "model.lstm=false", "model.head_sizes=[256,256]"),
        *("replay.batch_size=256", "replay.sequence_length=1", "train.updates_per_step=1"),
    )
    theirs = TD3(
        "MlpPolicy",
        gym.make("HalfCheetah-v5"),
        learning_starts=1000,
        policy_kwargs={"net_arch": [256, 256]},
        device="cpu",
    )
    theirs.learn(1000)
    a, b = seconds_each(
        (one_step(ours), 100), (lambda: theirs.learn(100, reset_num_timesteps=False), 1)
    )
    name = "Steps per second with `model.lstm=false`, against Stable-Baselines3's TD3"
    return name, f"**{b / 100 / a:.2f} times** ({1 / a:.0f} against {100 / b:.0f})"


def full_replay() -> list[Row]:
    env = "env=rtd3.envs.probes:ConstantReward", "env.kwargs.length=200", "recipe=plain"
    source = collected(2000, *env[:2])
    trainers = [
        [
            common.trainer(*env, f"replay.prioritized={on}", f"replay.capacity={n}")
            for n in (10**5, 10**6)
        ]
        for on in (False, True)
    ]
    rows = []
    for pair, kind in zip(trainers, ("uniform", "prioritised"), strict=True):
        for trainer in pair:
            one_step(source)()  # Whatever torch allocates at its first update is not the replay's.
            gc.collect()
            before = psutil.Process().memory_info().rss
            for step in range(trainer.settings.replay.capacity):
                trainer.collect(trainer.steps + 1)
                if step % 1000 == 0:
                    trainer.replay.sample()
            grown = psutil.Process().memory_info().rss - before
        small, large = seconds_each(*((one_step(trainer), 200) for trainer in pair), rounds=15)
        own = sum(array.nbytes for array in pair[1].replay.store._arrays().values())
        rows += [
            (
                f"Time per step with a million steps in the replay against 100,000, {kind}",
                f"**{large / small:.2f} times** ({1000 * large:.2f} ms)",
            ),
            (
                f"Memory of that replay against its arrays of steps, {kind}",
                f"**{grown / own - 1:+.1%}** ({grown / 10**6:.0f} bytes per step)",
            ),
        ]
    return rows


def policy_step() -> Row:
    with tempfile.TemporaryDirectory() as folder:
        policy = rtd3.load(
            rtd3.train(
                "recipe=plain", "train.steps=1100", "eval.every=0", f"hydra.run.dir={folder}"
            )
        )
    peer, obs = peers.recurrent_ppo("pendulum_p", 0), peers.pendulum("pendulum_p").reset(seed=0)[0]
    _, state = peer.predict(obs, deterministic=True)
    ours, theirs = seconds_each(
        (lambda: policy.act(obs), 5000), (lambda: peer.predict(obs, state, deterministic=True), 500)
    )
    name = "A policy step against `RecurrentPPO.predict`, both with an LSTM of 64"
    return (
        name,
        f"**{theirs / ours:.1f} times quicker** ({1e6 * ours:.0f} against {1e6 * theirs:.0f} µs)",
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    measured = [
        update_efficiency("`recipe=plain`", 100),
        update_efficiency("`recipe=large`", 100, "recipe=large", "env=HalfCheetah-v5"),
        update_efficiency("32 windows of 64 steps, LSTM 128, heads 128x128", 10, *LARGE),
        against_sb3(),
        policy_step(),
        *full_replay(),
    ]
    common.publish("costs", ["Measure", "Result"], measured)
