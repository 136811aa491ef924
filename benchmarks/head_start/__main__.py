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
        obs, reward, *_ = plant.step(controller.act(obs))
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
    worst = [[max(column) for column in zip(*x["costs"], strict=True)] for x in runs]
    beyond = (sum(cost > -2 * mark for cost, _ in x["costs"]) for x in runs)
    own = (sum(cost > -2 * mark for _, cost in x["costs"]) for x in runs)
    return [
        [
            "The heater with a PI controller",
            f"The policy's return when the warm-up ends (the controller's: {mark:.1f})",
            listed((x["returns"][0] for x in runs), ".1f"),
        ],
        ["", "After 10,000 steps", listed((x["returns"][-1] for x in runs), ".1f")],
        ["", "The highest cost of the 100 training episodes", listed((x[0] for x in worst), ".0f")],
        ["", "The controller's highest on those episodes", listed((x[1] for x in worst), ".0f")],
        [
            "",
            "Episodes that cost more than twice its mean; its own",
            f"{listed(beyond)}; {listed(own)}",
        ],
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


SPARSE = {
    "stand": (f"env={TASKS}:SparsePendulum env.keep=[0,1]", tasks.SparsePendulum, tasks.swing_up),
    "goal": ("env=rtd3.envs.probes:PointGoal", PointGoal, tasks.steer),
}
PACE = "train.steps=10000 eval.every=2000 eval.episodes=50"


def shown(name: str, overrides: str, seed: int) -> list[common.Point]:
    env, make, control = SPARSE[name]
    episodes = tasks.record(make(), control, range(20 * seed, 20 * seed + 20))
    own = f"{env} {PACE} data.share=0.5 seed={seed} {overrides}"  # Its folder is named by these.
    return common.evaluations(train(own, episodes=episodes))


def _sparse(name: str, title: str) -> list[Row]:
    each, alone = [shown(name, "", seed) for seed in SEEDS], curves(f"{SPARSE[name][0]} {PACE}")
    return [
        [
            title,
            "Success offline, from 20 demonstrations",
            listed((x[0].success for x in each), ".0%"),
        ],
        ["", "After 10,000 steps", listed((x[-1].success for x in each), ".0%")],
        ["", "After 10,000 steps without them", listed((x[-1].success for x in alone), ".0%")],
    ]


def _to(mark: float) -> Callable[[common.Point], bool]:
    return lambda point: point.mean_return >= mark


NOISY = (
    f"env={TASKS}:noisy_pendulum env.keep=[0,1] train.steps=12000 eval.every=1000 eval.episodes=20"
)


def privileged() -> list[Row]:
    told, alone = curves(f"{NOISY} env.privileged=[2,3,4]"), curves(NOISY)
    mark = fmean(map(final, alone))
    return [
        [
            "A noisy pendulum without its velocity",
            "Return after 12,000 steps",
            listed(map(final, alone), ".0f"),
        ],
        ["", f"To their mean, {mark:.0f}", reached(alone, _to(mark))],
        ["", "The same with `env.privileged`", reached(told, _to(mark))],
        ["", "Its return after 12,000 steps", listed(map(final, told), ".0f")],
    ]


LATE = (
    f"env=Pendulum-v1 env.wrappers=[{TASKS}:Late] "
    "eval.every=500 eval.episodes=20 train.target_return=-200"
)


def adapted(overrides: str, seed: int) -> list[common.Point]:
    origin = train(f"env=Pendulum-v1 train.steps=5000 eval.every=0 seed={seed}")
    return curve(f"{LATE} init={origin} seed={seed} {overrides}")


def late() -> list[Row]:
    begun, fresh = [adapted("", seed) for seed in SEEDS], curves(LATE)
    return [
        [
            "A pendulum whose actions become 4 steps late",
            "To -200, with `init=` from 5,000 steps without the delay",
            reached(begun, _to(-200)),
        ],
        ["", "A fresh run", reached(fresh, _to(-200))],
        ["", "To -250, with `init=`", reached(begun, _to(-250))],
        ["", "A fresh run", reached(fresh, _to(-250))],
    ]


ROWS = {
    "heater": heater,
    "pendulum": lambda: _offline("pendulum"),
    "cartpole": lambda: _offline("cartpole"),
    "stand": lambda: _sparse("stand", "A pendulum that pays only at the top, without its velocity"),
    "goal": lambda: _sparse("goal", "A small goal anywhere in a cube, without hindsight"),
    "privileged": privileged,
    "late": late,
}

if __name__ == "__main__":
    main("head_start", __doc__, ROWS)
