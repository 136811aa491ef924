"""For each of the plants, the controller that an engineer would write. It reads what rtd3 reads."""

from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.suite.plants import Reactor, Warehouse


def play(env: gym.Env, policy: Any, episodes: int) -> tuple[float, float]:
    """The mean return on evaluation's seeds, and the travel: an action's mean change in a step, as
    a share of its range."""
    total, changes = 0.0, []
    for seed in range(10_000, 10_000 + episodes):
        obs, ended, actions = env.reset(seed=seed)[0], False, []
        policy.reset()
        while not ended:
            actions.append(policy.act(obs))
            obs, reward, terminated, truncated, _ = env.step(actions[-1])
            total, ended = total + float(reward), terminated or truncated
        changes.append(np.abs(np.diff(actions, axis=0)))
    width = env.action_space.high - env.action_space.low
    return total / episodes, float((np.concatenate(changes) / width).mean())


class ReactorPID:
    """It starts from the opening that would hold the first reading, and filters its derivative."""

    def reset(self) -> None:
        self.previous: float | None = None

    def act(self, obs: np.ndarray) -> np.ndarray:
        measured, set_point = obs.tolist()
        if self.previous is None:
            self.previous, self.rate = measured, 0.0
            self.integral = (measured - Reactor.AMBIENT) / Reactor.PER_PERCENT
        is_known = not np.isnan(measured)
        measured = measured if is_known else self.previous
        error = set_point - measured
        self.integral = np.clip(self.integral + 0.12 * error * is_known, 0, 100)
        self.rate += (measured - self.previous - self.rate) / 2
        self.previous = measured
        return np.float32([self.integral + 2.5 * error - 6 * self.rate]).clip(0, 100)


class BaseStock:
    """It orders up to the forecast demand until the order arrives, plus a reserve."""

    def reset(self) -> None:
        self.forecast = Warehouse.USUAL
        self.ordered = deque([Warehouse.USUAL] * Warehouse.LEAD_TIME, Warehouse.LEAD_TIME)

    def act(self, obs: np.ndarray) -> np.ndarray:
        stock, demand = obs.tolist()
        self.forecast += 0.3 * (demand - self.forecast)
        daily = 0.8 * self.forecast + 0.2 * Warehouse.USUAL
        lacking = (Warehouse.LEAD_TIME + 1) * daily + 30 - stock - sum(self.ordered)
        self.ordered.append(order := min(max(lacking, 0), 100))
        return np.float32([order])


class Pilot:
    """It notes the signal, and steers by a PID whose integral works only near the goal."""

    def reset(self) -> None:
        self.berth = self.integral = 0.0
        self.previous: float | None = None

    def act(self, obs: np.ndarray) -> np.ndarray:
        place, signal, is_due = obs.tolist()
        self.berth += signal
        speed = 0.0 if self.previous is None else place - self.previous
        self.previous, error = place, is_due * self.berth - place
        if abs(error) < 1:
            self.integral = np.clip(self.integral + error / 20, -0.3, 0.3)
        return np.float32([error + self.integral - 3.5 * speed]).clip(-1, 1)


class SelfTuning:
    """It runs each pump once, and from then on inverts a least-squares fit of their effect."""

    def reset(self) -> None:
        self.levels: list[np.ndarray] = []
        self.actions: list[np.ndarray] = []

    def act(self, obs: np.ndarray) -> np.ndarray:
        self.levels.append(obs)
        if (step := len(self.actions)) < 2:
            action = np.eye(2)[step]
        else:
            effect = np.linalg.pinv(self.actions) @ np.diff(self.levels, axis=0)
            action = (-obs @ np.linalg.pinv(effect)).clip(-1, 1)
        self.actions.append(action)
        return action.astype(np.float32)


class MotorPI:
    """A PI controller for each of the rotor's axes, and Park's transform to the three phases."""

    GAINS, CURRENTS, ANGLE = np.array([4, 12]), slice(5, 7), 12

    def reset(self) -> None:
        self.integral = np.zeros(2)

    def act(self, obs: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        state, reference = obs
        error = reference - state[self.CURRENTS]
        self.integral = (self.integral + 0.3 * error).clip(-1, 1)
        voltage = complex(*(self.integral + self.GAINS * error))
        angles = np.pi * state[self.ANGLE] - 2 * np.pi / 3 * np.arange(3)
        return (voltage / max(abs(voltage), 1) * np.exp(1j * angles)).real.clip(-1, 1)
