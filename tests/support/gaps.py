"""Environments whose sensors drop out."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Dropping(gym.Env):
    """A level near 500, which is absent in a share of the steps, and a clock, which never is."""

    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, code="nan", share=0.4, dtype="float32"):
        self.observation_space = spaces.Box(0, 1000, (2,), dtype)
        self.code, self.share = float(code), share

    def observe(self):
        level = self.code if self.np_random.random() < self.share else self.level
        return np.array([level, self.time], self.observation_space.dtype)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.time = self.np_random.normal(500, 2), 0
        return self.observe(), {}

    def step(self, action):
        self.level, self.time = self.level + float(action[0]), self.time + 1
        return self.observe(), -abs(self.level - 500), False, self.time == 9, {}


class DroppingMode(Dropping):
    """Beside those, a mode that reads -9999 at odd steps."""

    def __init__(self):
        super().__init__()
        mode = spaces.Discrete(3, start=1)
        self.observation_space = spaces.Dict({"mode": mode, "x": self.observation_space})

    def observe(self):
        level = np.nan if self.np_random.random() < self.share else self.level
        mode = -9999 if self.time % 2 else 1 + self.time % 3
        return {"mode": np.int64(mode), "x": np.float32([level, self.time])}
