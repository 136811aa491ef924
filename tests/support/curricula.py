"""An environment that shows how it was set, and a callback that sets it."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import rtd3


class Graded(gym.Env):
    """It reads its level, and pays the option `wage` at each of its five steps."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (2,)), spaces.Box(-1, 1, (1,))
    level = 0.0

    def set_level(self, level):
        self.level = level

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        options = options or {}
        self.wage, self.time = options.pop("wage", 0) + options.pop("bonus", 0), 0
        return np.float32([self.level, 0]), {}

    def step(self, action):
        self.time += 1
        return np.float32([self.level, self.time]), self.wage, False, self.time == 5, {}


class MaskedGraded(Graded):
    action_space = spaces.Discrete(2)

    def action_masks(self):
        return [True, False]


def graded_vector():
    return gym.vector.SyncVectorEnv([Graded] * 2)


class Raise(rtd3.Callback):
    """The level becomes 1 after step 42, and 2 after step 126."""

    def step_period(self, run):
        return 42

    def on_steps(self, run):
        if run.chunk and run.steps in (42, 126):
            run.call("set_level", 1 + (run.steps > 42))
