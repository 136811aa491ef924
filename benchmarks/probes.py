"""Environments that the benchmarks measure with."""

import os
import time
from typing import Any

from rtd3.envs.probes import ConstantReward, Step


class FirstStep(ConstantReward):
    """Prints the time of the first step that any copy takes, and ends the process."""

    def step(self, action: Any) -> Step:
        print(time.time(), flush=True)
        os._exit(0)
