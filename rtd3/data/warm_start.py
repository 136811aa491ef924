"""The user's controller: it acts in the warm-up, and then keeps the policy near its actions."""

from typing import Any

import numpy as np

from rtd3.data.controller import Controller, UsersController
from rtd3.settings import Settings
from rtd3.spaces.layout import Layout


class WarmStart:
    """A controller answers an observation at once, since the environment may reuse its arrays."""

    def __init__(
        self, settings: Settings, layout: Layout, count: int, given: UsersController | None
    ) -> None:
        self._settings, self._actions, data = settings, layout.actions, settings.data
        assert data.controller
        self._each = [Controller(data.controller, layout, data.noise, given) for _ in range(count)]
        self._own, self._noisy = np.zeros((2, count, self._actions.size), np.float32)
        self._draws = np.zeros(count)

    def see(self, copy: int, obs: Any, seed: int | None = None) -> None:
        """With the episode's `seed`, `obs` is its first observation."""
        controller = self._each[copy]
        if seed is not None:
            controller.reset(seed)
        self._own[copy] = own = controller.inner(obs)
        self._noisy[copy] = controller.noisy(own, obs)
        self._draws[copy] = controller.rng.random()

    def steer(
        self,
        chosen: np.ndarray,
        output: np.ndarray,
        first: int,
        step: int,
        leash: float | None,
        explores: bool,
    ) -> None:
        """Change what was `chosen` from the policy's `output`.

        The copy `first` takes the run's step `step`, and the others the next ones.
        """
        warming = max(self._settings.train.warmup_steps - step, 0)
        if leash:
            own, n = self._own[first:], self._actions.continuous
            noise = chosen[:, :n] - output[:, :n]  # It stays, or the critics would learn nothing.
            held = output[:, :n].clip(own[:, :n] - leash, own[:, :n] + leash)
            chosen[:, :n] = (held + noise).clip(-1, 1)
            overruled = self._draws[first:] >= leash  # For choices, it is a share of the steps.
            chosen[overruled, n:] = own[overruled, n:]
        chosen[:warming] = (self._noisy if explores else self._own)[first:][:warming]
