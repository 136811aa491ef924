"""The controller that the tank has today. `python pi.py` writes a log of it to log.csv."""

import csv
from pathlib import Path

import numpy as np


class PI:
    """Its gains are the best of a grid, for the delay of four steps."""

    def reset(self) -> None:
        self.integral = 5.0

    def act(self, obs: np.ndarray) -> np.ndarray:
        self.integral = np.clip(self.integral - 0.07 * obs[0], 0, 10)
        return np.clip(self.integral - 0.8 * obs, 0, 10)


if __name__ == "__main__":
    from heater import Heater

    with Path("log.csv").open("w", encoding="utf-8", newline="") as file:
        log, plant, controller = csv.writer(file), Heater(), PI()
        log.writerow(["day", "error", "kw"])
        for day in range(50):
            obs, _ = plant.reset(seed=day)
            controller.reset()
            for _ in range(101):
                kw = controller.act(obs)
                log.writerow([day, obs[0], kw[0]])
                obs, *_ = plant.step(kw)
