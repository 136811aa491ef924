"""A trained policy in your own loop, beside the controller: `python control.py POLICY`."""

import sys
from typing import Any

import numpy as np
from heater import Heater
from pi import PI

import rtd3


def mean_error(policy: Any = None) -> float:
    plant, controller, errors = Heater(), PI(), []
    for seed in range(100, 150):
        obs, _ = plant.reset(seed=seed)
        controller.reset()
        if policy:
            policy.reset()  # A new episode: forget the last one.
        for _ in range(100):
            kw = controller.act(obs)
            obs, *_ = plant.step(policy.act(obs, base=kw) if policy else kw)
            errors.append(abs(obs[0]))
    return float(np.mean(errors))


if __name__ == "__main__":
    print(f"PI: off by {mean_error():.3f} degrees")
    print(f"With rtd3: off by {mean_error(rtd3.load(sys.argv[1])):.3f} degrees")
