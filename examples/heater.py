"""A tank whose heater acts late, and from which an unseen load draws heat."""

from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np


class Heater(gym.Env[np.ndarray, np.ndarray]):
    """Observes the temperature's distance from the set point. Acts with 0 to 10 kW."""

    def __init__(self, delay: int = 4) -> None:
        self.delay = delay
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (1,), np.float32)
        self.action_space = gym.spaces.Box(0.0, 10.0, (1,), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.load = self.np_random.uniform(2, 8)
        self.error = self.np_random.uniform(-3, 3)
        self.in_the_pipe = deque([self.load] * self.delay)
        return np.array([self.error], np.float32), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self.in_the_pipe.append(float(action[0]))
        self.error = 0.95 * self.error + 0.2 * (self.in_the_pipe.popleft() - self.load)
        obs = np.array([self.error], np.float32)
        info = {"load": self.load, "too_hot": max(self.error, 0)}
        return obs, -abs(self.error), False, False, info
