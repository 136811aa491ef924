"""Environments that the benchmarks measure with."""

import os
import random
import time
from typing import Any

import gymnasium as gym
import numpy as np

from rtd3.envs.probes import ConstantReward, Step


class FirstStep(ConstantReward):
    """Prints the time of the first step that any copy takes, and ends the process."""

    def step(self, action: Any) -> Step:
        print(time.time(), flush=True)
        os._exit(0)


class Slow(gym.Wrapper):
    """The pendulum. A step waits from `least` to `most` seconds, and computes for `computing`."""

    def __init__(self, least: float = 0, most: float = 0, computing: float = 0) -> None:
        super().__init__(gym.make("Pendulum-v1"))
        self.least, self.most, self.computing = least, most, computing

    def step(self, action: Any) -> Any:
        end = time.thread_time() + self.computing
        while time.thread_time() < end:
            pass
        if self.most:
            time.sleep(random.uniform(self.least, self.most))
        return super().step(action)


class Frames(gym.ObservationWrapper):
    """The pendulum, with random frames for readings. They take no time to draw."""

    def __init__(self) -> None:
        super().__init__(gym.make("Pendulum-v1"))
        self.observation_space = gym.spaces.Box(0, 255, (84, 84, 3), np.uint8)

    def observation(self, observation: Any) -> Any:
        return self.observation_space.sample()
