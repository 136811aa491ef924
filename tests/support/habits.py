"""Environments that work, but have a habit that a trainer must put up with."""

import enum
import os
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces

from rtd3.envs.probes import PointGoal
from tests.support.envs import Walk


class Reshaped(gym.ObservationWrapper):
    def __init__(self, space, reshape, **kwargs):
        super().__init__(Walk(**kwargs))
        self.observation_space, self.observation = space, reshape


class Sensor(enum.StrEnum):
    PLACE = "place"
    CLOCK = "clock"


class Channel(enum.Enum):
    PLACE = 1
    CLOCK = 2


class Slot(enum.IntEnum):
    PLACE = 1
    CLOCK = 2


class EnumKeys(Reshaped):
    def __init__(self, kind="Sensor"):
        keys = list(globals()[kind]) if kind != "tuples" else [(0, "a"), (0, "b")]
        space = spaces.Dict({key: spaces.Box(-99, 99, (1,)) for key in keys})
        super().__init__(space, lambda obs: dict(zip(keys, obs[:, None], strict=True)))


class Wide(Reshaped):
    def __init__(self, size):
        super().__init__(spaces.Box(-99, 99, (size,)), lambda obs: np.resize(obs, size))


class Fractions(Reshaped):
    """Its space says whole numbers."""

    def __init__(self, dtype="int32"):
        super().__init__(spaces.Box(-9999, 9999, (2,), dtype), lambda obs: obs + 2000)


class Glitch(gym.Wrapper):
    """The pendulum, with a wrong reading at the copy's steps `at`."""

    def __init__(self, obs=None, reward=None, at=(300,)):
        super().__init__(gym.make("Pendulum-v1"))
        self.wrong_obs, self.wrong_reward, self.at, self.steps = obs, reward, at, 0

    def step(self, action):
        obs, reward, *rest = super().step(action)
        self.steps += 1
        if self.steps in self.at:
            obs[1], reward = self.wrong_obs or obs[1], self.wrong_reward or reward
        return obs, reward, *rest


class Gamble(gym.Env):
    """Action 0 pays 1. Action 1 pays nothing, but once in a hundred steps of it 1,000."""

    observation_space, action_space, gambles = spaces.Box(0, 1, (1,)), spaces.Discrete(2), 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.gambles += int(action)
        reward = 1000.0 * (self.gambles % 100 == 0) if action else 1.0
        return np.zeros(1, np.float32), reward, False, True, {}


class Priced(Walk):
    """Pays `table[1]` at every step."""

    def __init__(self, table):
        super().__init__(length=5)
        self.table = table

    def step(self, action):
        obs, _, *rest = super().step(action)
        return obs, self.table.get(1, -1.0), *rest


class TakesFromConfig(Walk):
    def __init__(self, config):
        super().__init__(length=config.pop("length", 9))
        config["folder"] = Path("data")


class Wanders(Walk):
    def __init__(self):
        super().__init__()
        Path("simulator").mkdir(exist_ok=True)
        os.chdir("simulator")


class FailsToClose(Walk):
    def close(self):
        raise ConnectionError("not connected")


class Remembers(gym.ObservationWrapper):
    """Subtracts the mean of all that it has seen."""

    seen, total = 0, 0.0

    def observation(self, obs):
        self.seen, self.total = self.seen + 1, self.total + obs
        return obs - self.total / self.seen


class ColdStart(Walk):
    """As in PyBullet, a copy's first episode is not like its later ones."""

    warm = False

    def reset(self, *, seed=None, options=None):
        self.reward_scale, self.warm = 1 if self.warm else 2, True
        return super().reset(seed=seed)


class Differentiable(Walk):
    """Everything that it returns is a tensor with a gradient."""

    def __init__(self, listed=False):
        super().__init__()
        self.gain, self.listed = torch.ones((), requires_grad=True), listed

    def _observe(self, obs):
        obs = torch.tensor(obs) * self.gain
        return list(obs) if self.listed else obs

    def reset(self, *, seed=None, options=None):
        return self._observe(super().reset(seed=seed)[0]), {}

    def step(self, action):
        obs, reward, terminated, truncated, _ = super().step(action)
        info = {"success": self.gain * 1, "heat": self.gain * 3}
        reward = torch.tensor(reward, dtype=torch.float64) * self.gain
        return self._observe(obs), reward, torch.tensor(terminated), truncated, info


class Strict(Reshaped):
    """Wants NumPy to raise, and gives numbers that underflow wherever they are multiplied."""

    def __init__(self):
        np.seterr(all="raise")
        space = spaces.Box(-99, 99, (3,), np.float64)
        super().__init__(space, lambda obs: np.array([*obs, 1e-200 * float(obs[0])]))
        self.env.reward_scale = 1e-200

    def step(self, action):
        assert np.geterr()["under"] == "raise"
        return super().step(action)


class OddInfo(PointGoal):
    def step(self, action):
        *rest, info = super().step(action)
        info |= {
            "huge": 10**5000,
            "large": 1e300,
            "ragged": np.array([[1], [1, 2]], object),
            "masked": np.ma.masked_array([1.0, 2.0], [True, False]),
            "complex": np.array([1j]),
            "date": np.datetime64("2020-01-01"),
            "span": np.timedelta64(3, "D"),
            "long": np.longdouble(1),
            "\ud800": 1,
            (1, 2): b"bytes",
            "heat": 3,
        }
        info["itself"] = info["again"] = info
        return *rest, info


class Says(Walk):
    def __init__(self, success):
        super().__init__()
        self.success = success

    def step(self, action):
        return *super().step(action)[:4], {"success": self.success}


class Exits(Walk):
    def __init__(self, where="step", hard=False):
        super().__init__()
        self.where, self.exit = where, os._exit if hard else sys.exit
        if where == "start":
            self.exit(0)

    def step(self, action):
        if self.where == "step" and self.steps == 20:
            self.exit(0)
        return super().step(action)


class Hangs(Walk):
    """At its 20th step: in Python, or in a call that no Python handler can interrupt."""

    def __init__(self, how=None):
        super().__init__()
        self.how = how

    def step(self, action):
        if self.how and self.steps == 20:
            Path(f"hung_{os.getpid()}").touch()
            if self.how == "native":
                import hashlib

                hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)
            time.sleep(1000)
        return super().step(action)


class Chatty(Walk):
    def step(self, action):
        print("a step", flush=True)
        return super().step(action)


class AbstractEnd(PointGoal):
    def compute_terminated(self, achieved_goal, desired_goal, info):
        raise NotImplementedError


class MovesItsGoal(PointGoal):
    """As in AntMaze-v3, asking whether a goal is reached draws a new one."""

    def __init__(self, moves=True):
        super().__init__()
        self.moves = moves

    def compute_terminated(self, achieved_goal, desired_goal, info):
        if self.moves:
            self.goal[:] = self.np_random.uniform(-1, 1, 3)
        return False


class DriftingGoal(PointGoal):
    """The goal counts the steps, and a step is paid the goal that it was taken for."""

    def _observe(self):
        return super()._observe() | {"desired_goal": np.full(3, self.time, np.float32)}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return desired_goal[..., 0]


class Wears(Walk):
    """A copy's wear rises over its first 27 steps, and then falls. It succeeds once."""

    def step(self, action):
        info = {"parts": {"wear": -abs(self.steps // 9 - 2)}, "success": self.steps // 9 == 1}
        return *super().step(action)[:4], info
