"""ez-greedy: repeating one random action for a while (Dabney et al., 2021).

Noise that changes at every step averages out, so it never finds what takes a sustained push. The
repeats come in spells: most episodes stay free of them, and show what the policy itself earns.
"""

from typing import Any

import numpy as np

from rtd3.spaces.actions import Actions

_LONGEST = 64  # steps; each doubling of the length up to here is as likely
_SPELL, _ACTIVE = 500, 0.25  # steps of a spell, and the share of the spells that have repeats


class EzGreedy:
    def __init__(self, actions: Actions, seeds: list[Any]) -> None:
        self._actions = actions
        self._rngs = [np.random.default_rng(seed) for seed in seeds]
        self._held = np.zeros((len(seeds), actions.size), np.float32)
        self._repeating, self._active = np.zeros((2, len(seeds)), bool)
        # The steps left of the repeat or the pause, and those of the spell after that.
        self._left, self._spell = np.zeros((2, len(seeds)), int)

    def _draw(self, copy: int, share: float, warming_up: bool) -> None:
        rng, held, active = self._rngs[copy], self._held[copy], max(share, _ACTIVE)
        self._left[copy] = int(_LONGEST ** rng.random())
        if self._spell[copy] <= 0:
            self._spell[copy], self._active[copy] = _SPELL, rng.random() < active or warming_up
        self._spell[copy] -= self._left[copy]
        self._repeating[copy] = rng.random() < self._active[copy] * share / active
        # A third of the values lie on a bound, where a weak motor has most effect.
        continuous = self._actions.continuous
        held[:continuous] = rng.uniform(-1.5, 1.5, continuous).clip(-1, 1)
        if self._actions.choices:
            held[continuous:] = self._actions.choices.draw(rng)

    def explore(
        self,
        actions: np.ndarray,
        first: int,
        share: float,
        warming_up: bool,
        mask: np.ndarray | None = None,
    ) -> np.ndarray:
        """`actions` are those of the copies from `first` on, and `share` that of the repeats."""
        for copy in np.flatnonzero(self._left[first:] == 0).tolist():
            self._draw(first + copy, share, warming_up)
        self._left[first:] -= 1
        repeated = np.where(self._repeating[first:, None], self._held[first:], actions)
        if mask is not None:  # Where the held option is illegal, the policy's stays.
            n = self._actions.continuous
            repeated[:, n:] = self._actions.choices.best(2 * repeated[:, n:] + actions[:, n:], mask)
        return repeated

    def _arrays(self) -> list[np.ndarray]:
        return [self._held, self._repeating, self._active, self._left, self._spell]

    def state_of(self, copy: int) -> dict[str, Any]:
        values = [array[copy].tolist() for array in self._arrays()]
        return {"rng": self._rngs[copy].bit_generator.state, "values": values}

    def restore(self, copy: int, state: dict[str, Any]) -> None:
        self._rngs[copy].bit_generator.state = state["rng"]
        for array, value in zip(self._arrays(), state["values"], strict=True):
            array[copy] = value
