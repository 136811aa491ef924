"""The settings that move during a run."""

from typing import NamedTuple

from rtd3.settings.schema import AlgoSettings, Settings

_EARLY_FOR, _PUSHES_HALVE = 200_000, 20_000  # steps
_BOOTSTRAPS, _TRUSTED_AFTER, _MOST_DECAY = 20, 5000, 0.9  # in a horizon; steps; lambda


class Annealed(NamedTuple):
    lr: float
    gamma: float | None  # None leaves it to the replay's horizon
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
        None if algo.gamma is None else between(algo.gamma, algo.final_gamma),
        between(algo.noise, algo.final_noise),
    )


def trace_decay_at(algo: AlgoSettings, gamma: float, steps: int) -> float:
    """Returns carry a reward back quickly, but also the noise of exploring. So they span enough
    steps to cross the horizon in some bootstraps, and in fewer while the values know little."""
    if algo.trace_decay is not None:
        return algo.trace_decay
    trust = steps / (steps + _TRUSTED_AFTER) if steps else 1  # Records are another policy's.
    return min(max(1 - _BOOTSTRAPS * trust * algo.n_step * (1 - gamma), 0), _MOST_DECAY)


def pushes_at(algo: AlgoSettings, steps: int) -> float:
    """They go on finding things, but fill ever less of the replay with the plant upset."""
    return algo.pushes / (1 + steps / _PUSHES_HALVE)


def earliness(steps: int) -> float:
    """What fades in a line over a long run's start. Before the first step there is nothing but
    records, and so nothing to explore."""
    return max(1 - steps / _EARLY_FOR, 0) if steps else 0.0


def curiosity_at(algo: AlgoSettings, steps: int) -> float:
    return algo.curiosity * earliness(steps) if algo.dynamics_weight else 0.0


def moving_bonus_at(settings: Settings, steps: int) -> float:
    """In the values' unit. A policy that follows a controller or a log is shown what to move."""
    replay, data = settings.replay, settings.data
    is_guided = data.controller or data.leash
    return earliness(steps) if replay.her and replay.her_focus > 1 and not is_guided else 0.0
