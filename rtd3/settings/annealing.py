"""The settings that move during a run."""

from typing import NamedTuple

from rtd3.settings.schema import AlgoSettings


class Annealed(NamedTuple):
    lr: float
    gamma: float
    noise: float


def annealed(algo: AlgoSettings, steps: int) -> Annealed:
    """Their values after `steps` steps.

    The run's length plays no part, so an extended run equals one that was long from the start.
    """
    share = min(steps / algo.anneal_steps, 1.0) if algo.anneal_steps else 0.0

    def between(first: float, final: float | None) -> float:
        return first if final is None else first + share * (final - first)

    return Annealed(
        between(algo.lr, algo.final_lr),
        between(algo.gamma, algo.final_gamma),
        between(algo.noise, algo.final_noise),
    )
