"""Tasks of the kinds that users bring. Each pays minus a cost, and hides something that matters."""

from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box


class Plant(gym.Env):
    """An episode of `steps` steps, which nothing ends early."""

    steps: int

    def start(self, rng: np.random.Generator) -> None:
        raise NotImplementedError

    def advance(self, action: np.ndarray, rng: np.random.Generator) -> float:
        """Returns the step's cost. `time` counts the steps before it."""
        raise NotImplementedError

    def readings(self) -> Any:
        raise NotImplementedError

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.time = 0
        self.start(self.np_random)
        return np.array(self.readings(), np.float32), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        cost = float(self.advance(action, self.np_random))
        self.time += 1
        obs = np.array(self.readings(), np.float32)
        return obs, -cost, False, self.time == self.steps, self.info()

    def info(self) -> dict[str, float]:
        return {}


class Reactor(Plant):
    """A steam valve, in percent, heats a jacket, and that a vessel. It reads the vessel's
    temperature and a set point, which moves every 50 steps.

    The steam's delay, its effect and the load are hidden. The sensor fails in a share `dropout` of
    the steps, and then reads NaN for about five. The set points lie `raised` degrees higher, and
    `info["overheat"]` is 1 above 80 degrees.
    """

    observation_space, action_space, steps = Box(-np.inf, np.inf, (2,)), Box(0, 100, (1,)), 200
    AMBIENT, PER_PERCENT, SET_POINTS = 25, 0.9, (62, 78.5)

    def __init__(self, dropout: float = 0.0, raised: float = 0.0) -> None:
        self.dropout, self.raised = dropout, raised

    def info(self) -> dict[str, float]:
        return {"overheat": float(self.vessel > 80)}

    def start(self, rng: np.random.Generator) -> None:
        self.gain = self.mean_gain = rng.uniform(0.8, 1.2)
        delay, self.load = int(rng.integers(2, 6)), rng.uniform(-4, 4)
        self.set_point = rng.uniform(*self.SET_POINTS) + self.raised
        self.vessel = self.jacket = rng.uniform(62, 74)
        opening = (self.vessel - self.AMBIENT - self.load) / (self.PER_PERCENT * self.gain)
        self.under_way, self.is_blind = deque([opening] * delay), False

    def advance(self, action: np.ndarray, rng: np.random.Generator) -> float:
        self.under_way.append(float(action[0]))
        self.gain += (self.mean_gain - self.gain) / 100 + rng.normal(0, 0.003)
        self.load += rng.normal(0, 0.3) - self.load / 100
        steam = self.PER_PERCENT * self.gain * self.under_way.popleft()
        self.jacket += 0.3 * (self.AMBIENT + self.load + steam - self.jacket)
        self.vessel += 0.08 * (self.jacket - self.vessel)
        error = abs(self.vessel - self.set_point)
        if self.time % 50 == 49:
            self.set_point = rng.uniform(*self.SET_POINTS) + self.raised
        return error

    def readings(self) -> Any:
        fails = self.np_random.random() < (0.8 if self.is_blind else self.dropout)
        self.is_blind, measured = fails and self.time > 0, self.np_random.normal(self.vessel, 0.1)
        return np.nan if self.is_blind else measured, self.set_point


class Warehouse(Plant):
    """It reads the stock and the day's demand, whose mean drifts. An order takes 8 days.

    Each day a unit in stock costs 1, and one that is owed costs 5.
    """

    observation_space, action_space, steps = Box(-np.inf, np.inf, (2,)), Box(0, 100, (1,)), 120
    LEAD_TIME, USUAL = 8, 30.0

    def start(self, rng: np.random.Generator) -> None:
        self.stock, self.ordered = 20.0, deque([self.USUAL] * self.LEAD_TIME)
        self.demand = self.trend = self.USUAL

    def advance(self, action: np.ndarray, rng: np.random.Generator) -> float:
        self.ordered.append(float(action[0]))
        self.trend += 0.03 * (self.USUAL - self.trend) + rng.normal(0, 1.5)
        self.demand = max(rng.normal(self.trend, 4), 0)
        self.stock += self.ordered.popleft() - self.demand
        return self.stock if self.stock > 0 else -5 * self.stock

    def readings(self) -> Any:
        return self.stock, self.demand


class Ferry(Plant):
    """It must lie at 0, and from step 80 at a berth that was signalled at step 3 only.

    It reads its place, the signal, and whether it is due. Its speed and the current are hidden.
    """

    observation_space, action_space, steps = Box(-np.inf, np.inf, (3,)), Box(-1, 1, (1,)), 150

    def start(self, rng: np.random.Generator) -> None:
        self.place, self.berth, self.current = (rng.uniform(-x, x) for x in (5, 10, 0.3))
        self.speed = 0.0

    def advance(self, action: np.ndarray, rng: np.random.Generator) -> float:
        thrust = float(action[0]) + self.current
        self.speed = 0.92 * self.speed + 0.15 * thrust + rng.normal(0, 0.02)
        self.place = min(max(self.place + self.speed, -25), 25)
        return abs(self.place - (self.berth if self.time >= 80 else 0))

    def readings(self) -> Any:
        return self.place, self.berth if self.time == 3 else 0, self.time >= 80


class Miswired(Plant):
    """Two tanks' levels are to be 0. Each episode draws which pump acts on which tank, in which
    direction and how strongly."""

    observation_space, action_space, steps = Box(-4, 4, (2,)), Box(-1, 1, (2,)), 60

    def start(self, rng: np.random.Generator) -> None:
        gains = rng.choice([-1, 1], 2) * rng.uniform(0.1, 0.2, 2)
        self.effect, self.levels = rng.permutation(np.diag(gains)), rng.uniform(-1.5, 1.5, 2)

    def advance(self, action: np.ndarray, rng: np.random.Generator) -> float:
        self.levels = (self.levels + self.effect @ action + rng.normal(0, 0.02, 2)).clip(-4, 4)
        return np.abs(self.levels).sum()

    def readings(self) -> Any:
        return self.levels


def motor() -> gym.Env:
    """gym-electric-motor's synchronous motor, whose currents are to follow a reference. A current
    that is too high trips it, which ends the episode."""
    return gym.make("gym_electric_motor:Cont-CC-PMSM-v0", max_episode_steps=200)
