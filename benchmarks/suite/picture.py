"""Draw the README's picture: the reactor's first evaluation episode, under rtd3 and the PID."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

import rtd3
from benchmarks import common
from benchmarks.suite import results
from benchmarks.suite.__main__ import overrides_of
from benchmarks.suite.controllers import ReactorPID
from benchmarks.suite.plants import Reactor


def episode(agent: Any) -> np.ndarray:
    """A row each for the temperature, the set point, the valve and the error."""
    plant, steps = Reactor(), []
    obs, _ = plant.reset(seed=10_000)
    agent.reset()
    for _ in range(plant.steps):
        before, valve = (plant.vessel, plant.set_point), agent.act(obs)
        obs, reward, *_ = plant.step(valve)
        steps.append([*before, valve[0], -reward])
    return np.array(steps).T


def main() -> None:
    run = results.trained("Reactor", overrides_of("Reactor", "defaults", 0))
    figure = Figure(figsize=(9, 3.4), dpi=110, layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    for name, agent, colour in ("PID", ReactorPID(), "C1"), ("rtd3", rtd3.load(run), "C0"):
        temperature, set_point, valve, error = episode(agent)
        above.plot(temperature, colour, label=f"{name}: off by {error.mean():.2f} °C on average")
        below.plot(valve, colour)
    above.plot(set_point, "k--", linewidth=1, drawstyle="steps-post", label="set point")
    above.set(ylabel="temperature, °C")
    below.set(ylabel="valve, %", xlabel="step")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(common.DOCS / "reactor.png")


if __name__ == "__main__":
    main()
