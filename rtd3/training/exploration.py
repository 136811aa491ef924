"""How one environment copy departs from the policy while it collects."""

import math
from typing import Any

import numpy as np


class Noise:
    """Gaussian noise on an action; with a `correlation`, an Ornstein-Uhlenbeck process."""

    def __init__(self, size: int, deviation: float, correlation: float, seed: Any) -> None:
        self.deviation, self.correlation = deviation, correlation
        self._rng = np.random.default_rng(seed)
        self._noise = np.zeros(size)

    def reset(self) -> None:
        self._noise = self._rng.standard_normal(len(self._noise))

    def explore(self, action: np.ndarray, warming_up: bool) -> np.ndarray:
        noise, fresh = self._noise, self._rng.standard_normal(len(action))
        self._noise = self.correlation * noise + math.sqrt(1 - self.correlation**2) * fresh
        if warming_up:  # Uniform over [-1, 1], and as correlated in time as the noise.
            return np.array([math.erf(x / math.sqrt(2)) for x in noise], np.float32)
        return np.minimum(np.maximum(action + self.deviation * noise, -1), 1).astype(np.float32)

    def state_dict(self) -> dict[str, Any]:
        return {"rng": self._rng.bit_generator.state, "noise": self._noise.tolist()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._rng.bit_generator.state, self._noise = state["rng"], np.array(state["noise"])


class EpsilonGreedy:
    """Takes a random action with probability epsilon; each episode takes the next of `rungs`."""

    def __init__(self, rungs: list[float], seed: Any) -> None:
        self.rungs = rungs
        self._rng = np.random.default_rng(seed)
        self._episode = -1

    def reset(self) -> None:
        self._episode += 1

    def explore(self, action: np.ndarray, warming_up: bool) -> np.ndarray:
        if warming_up or self._rng.random() < self.rungs[self._episode % len(self.rungs)]:
            action = np.zeros_like(action)
            action[self._rng.integers(len(action))] = 1
        return action

    def state_dict(self) -> dict[str, Any]:
        return {"rng": self._rng.bit_generator.state, "episode": self._episode}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._rng.bit_generator.state, self._episode = state["rng"], state["episode"]


def epsilon_rungs(top: float, span: float, copy: int, copies: int) -> list[float]:
    """A copy's share of R2D2's ladder. With fewer than eight copies, each has several rungs."""
    return [float(top**power) for power in np.linspace(1, 1 + span, max(copies, 8))[copy::copies]]


Exploration = Noise | EpsilonGreedy
