"""Starting from a controller, a log, a simulator that knows more, or a policy: on the defaults."""

from collections.abc import Callable
from statistics import fmean
from typing import Any

import gymnasium as gym

import rtd3
from benchmarks import common
from benchmarks.head_start import tasks
from benchmarks.trials import SEEDS, Row, curve, curves, final, kept, listed, main, reached, train
from examples.heater import Heater
from examples.pi import PI
from rtd3.envs.probes import PointGoal

TASKS = "benchmarks.head_start.tasks"
EVALUATED = range(10_000, 10_020)


def _cost_of_pi(seed: int) -> float:
    plant, controller, cost = Heater(), PI(), 0.0
    (obs, _), _ = plant.reset(seed=seed), controller.reset()
    for _ in range(100):
        obs, reward, *_ = plant.step([controller.act(obs)])
        cost -= reward
    return cost


@kept
def guided(overrides: str) -> dict[str, Any]:
    costs = []

    class Costs(rtd3.Callback):
        def on_episode(self, run: Any, episode: Any) -> None:
            costs.append((-episode.total_reward, _cost_of_pi(episode.seed)))

    task = "env=examples.heater:Heater env.max_episode_steps=100 data.controller=examples.pi:PI"
    run = train(
        f"{task} train.steps=10000 eval.every=1000 eval.episodes=20 {overrides}",
        callbacks=[Costs()],
    )
    return {"costs": costs, "returns": [x.mean_return for x in common.evaluations(run)]}


def heater() -> list[Row]:
    runs = [guided(f"seed={seed}") for seed in SEEDS]
    mark = -fmean(map(_cost_of_pi, EVALUATED))
    worst = (max(cost / own for cost, own in x["costs"]) for x in runs)
    beyond = (sum(cost > 2 * own for cost, own in x["costs"]) for x in runs)
    return [
        [
            "The heater with a PI controller",
            f"Return at the takeover (the controller's: {mark:.1f})",
            listed((x["returns"][0] for x in runs), ".1f"),
        ],
        ["", "After 10,000 steps", listed((x["returns"][-1] for x in runs), ".1f")],
        [
            "",
            "The worst training episode's cost over the controller's on that episode",
            listed(worst, ".2f"),
        ],
        ["", "Episodes of 100 with more than twice its cost", listed(beyond)],
    ]


OFFLINE = {
    "pendulum": ("Pendulum-v1", "[0,1]", tasks.swing_up),
    "cartpole": ("CartPole-v1", "[0,2]", tasks.balance),
}


def logged(name: str, overrides: str, seed: int) -> list[common.Point]:
    env, keep, control = OFFLINE[name]
    episodes = tasks.record(gym.make(env), control, range(50 * seed, 50 * seed + 50))
    task = f"env={env} env.keep={keep} train.steps=5000 eval.every=1000 eval.episodes=20"
    return common.evaluations(train(f"{task} seed={seed} {overrides}", episodes=episodes))


def _offline(name: str) -> list[Row]:
    env, _, control = OFFLINE[name]
    mark, random = (
        fmean(x["rewards"].sum() for x in tasks.record(gym.make(env), how, EVALUATED))
        for how in (control, tasks.at_random)
    )
    each = [logged(name, "", seed) for seed in SEEDS]
    way = ((x[0].mean_return - random) / (mark - random) for x in each)
    return [
        [
            f"{env} without velocities, from 50 episodes",
            f"Offline: the way from random ({random:.0f}) to the controller ({mark:.0f})",
            listed(way, ".0%"),
        ],
        [
            "",
            "The lowest return once online",
            listed((min(p.mean_return for p in x[1:]) for x in each), ".0f"),
        ],
        ["", "After 5,000 steps", listed((x[-1].mean_return for x in each), ".0f")],
    ]


SPARSE = "env=rtd3.envs.probes:PointGoal train.steps=20000 eval.every=2000 eval.episodes=50"


def shown(overrides: str, seed: int) -> list[common.Point]:
    episodes = tasks.record(PointGoal(), tasks.steer, range(20 * seed, 20 * seed + 20))
    return common.evaluations(
        train(f"{SPARSE} data.share=0.5 seed={seed} {overrides}", episodes=episodes)
    )


def sparse() -> list[Row]:
    def success(each: list[list[common.Point]]) -> str:
        return listed((fmean(x.success for x in points[-3:]) for points in each), ".0%")

    return [
        [
            "A sparse goal without hindsight",
            "Success after 20,000 steps, with 20 demonstrations",
            success([shown("", seed) for seed in SEEDS]),
        ],
        ["", "Without them", success(curves(SPARSE))],
    ]


def _to(mark: float) -> Callable[[common.Point], bool]:
    return lambda point: point.mean_return >= mark


NOISY = (
    f"env={TASKS}:noisy_pendulum env.keep=[0,1] train.steps=16000 eval.every=1000 eval.episodes=20"
)


def privileged() -> list[Row]:
    told, alone = curves(f"{NOISY} env.privileged=[2,3,4]"), curves(NOISY)
    mark = fmean(map(final, alone))
    return [
        [
            "A noisy pendulum without its velocity",
            "Return after 16,000 steps",
            listed(map(final, alone), ".0f"),
        ],
        ["", f"To their mean, {mark:.0f}", reached(alone, _to(mark))],
        ["", "The same with `env.privileged`", reached(told, _to(mark))],
        ["", "Its return after 16,000 steps", listed(map(final, told), ".0f")],
    ]


LATE = f"env=Pendulum-v1 env.wrappers=[{TASKS}:Late] eval.every=500 eval.episodes=20 train.target_return=-200"


def adapted(overrides: str, seed: int) -> list[common.Point]:
    origin = train(f"env=Pendulum-v1 train.steps=5000 eval.every=0 seed={seed}")
    return curve(f"{LATE} init={origin} seed={seed} {overrides}")


def late() -> list[Row]:
    return [
        [
            "A pendulum whose actions become 4 steps late",
            "To -200, with `init=` from 5,000 steps without the delay",
            reached([adapted("", seed) for seed in SEEDS], _to(-200)),
        ],
        ["", "A fresh run", reached(curves(LATE), _to(-200))],
    ]


ROWS = {
    "heater": heater,
    "pendulum": lambda: _offline("pendulum"),
    "cartpole": lambda: _offline("cartpole"),
    "sparse": sparse,
    "privileged": privileged,
    "late": late,
}

if __name__ == "__main__":
    main("head_start", __doc__, ROWS)
