"""A trained policy in your own loop, beside a thermostat: `python control.py POLICY`."""

import sys
from typing import Any

import numpy as np
from heater import Heater

import rtd3


class Thermostat:
    def reset(self) -> None:
        pass

    def act(self, obs: np.ndarray) -> np.ndarray:
        return np.array([10.0 if obs[0] < 0 else 0.0])


def mean_error(policy: Any) -> float:
    plant, errors = Heater(), []
    for seed in range(20):
        obs, _ = plant.reset(seed=seed)
        policy.reset()  # A new episode: forget the last one.
        for _ in range(100):
            obs, *_ = plant.step(policy.act(obs))
            errors.append(abs(obs[0]))
    return float(np.mean(errors))


if __name__ == "__main__":
    print(f"thermostat: off by {mean_error(Thermostat()):.2f} degrees")
    print(f"rtd3: off by {mean_error(rtd3.load(sys.argv[1])):.2f} degrees")
