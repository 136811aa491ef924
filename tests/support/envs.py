"""Environments with the oddities that users bring."""

import copy
import os
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rtd3.envs.probes import PointGoal


class Walk(gym.Env):
    """Drifts with the action and some noise. `fault` strikes at the `at`-th step of the copy."""

    def __init__(self, length=9, fault=None, at=5, reward_scale=1.0, pause=0.0):
        self.observation_space = spaces.Box(-np.inf, np.inf, (2,))
        self.action_space = spaces.Box(-1, 1, (1,))
        self.length, self.fault, self.at, self.steps = length, fault, at, 0
        self.reward_scale, self.pause = reward_scale, pause

    def reset(self, *, seed=None, options=None):
        super().reset(seed=None if self.fault == "ignores_seed" else seed)
        self.x, self.time = self.np_random.normal(), 0
        return np.array([self.x, 0], np.float32), {}

    def step(self, action):
        time.sleep(self.pause)
        self.time, self.steps = self.time + 1, self.steps + 1
        self.x = 0.9 * self.x + 0.3 * float(action[0]) + 0.1 * self.np_random.normal()
        obs, reward = np.array([self.x, self.time], np.float32), -abs(self.x) * self.reward_scale
        match self.fault if self.steps == self.at else None:
            case "nan_obs":
                obs[1] = np.nan
            case "inf_reward":
                reward = np.inf
            case "shape":
                obs = np.zeros(3, np.float32)
            case "dtype":
                obs = obs.astype(np.float64)
            case "raises":
                raise ZeroDivisionError("the simulator broke")
            case "dies":
                os._exit(7)
        info = {"heat": 3.5, "parts": {"force": np.array([1.0, 2.0])}, "name": "walk"}
        return obs, reward, False, self.time == self.length, info


def make_walk(length=4):
    return Walk(length)


gym.register("Walk-v0", Walk, max_episode_steps=7)


class Bonus(gym.RewardWrapper):
    def __init__(self, env, bonus=100.0):
        super().__init__(env)
        self.bonus = bonus

    def reward(self, reward):
        return reward + self.bonus


class OldStep(Walk):
    def step(self, action):
        return super().step(action)[:4]


class OldReset(Walk):
    def reset(self):
        return np.zeros(2, np.float32)


class Licensed(Walk):
    """Refuses to exist twice."""

    taken = False

    def __init__(self, **kwargs):
        if Licensed.taken:
            raise OSError("no licence left")
        super().__init__(**kwargs)
        Licensed.taken = True

    def close(self):
        Licensed.taken = False


class GlobalSimulator(Walk):
    """Every copy drives the same simulator."""

    simulator = Walk()

    def reset(self, *, seed=None, options=None):
        return self.simulator.reset(seed=seed)

    def step(self, action):
        return self.simulator.step(action)


class GlobalNoise(Walk):
    def reset(self, *, seed=None, options=None):
        np.random.seed(seed)
        return super().reset(seed=seed)

    def step(self, action):
        return super().step(action + np.random.normal())


class Spaces(gym.Env):
    """Any pair of spaces. It checks each action that it gets."""

    def __init__(self, observation_space, action_space):
        self.observation_space = copy.deepcopy(observation_space)
        self.action_space = action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        assert action.dtype == self.action_space.dtype
        assert action.shape == self.action_space.shape
        ends = self.np_random.random() < 0.1
        return self.observation_space.sample(), self.np_random.normal(), ends, False, {}


def nested():
    observations = spaces.Dict(
        arm=spaces.Tuple([spaces.Box(-1, 1, (2, 2), np.float64), spaces.Discrete(3, start=-1)]),
        pixels=spaces.Box(0, 255, (3,), np.uint8),
        gears=spaces.MultiDiscrete([2, 3], start=[1, 5]),
        switches=spaces.MultiBinary(2),
    )
    low, high = np.array([[0, 3], [-1, -5]], float), np.array([[2, 3], [0.5, -4]], float)
    return Spaces(observations, spaces.Box(low, high, dtype=np.float64))


def unbounded():
    return Spaces(spaces.Discrete(2), spaces.Box(-np.inf, np.inf, (2,)))


def typist():
    return Spaces(spaces.Discrete(2), spaces.Text(2))


def chatty():
    return Spaces(
        spaces.Dict(x=spaces.Discrete(2), log=spaces.Text(5)), spaces.Discrete(3, start=-7)
    )


def listing():
    return Spaces(
        spaces.Dict(x=spaces.Discrete(2), log=spaces.Sequence(spaces.Discrete(2))),
        spaces.Discrete(2),
    )


def whole_actions():
    return Spaces(spaces.Box(-1, 1, (2,)), spaces.Box(-3, 9, (2,), np.int32))


class Awkward(gym.Wrapper):
    """The cue task at extreme scales, in one array that is overwritten at every step."""

    def __init__(self, env, offset):
        super().__init__(env)
        self.observation_space = spaces.Box(-np.inf, np.inf, (4,), np.float64)
        self.array, self.offset = np.zeros(4), offset

    def disguise(self, obs):
        self.array[:] = self.offset + float(obs[0]) * 1e-6, obs[1] * 1e6, 0.0, 1e6
        return self.array

    def reset(self, **kwargs):
        return self.disguise(self.env.reset(**kwargs)[0]), {}

    def step(self, action):
        obs, reward, *rest = self.env.step(action)
        return self.disguise(obs), reward * 1e5, *rest


class SeedLengths(Walk):
    """Episodes whose length and success depend on the seed. One seed can kill the process."""

    def __init__(self, deadly=None, **kwargs):
        super().__init__(**kwargs)
        self.deadly = deadly

    def reset(self, *, seed=None, options=None):
        if seed == self.deadly and not Path("cured").exists():
            os._exit(7)
        self.length, self.even = 3 + 40 * (seed % 4), seed % 2 == 0
        return super().reset(seed=seed)

    def step(self, action):
        obs, reward, terminated, truncated, _ = super().step(action)
        return obs, reward + np.random.random(), terminated, truncated, {"is_success": self.even}


class OneGoalAtATime(PointGoal):
    def compute_reward(self, achieved_goal, desired_goal, info):
        return -float(np.linalg.norm(achieved_goal - desired_goal) >= self.radius)


class MisleadingShapes(PointGoal):
    """Given a batch it returns one number per goal, and they are wrong."""

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -np.linalg.norm(achieved_goal - desired_goal, axis=-1) / len(achieved_goal)


class ReadsInfo(PointGoal):
    def compute_reward(self, achieved_goal, desired_goal, info):
        effort = info.get("effort", np.zeros(1))
        return super().compute_reward(achieved_goal, desired_goal, info) - (effort**2).sum()

    def step(self, action):
        obs, _, terminated, truncated, info = super().step(action)
        info |= {"effort": np.array(action), "simulator": self}
        reward = self.compute_reward(obs["achieved_goal"], obs["desired_goal"], info)
        return obs, reward, terminated, truncated, info


class EndsAtGoal(PointGoal):
    """Ends at the goal, or with a crash at step 13 that has nothing to do with the goal."""

    def compute_terminated(self, achieved_goal, desired_goal, info):
        return self.compute_reward(achieved_goal, desired_goal, info) == 0

    def step(self, action):
        obs, reward, _, truncated, info = super().step(action)
        return obs, reward, reward == 0 or self.time == 13, truncated, info


class Echo(gym.Env):
    """Shows one of four cards at each step, and pays for naming the one from `delay` steps ago."""

    observation_space = action_space = spaces.Discrete(4)

    def __init__(self, delay=12):
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cards, self.time = self.np_random.integers(4, size=41), 0
        return self.cards[0], {}

    def step(self, action):
        right = self.time >= self.delay and action == self.cards[self.time - self.delay]
        self.time += 1
        return self.cards[self.time], right / (40 - self.delay), self.time == 40, False, {}
