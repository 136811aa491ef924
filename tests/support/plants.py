"""Environments that stand for real plants, and others that could be mistaken for them."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rtd3.envs.probes import PointGoal

PLANTS = "tests.support.plants"
SENT = []  # every action that a `Vessel` or an `Arm` got
SETTING = 0.25  # of the controllers below


def steady(obs):
    return [SETTING]


def steady_arm(obs):
    return [SETTING] * 3


class Vessel(gym.Env):
    """A level with a noisy sensor, and `static` further readings that are noise alone."""

    action_space = spaces.Box(-1, 1, (1,))
    common = {}  # noqa: RUF012

    def __init__(self, shared=False, noise=0.01, start="seeded", clock=True, static=0, rng=None):
        self.observation_space = spaces.Box(-np.inf, np.inf, (2 + static,))
        self.state = self.common if shared else {}
        self.noise, self.start, self.clock, self.static = noise, start, clock, static
        self.rng = np.random.default_rng(rng)

    def observe(self):
        level = self.state["level"] + self.noise * self.rng.normal()
        others = self.rng.normal(size=self.static)
        return np.array([level, self.clock * self.state["time"], *others], np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        rng = self.np_random if self.start == "seeded" else self.rng
        self.state.update(level=0 if self.start == "fixed" else rng.uniform(-1, 1), time=0)
        return self.observe(), {}

    def step(self, action):
        SENT.append(float(action[0]))
        self.state["level"] += 0.2 * float(action[0])
        self.state["time"] += 1
        return self.observe(), -abs(self.state["level"]), False, self.state["time"] == 10, {}


class Coin(Vessel):
    """Its one reading is the toss of a coin that no seed reaches."""

    def observe(self):
        return np.array([self.rng.integers(2), 0], np.float32)


class Alternating(Vessel):
    """Every second episode fills faster."""

    episodes = 0

    def reset(self, *, seed=None, options=None):
        self.episodes += 1
        return super().reset(seed=seed)

    def step(self, action):
        return super().step(action * (1 + self.episodes % 2))


class Arm(PointGoal):
    def step(self, action):
        SENT.append(float(action[0]))
        return super().step(action)


class Shift(gym.Env):
    """Every step costs about 1. It ends its own episodes, so rtd3 sees no time limit."""

    observation_space = action_space = spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.time += 1
        cost = 1 + 0.1 * abs(float(action[0]) - 0.5)
        return np.zeros(1, np.float32), -cost, False, self.time == 1200, {}


class Windowed(Vessel):
    """As with `pygame.quit()`, closing any copy ends the display of all."""

    is_open = False

    def __init__(self):
        super().__init__(noise=0)
        Windowed.is_open = True

    def step(self, action):
        assert Windowed.is_open
        return super().step(action)

    def close(self):
        Windowed.is_open = False
