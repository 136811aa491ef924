"""A trained policy in your own loop, beside the controller: `python control.py POLICY`."""

import sys
from typing import Any

import numpy as np
from heater import Heater
from pi import PI

import rtd3


def mean_error(policy: Any) -> float:
    plant, errors = Heater(), []
    for seed in range(100, 150):
        obs, _ = plant.reset(seed=seed)
        policy.reset()  # A new episode: forget the last one.
        for _ in range(100):
            obs, *_ = plant.step(policy.act(obs))
            errors.append(abs(obs[0]))
    return float(np.mean(errors))


if __name__ == "__main__":
    print(f"PI: off by {mean_error(PI()):.3f} degrees")
    print(f"rtd3: off by {mean_error(rtd3.load(sys.argv[1])):.3f} degrees")
