"""The settings that move during a run."""

from typing import NamedTuple

from rtd3.settings.schema import AlgoSettings, Settings

_SLACK = 4  # twice the width of an action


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


def curiosity_at(algo: AlgoSettings, steps: int) -> float:
    """Before the first step there is nothing but records, and so nothing to explore."""
    if not (steps and algo.dynamics_weight):
        return 0.0
    return algo.curiosity * max(1 - steps / algo.curiosity_steps, 0)


def leash_at(settings: Settings, steps: int) -> float | None:
    """None once it is too long to matter."""
    data = settings.data
    doublings = min(max(steps - settings.train.warmup_steps, 0) / data.leash_steps, 1000)
    return leash if data.leash and (leash := data.leash * 2**doublings) < _SLACK else None
