"""A valve whose controller always falls a little short."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Valve(gym.Env):
    """The reading is the opening, in percent, that pays best. It notes each reading and action."""

    observation_space, action_space = spaces.Box(0, 100, (1,)), spaces.Box(0, 100, (1,))

    def __init__(self):
        self.steps = []

    def observe(self):
        self.wanted = self.np_random.uniform(0, 100, 1).astype(np.float32)
        return self.wanted

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe(), {}

    def step(self, action):
        self.time, miss = self.time + 1, float(abs(action - self.wanted)[0])
        self.steps.append((self.wanted[0], action[0]))
        return self.observe(), -miss, False, self.time == 9, {}


def short(obs):
    return obs - 6


class Counting:
    """It has a memory: each step of an episode opens the valve by 5 more."""

    def reset(self):
        self.calls = 0

    def act(self, obs):
        self.calls += 1
        return [5 * self.calls]


class TwoValves(Valve):
    action_space = spaces.Dict(
        {"a": spaces.Box(0, 100, (1,)), "b": spaces.Box(np.float32([3, -8]), np.float32([3, 2]))}
    )

    def step(self, action):
        return super().step(action["a"] + action["b"][1])


def both(obs):
    return {"a": obs, "b": [3, -4]}
