"""How the copies of an environment depart from the policy while they collect.

Each copy has a generator of its own, so its draws do not depend on the others.
"""

import math
from typing import Any

import numpy as np

from rtd3.learner.schedules import annealed
from rtd3.settings import AlgoSettings
from rtd3.spaces.actions import Actions
from rtd3.spaces.choices import Choices

_BLOCK = 2048  # numbers that a copy draws at once
_NEARLY_ONE = 1 - 1e-7
_CALM = 0.1  # of the noise
Mask = np.ndarray | None


class _Normals:
    """Each copy's stream of standard normal vectors, drawn ahead in blocks."""

    def __init__(self, size: int, seeds: list[Any]) -> None:
        self._rngs = [np.random.default_rng(seed) for seed in seeds]
        self._blocks = np.zeros((len(seeds), max(_BLOCK // size, 1), size))
        self._used, self._origins = np.zeros(len(seeds), int), dict[int, Any]()
        self._left = 0  # no copy has fewer
        for copy in range(len(seeds)):
            self._refill(copy)

    def _refill(self, copy: int) -> None:
        self._origins[copy], self._used[copy] = self._rngs[copy].bit_generator.state, 0
        self._rngs[copy].standard_normal(out=self._blocks[copy])

    def next(self, copies: np.ndarray) -> np.ndarray:
        if not self._left:
            for copy in np.flatnonzero(self._used == self._blocks.shape[1]).tolist():
                self._refill(copy)
            self._left = self._blocks.shape[1] - int(self._used.max())
        used, self._left = self._used[copies], self._left - 1
        self._used[copies] = used + 1
        return np.asarray(self._blocks[copies, used])

    def state_of(self, copy: int) -> dict[str, Any]:
        return {"rng": self._origins[copy], "used": self._used[copy]}

    def restore(self, copy: int, state: dict[str, Any]) -> None:
        self._rngs[copy].bit_generator.state = state["rng"]
        self._refill(copy)
        self._used[copy], self._left = state["used"], 0


class Noise:
    """Gaussian noise on an action. Each step's is drawn a step ahead.

    A policy with memory reads its own noise, and comes to rely on what that shows of the plant.
    So some episodes are calm, as all will be once it is deployed.
    """

    def __init__(self, algo: AlgoSettings, size: int, seeds: list[Any]) -> None:
        self._algo, self._normals = algo, _Normals(size, seeds)
        self._noise, self._copies = np.zeros((len(seeds), size)), np.arange(len(seeds))
        self._episodes, self._sizes = [-1] * len(seeds), np.ones((len(seeds), 1))

    def _begin(self, copy: int, episode: int) -> None:
        self._episodes[copy], share = episode, self._algo.calm_episodes
        self._sizes[copy] = _CALM if int((episode + 1) * share) > int(episode * share) else 1

    def reset(self, copy: int) -> None:
        self._begin(copy, self._episodes[copy] + 1)
        self._noise[copy] = self._normals.next(self._copies[copy : copy + 1])[0]

    @np.errstate(under="ignore")
    def explore(
        self, output: np.ndarray, first: int, random: int, steps: int, mask: Mask = None
    ) -> np.ndarray:
        """`output` is the policy's for the copies from `first` on. So many act at `random`."""
        noise = self._noise[first:].copy()
        self._noise[first:] = self._normals.next(self._copies[first:])
        deviation = (
            annealed(self._algo, steps).noise if self._algo.anneal_steps else self._algo.noise
        )
        if output.shape[1] > (size := noise.shape[1]):  # A stochastic actor has its own deviations.
            mean = np.arctanh(output[:, :size].clip(-_NEARLY_ONE, _NEARLY_ONE))
            actions = np.tanh(mean + output[:, size:] * noise).astype(np.float32)
        else:
            noisy = output + deviation * self._sizes[first:] * noise
            actions = np.minimum(np.maximum(noisy, -1), 1).astype(np.float32)
        if random:  # Uniform over [-1, 1].
            uniform = list(map(math.erf, (noise[:random] / math.sqrt(2)).ravel().tolist()))
            actions.flat[: len(uniform)] = uniform
        return actions

    def state_of(self, copy: int) -> dict[str, Any]:
        own = {"noise": self._noise[copy].tolist(), "episode": self._episodes[copy]}
        return self._normals.state_of(copy) | own

    def restore(self, copy: int, state: dict[str, Any]) -> None:
        self._normals.restore(copy, state)
        self._noise[copy] = state["noise"]
        self._begin(copy, state["episode"])


class EpsilonGreedy:
    """Each choice is random with probability epsilon. Each episode takes its copy's next rung."""

    def __init__(
        self, algo: AlgoSettings, choices: Choices, seeds: list[Any], own: slice = slice(None)
    ) -> None:
        """`seeds` are those of all the run's copies, and it explores for its `own`."""
        self._rngs = [np.random.default_rng(x) for x in seeds[own]]
        self._choices, self._episodes = choices, [-1] * len(self._rngs)
        # R2D2's ladder. With fewer than eight copies, each has several rungs.
        powers = np.linspace(1, 1 + algo.epsilon_ladder, max(len(seeds), 8))
        ladder = [float(algo.epsilon**power) for power in powers]
        self.rungs = [ladder[copy :: len(seeds)] for copy in range(len(seeds))[own]]

    def reset(self, copy: int) -> None:
        self._episodes[copy] += 1

    def explore(
        self, output: np.ndarray, first: int, random: int, steps: int, mask: Mask = None
    ) -> np.ndarray:
        choices = self._choices
        actions = choices.best(output)
        for row, copy in enumerate(range(first, len(self._rngs))):
            rng, rungs = self._rngs[copy], self.rungs[copy]
            epsilon = rungs[self._episodes[copy] % len(rungs)]
            strays = (
                np.ones(len(choices), bool) if row < random else rng.random(len(choices)) < epsilon
            )
            if np.count_nonzero(strays):
                drawn = choices.draw(rng, None if mask is None else mask[row])
                actions[row] = np.where(strays.repeat(choices.counts), drawn, actions[row])
        return actions

    def state_of(self, copy: int) -> dict[str, Any]:
        return {"rng": self._rngs[copy].bit_generator.state, "episode": self._episodes[copy]}

    def restore(self, copy: int, state: dict[str, Any]) -> None:
        self._rngs[copy].bit_generator.state, self._episodes[copy] = state["rng"], state["episode"]


class Both:
    """Noise on the continuous numbers, and epsilon on the choices."""

    def __init__(self, continuous: int, noise: Noise, epsilon: EpsilonGreedy) -> None:
        self._continuous, self._noise, self._epsilon = continuous, noise, epsilon

    def reset(self, copy: int) -> None:
        self._noise.reset(copy)
        self._epsilon.reset(copy)

    def explore(
        self, output: np.ndarray, first: int, random: int, steps: int, mask: Mask = None
    ) -> np.ndarray:
        numbers = self._noise.explore(output[:, : self._continuous], first, random, steps)
        picked = self._epsilon.explore(output[:, self._continuous :], first, random, steps, mask)
        return np.concatenate((numbers, picked), axis=1)

    def state_of(self, copy: int) -> dict[str, Any]:
        return {"noise": self._noise.state_of(copy), "epsilon": self._epsilon.state_of(copy)}

    def restore(self, copy: int, state: dict[str, Any]) -> None:
        self._noise.restore(copy, state["noise"])
        self._epsilon.restore(copy, state["epsilon"])


Exploration = Noise | EpsilonGreedy | Both


def exploration_for(
    algo: AlgoSettings, actions: Actions, seeds: list[np.random.SeedSequence], own: slice
) -> Exploration:
    if not actions.choices:
        return Noise(algo, actions.size, seeds[own])
    epsilon = EpsilonGreedy(algo, actions.choices, seeds, own)
    if not actions.continuous:
        return epsilon
    noise = Noise(algo, actions.continuous, [seed.spawn(1)[0] for seed in seeds[own]])
    return Both(actions.continuous, noise, epsilon)
