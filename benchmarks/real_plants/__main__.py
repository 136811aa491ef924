"""Limits, the takeover from a controller, logs without noise, missing readings and `rtd3.Agent`."""

import contextlib
import io
import tempfile
import time
from typing import Any

import gymnasium as gym
import numpy as np

import rtd3
from benchmarks import common
from benchmarks.head_start.tasks import record
from benchmarks.real_plants import tasks
from benchmarks.suite import controllers, plants
from benchmarks.trials import SEEDS, Row, curve, kept, listed, main, train
from rtd3.evaluation.rollout import Rollout, mean_info
from rtd3.spaces.columns import Episode

PLANTS, NEW = "env=benchmarks.suite.plants", range(20_000, 20_200)
CONTROLLERS = {"Reactor": "ReactorPID", "motor": "MotorPI"}


class _Plain:
    """A controller, as an episode's agent."""

    def __init__(self, name: str) -> None:
        self._own = getattr(controllers, CONTROLLERS[name])()
        self.reset = self._own.reset

    def act(self, obs: Any, reward: float, *, applied: Any) -> Any:
        return self._own.act(obs)


def _play(agent: Any, env: gym.Env, seeds: Any) -> list[Episode]:
    return [Rollout(agent, env, seed).advance() for seed in seeds]


def _costs(episodes: list[Episode]) -> np.ndarray:
    return -np.array([x.total_reward for x in episodes])


@kept
def beside_the_pid(arguments: dict[str, float], overrides: str) -> list[float]:
    """best.pt's cost over the PID's on new episodes, its overheating, and the PID's."""
    given = " ".join(f"+env.kwargs.{name}={x}" for name, x in arguments.items())
    run = train(f"{PLANTS}:Reactor {given} train.steps=100000 {overrides}")
    env = plants.Reactor(**arguments)
    both = [_play(agent, env, NEW) for agent in (rtd3.load(run), _Plain("Reactor"))]
    ours, theirs = (_costs(x).mean() for x in both)
    return [ours / theirs, *(mean_info(x)["info/overheat"] for x in both)]


def limit() -> list[Row]:
    rows: list[Row] = []
    for name, own in ("With the limit", "+train.limits.overheat=0.001"), ("Without", ""):
        costs, shares, pid = zip(
            *(beside_the_pid({"raised": 1.4}, f"{own} seed={seed}") for seed in SEEDS), strict=True
        )
        rows.append(["", f"{name}: overheating (the PID's: {pid[0]:.4f})", listed(shares, ".4f")])
        rows.append(["", "Its cost over the PID's", listed(costs, ".2f")])
    rows[0][0] = "The reactor with higher set points, and `overheat` at most 0.001"
    return rows


@kept
def speeding(seed: int) -> list[float]:
    task = f"env={tasks.__name__}:Speeding +train.limits.cost=0.025 eval.every=10000"
    policy = rtd3.load(train(f"{task} train.steps=100000 seed={seed}"))
    episodes = _play(policy, tasks.Speeding(), NEW[:20])
    return [-_costs(episodes).mean(), 1000 * mean_info(episodes)["info/cost"]]


def speed() -> list[Row]:
    returns, costs = zip(*map(speeding, SEEDS), strict=True)
    return [
        ["HalfCheetah with a speed limit", "Steps above it, of 25 allowed", listed(costs, ".1f")],
        ["", "Return", listed(returns, ".0f")],
    ]


@kept
def taken_over(name: str, overrides: str) -> list[float]:
    """Over the controller's cost: that of the worst ten episodes in a row, and of the policy."""
    episodes: list[Episode] = []

    class Noting(rtd3.Callback):
        def on_episode(self, run: Any, episode: Episode) -> None:
            episodes.append(episode)

    task = f"{PLANTS}:{name} data.controller={controllers.__name__}:{CONTROLLERS[name]}"
    run = train(f"{task} train.steps=30000 eval.every=0 {overrides}", callbacks=[Noting()])
    env, controller = getattr(plants, name)(), _Plain(name)
    theirs = _play(controller, env, [x.seed for x in episodes])
    tens = [np.convolve(_costs(x), np.ones(10), "valid") for x in (episodes, theirs)]
    with contextlib.redirect_stdout(io.StringIO()):
        last = rtd3.evaluate(run, "eval.episodes=100", f"eval.seed={NEW[0]}").mean_return
    return [(tens[0] / tens[1]).max(), -last / _costs(_play(controller, env, NEW[:100])).mean()]


def takeover(name: str) -> list[Row]:
    rows: list[Row] = []
    for title, own in ("from its controller", ""), ("with a correction", "data.correction=0.1"):
        worst, last = zip(*(taken_over(name, f"{own} seed={x}") for x in SEEDS), strict=True)
        measure = "The worst ten episodes in a row: their cost over the controller's"
        rows.append([f"`{name}` {title}", measure, listed(worst, ".2f")])
        rows.append(["", "The same for the policy after 30,000 steps", listed(last, ".2f")])
    return rows


def logs() -> list[Row]:
    def recorded(seeds: range) -> list[dict[str, Any]]:
        return record(gym.make("Pendulum-v1"), tasks.exact_swing_up, seeds)

    task = "env=Pendulum-v1 env.keep=[0,1] train.steps=6000 eval.every=400 eval.episodes=20"
    runs = (train(f"{task} seed={x}", episodes=recorded(range(30 * x, 30 * x + 30))) for x in SEEDS)
    each = [[point.mean_return for point in common.evaluations(run)] for run in runs]
    mark = np.mean([x["rewards"].sum() for x in recorded(range(10_000, 10_020))])
    title = "The pendulum without its velocity, from 30 episodes without noise"
    return [
        [title, f"Offline (the controller: {mark:.0f})", listed((x[0] for x in each), ".0f")],
        ["", "The lowest of 15 evaluations online", listed((min(x[1:]) for x in each), ".0f")],
    ]


def dropout() -> list[Row]:
    costs = (beside_the_pid({"dropout": 0.05}, f"env.missing=[nan] seed={x}")[0] for x in SEEDS)
    return [["The reactor whose sensor drops out", "Its cost over the PID's", listed(costs, ".2f")]]


@kept
def in_own_loop(overrides: str, pause: float) -> dict[str, Any]:
    """The steps until the saved policy solves the task, and each step's milliseconds."""
    env, times = gym.make("Pendulum-v1"), []
    spaces = env.observation_space, env.action_space
    given = "env.keep=[0,1]", "checkpoint.every=1000", *overrides.split()
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(io.StringIO()),
        rtd3.Agent(*spaces, *given, folder=folder) as agent,
    ):
        for episode in range(50):
            obs, ended = env.reset(seed=episode)[0], False
            while not ended:
                start, action = time.perf_counter(), agent.act(obs)
                spent, (obs, reward, _, ended, _) = time.perf_counter() - start, env.step(action)
                start = time.perf_counter()
                agent.observe(obs, reward, False, ended)
                times.append(1000 * (spent + time.perf_counter() - start))
                time.sleep(pause)
            if episode % 5 == 4:
                episodes = _play(rtd3.load(folder), env, range(10_000, 10_020))
                if -_costs(episodes).mean() > common.SOLVED:
                    return {"steps": len(times), "times": times}
    return {"steps": None, "times": times}


def agent() -> list[Row]:
    task = "env=pendulum_p eval.every=1000 eval.episodes=20 train.target_return=-200"
    trained = (curve(f"{task} seed={seed}")[-1].step for seed in SEEDS)
    inline = (in_own_loop(f"seed={seed}", 0)["steps"] for seed in SEEDS)
    apart = [in_own_loop(f"seed={seed} train.overlap=true", 0.005) for seed in SEEDS]
    return [
        [
            "The pendulum without its velocity",
            "Steps to -200: `rtd3.train`",
            listed(trained, ",.0f"),
        ],
        ["", "`rtd3.Agent`", listed(inline, ",")],
        ["", "With overlap, in a loop that waits 5 ms", listed((x["steps"] for x in apart), ",")],
        ["", "Its 99% quickest steps, in ms", listed(np.quantile(x["times"], 0.99) for x in apart)],
        ["", "Its slowest step", listed(max(x["times"]) for x in apart)],
    ]


ROWS = {
    "limit": limit,
    "speed": speed,
    **{name: lambda name=name: takeover(name) for name in CONTROLLERS},
    "logs": logs,
    "dropout": dropout,
    "agent": agent,
}

if __name__ == "__main__":
    main("real_plants", __doc__, ROWS)
