"""The tasks, and how a run on one is scored."""

from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.common import evaluations
from benchmarks.suite import controllers

EVALUATIONS = 20


class Task(NamedTuple):
    env: str  # the overrides that name it
    thousand_steps: int
    floor: float  # what random play earns
    mark: float
    by_success: bool = False
    by_cost: bool = False  # Then the score is the mark's cost over ours.
    episodes: int = 20  # of an evaluation
    controller: type | None = None  # whose return is the mark

    def overrides(self, at_most: int | None = None) -> list[str]:
        steps = 1000 * min(self.thousand_steps, at_most or self.thousand_steps)
        measuring = [f"eval.every={steps // EVALUATIONS}", f"eval.episodes={self.episodes}"]
        measuring += ["eval.playoffs=0"] * (self.episodes >= 100)  # They would outlast training.
        return [*self.env.split(), f"train.steps={steps}", *measuring]

    def results(self, run: Path) -> list[float]:
        """Of each of a run's evaluations."""
        return [x.success if self.by_success else x.mean_return for x in evaluations(run)]

    def ratio(self, results: list[float]) -> float:
        """Of the mean of some evaluations. It is 1 at the mark, and more beyond it."""
        if self.by_cost:
            return self.mark / fmean(results)
        return (fmean(results) - self.floor) / (self.mark - self.floor)

    def score(self, results: list[float]) -> float:
        return min(max(self.ratio(results), 0), 1)

    def is_steady(self, results: list[float]) -> bool:
        """Whether the last three evaluations score within 0.1 of the best three in a row."""
        best = max(self.score(results[i : i + 3]) for i in range(len(results) - 2))
        return self.score(results[-3:]) >= best - 0.1


def _plant(name: str, steps: int, floor: float, mark: float, controller: type) -> dict[str, Task]:
    env = f"env=benchmarks.suite.plants:{name}"
    return {name: Task(env, steps, floor, mark, by_cost=True, episodes=100, controller=controller)}


def _popgym(name: str, *numbers: float) -> dict[str, Task]:
    steps, floor, mark = numbers
    return {name: Task(f"env=popgym:popgym-{name}-v0", int(steps), floor, mark)}


_CUE = "env=rtd3.envs.probes:Cue env.kwargs.delay="
TASKS = {
    **_plant("Reactor", 100, -1299, -253, controllers.ReactorPID),
    **_plant("Warehouse", 100, -123305, -5581, controllers.BaseStock),
    **_plant("Ferry", 150, -2128, -49.7, controllers.Pilot),
    **_plant("Miswired", 100, -101, -9.2, controllers.SelfTuning),
    **_plant("motor", 100, -34, -4.2, controllers.MotorPI),
    "FrozenLake": Task("env=FrozenLake-v1", 100, 0, 0.7, episodes=100),
    "Taxi": Task("env=Taxi-v4", 200, -184, 7.5, episodes=100),
    "MountainCar": Task("env=MountainCar-v0", 150, -200, -110),
    "pendulum_p": Task("env=Pendulum-v1 env.keep=[0,1]", 10, -1227, -200),
    "pendulum_v": Task("env=Pendulum-v1 env.keep=[2]", 10, -1227, -200),
    "Acrobot": Task("env=Acrobot-v1 env.keep=[0,1,2,3]", 50, -500, -100),
    "Reacher": Task("env=Reacher-v5 env.keep=[0,1,2,3,4,5,8,9]", 100, -43, -3.75, by_cost=True),
    "LunarLander": Task(
        "env=LunarLander-v3 env.kwargs.continuous=true env.keep=[0,1,4,6,7]", 200, -239, 200
    ),
    "cue100": Task(f"{_CUE}100", 50, 0.5, 1, by_success=True),
    "cue1000": Task(f"{_CUE}1000", 500, 0.5, 1, by_success=True),
    **_popgym("RepeatPreviousEasy", 50, -0.51, 1.0),
    **_popgym("RepeatPreviousMedium", 200, -0.51, 0.99),
    **_popgym("RepeatFirstMedium", 300, -0.50, 1.0),
    **_popgym("CountRecallEasy", 200, -0.93, 0.509),
    **_popgym("HigherLowerEasy", 100, 0.01, 0.529),
    **_popgym("MultiarmedBanditEasy", 300, 0.02, 0.631),
    **_popgym("PositionOnlyCartPoleHard", 100, 0.04, 1.0),
    **_popgym("NoisyPositionOnlyCartPoleEasy", 200, 0.12, 0.995),
    **_popgym("PositionOnlyPendulumEasy", 50, 0.26, 0.913),
    **_popgym("ConcentrationEasy", 400, -0.20, 0.82),
    **_popgym("AutoencodeEasy", 400, -0.49, 0.53),
    **_popgym("BattleshipEasy", 400, -0.47, -0.226),
    **_popgym("MineSweeperEasy", 400, -0.31, 0.693),
}


class Variant(NamedTuple):
    overrides: str
    seeds: int = 1
    tasks: tuple[str, ...] = tuple(TASKS)
    thousand_steps: int | None = None  # at most


# The columns of the table.
COLUMNS = {"defaults": Variant("", seeds=3), "no_memory": Variant("model.lstm=false")}
# Quick tasks that pull in different directions. An ablation runs on those that it changes.
_CONTINUOUS = "Miswired", "Ferry", "Reactor", "pendulum_v"
SCREENING = (*_CONTINUOUS, "FrozenLake", "RepeatPreviousMedium")
ABLATIONS = {
    name: Variant(overrides, tasks=tasks, thousand_steps=60)
    for name, overrides, tasks in (
        ("unchanged", "", SCREENING),
        ("burn_in", "replay.burn_in=4", SCREENING),
        ("minimum", "algo.pessimism=1", _CONTINUOUS),
        ("no_lru", "model.core=lstm", SCREENING),
        ("no_effect_model", "model.effect_size=0", _CONTINUOUS),
        ("no_prediction", "algo.prediction_weight=0", SCREENING),
        ("no_reward_head", "model.reward_head=false", SCREENING),
        ("no_layer_norm", "model.layer_norm=false", SCREENING),
        ("no_gain", "model.action_gain=1", _CONTINUOUS),
        ("adam", "algo.optimiser=adam", SCREENING),
        ("fixed_horizon", "algo.gamma=0.99", SCREENING),
        ("no_traces", "algo.trace_decay=0", SCREENING),
        ("slow_targets", "algo.tau=0.05", SCREENING),
        ("no_smoothness", "algo.smoothness=0", _CONTINUOUS),
        ("no_calm_episodes", "algo.calm_episodes=0", _CONTINUOUS),
        ("no_pushes", "algo.pushes=0", SCREENING),
        ("no_averaging", "algo.averaging=0", SCREENING),
        ("no_annealing", "algo.anneal_steps=null", SCREENING),
        ("no_refresh", "replay.refresh_state=false replay.reread_every=0", SCREENING),
    )
}
VARIANTS = COLUMNS | ABLATIONS
