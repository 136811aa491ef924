"""Tasks on which the best action breaks a limit."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from tests.support.faults import Dial

LIMITED = "tests.support.limited"


class Stove(Dial):
    """The dial's best setting is 0.5. Its `heat` is that setting."""

    def step(self, action):
        *outcome, _ = super().step(action)
        return *outcome, {"heat": float(action[0]), "pan": {"wear": float(action[0] > 0.3)}}


class Slow(Stove):
    """The heat of an action shows two steps later, so only a cost critic ties it to that."""

    observation_space = spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.earlier = np.zeros(2, np.float32)
        return self.earlier, {}

    def step(self, action):
        _, *outcome, _ = super().step(action)
        heat, self.earlier = self.earlier[1], np.float32([action[0], self.earlier[0]])
        return self.earlier, *outcome, {"heat": float(heat)}


class Notched(gym.ActionWrapper):
    """The settings -1, -0.5, 0, 0.5 and 1."""

    def __init__(self, env):
        super().__init__(env)
        self.action_space = spaces.Discrete(5)

    def action(self, action):
        return np.float32([action / 2 - 1])


class Flaring(Stove):
    """Above 0.3, every 25th episode has a `flare`. An evaluation's first 24 have none."""

    def reset(self, *, seed=None, options=None):
        self.is_prone = seed % 25 == 24
        return super().reset(seed=seed)

    def step(self, action):
        *outcome, _ = super().step(action)
        return *outcome, {"flare": float(self.is_prone and action[0] > 0.3)}
