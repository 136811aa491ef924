"""Environments that the benchmarks measure with."""

import os
import random
import time
from typing import Any

import gymnasium as gym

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
