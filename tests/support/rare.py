"""Tasks that turn on a rare reading or a rare reward, or that show a level in another way."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from tests.support.stored import Level


class Flash(Level):
    """The level shows for one step of `length`. The last action must repeat it."""

    def __init__(self, noise=0.0, length=120):
        self.noise, self.length = noise, length

    def observe(self):
        shown = self.level if self.t == 20 else 0
        return np.float32([self.np_random.normal(shown, self.noise), self.t + 1 == self.length])

    def step(self, action):
        self.t += 1
        ends = self.t == self.length
        return self.observe(), -abs(float(action[0]) - self.level) if ends else 0.0, ends, False, {}


class Lottery(gym.Env):
    """Action 0 pays nothing. Action 1 pays 1, but each `every`th time it costs `loss`."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

    def __init__(self, every=200, loss=2000.0):
        self.every, self.loss, self.played = every, loss, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.played += int(action)
        reward = -self.loss if action and self.played % self.every == 0 else float(action)
        return np.zeros(1, np.float32), reward, True, False, {}


class Units(Level):
    def __init__(self, offset=0.0, factor=1.0):
        self.offset, self.factor = offset, factor

    def observe(self):
        return np.float32([self.level * self.factor + self.offset, self.t / 12])


class Picture(Level):
    """The level as a bar of height 4, whose brightness is 1."""

    def __init__(self, shape=(32, 32, 3), dtype="float32", high=1.0):
        self.observation_space = spaces.Box(0, high, tuple(shape), np.dtype(dtype).type)

    def observe(self):
        frame = np.zeros(self.observation_space.shape, self.observation_space.dtype)
        row = round(16 + 13 * self.level)
        frame[row - 2 : row + 2] = 1
        return frame


def stacked():
    return gym.wrappers.FrameStackObservation(Picture(), 3)
