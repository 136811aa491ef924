"""Small tasks that each ask one thing of the learner."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, MultiDiscrete

from benchmarks.suite.plants import Plant


class Unlabelled(Plant):
    """A level is to be 0, and is knocked about. Each episode draws which way the pump acts."""

    observation_space, action_space, steps = Box(-9, 9, (1,)), Box(-1, 1, (1,)), 20

    def start(self, rng):
        self.gain, self.level = rng.choice([-0.5, 0.5]), rng.uniform(-1, 1)

    def advance(self, action, rng):
        self.level += self.gain * action[0] + rng.normal(0, 0.05)
        return abs(self.level)

    def readings(self):
        return [self.level]


class Dock(Plant):
    """A cart whose speed is hidden must lie, from step 15 on, at the side that step 2 showed."""

    observation_space, action_space, steps = Box(-9, 9, (3,)), Box(-1, 1, (1,)), 30

    def start(self, rng):
        self.side, self.place, self.speed = rng.choice([-1, 1]), rng.uniform(-1, 1), 0.0

    def advance(self, action, rng):
        self.speed = 0.9 * self.speed + 0.3 * action[0] + rng.normal(0, 0.02)
        self.place = np.clip(self.place + self.speed, -3, 3)
        return abs(self.place - self.side * (self.time >= 15))

    def readings(self):
        return self.place, self.side * (self.time == 2), self.time >= 15


class Sluggish(Plant):
    """A slow level under a drifting load, with a noisy sensor."""

    observation_space, action_space, steps = Box(-9, 9, (1,)), Box(-1, 1, (1,)), 100

    def start(self, rng):
        self.level, self.load, self.flow = rng.uniform(-0.5, 0.5), rng.uniform(-0.5, 0.5), 0.0

    def advance(self, action, rng):
        self.load += rng.normal(0, 0.03) - self.load / 50
        self.flow += 0.3 * (action[0] - self.flow)
        self.level += 0.1 * (self.flow + self.load - self.level) + rng.normal(0, 0.02)
        return abs(self.level)

    def readings(self):
        return [self.np_random.normal(self.level, 0.02)]


class Relay(Plant):
    """The action is to be a sign that is drawn anew at each step."""

    observation_space, action_space, steps = Box(-1, 1, (1,)), Box(-1, 1, (1,)), 20

    def start(self, rng):
        self.wanted = rng.choice([-1, 1])

    def advance(self, action, rng):
        cost, self.wanted = abs(action[0] - self.wanted), rng.choice([-1, 1])
        return cost

    def readings(self):
        return [self.wanted]


class Board(gym.Env):
    """One cell pays 1, and the rest of its row and column -1. Any other cell pays 0."""

    observation_space, action_space = Box(0, 1, (1,)), MultiDiscrete([4, 4])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        matches = int(action[0] == 1) + int(action[1] == 2)
        return np.zeros(1, np.float32), [0.0, -1.0, 1.0][matches], True, False, {}
