"""The user's own controller: a function of the observation, or a class with `reset` and `act`."""

import inspect
from typing import Any

import numpy as np

from rtd3.errors import Rtd3Error
from rtd3.settings import Settings
from rtd3.spaces.actions import Actions
from rtd3.spaces.given_actions import BadAction, first_illegal, read_actions
from rtd3.spaces.layout import Layout
from rtd3.spaces.masks import WithBase, bare
from rtd3.system.imports import check_arguments, import_callable

GIVEN = "given"  # `data.controller` where an Agent has it in Python, or is told its actions


class UsersController:
    """A function, a class or an object, by its `name` unless it is `given`."""

    def __init__(self, name: str, given: Any = None) -> None:
        self.label = label = "controller=" if name == GIVEN else f"data.controller={name}"
        if given is None and name == GIVEN:
            raise Rtd3Error(
                "This run's controller was given to an Agent in Python. Give it again as "
                "controller=, or name it with data.controller=module:Class."
            )
        if given is None and ":" not in name:
            raise Rtd3Error(f"{label} names no module. Write module:function or module:Class.")
        self._act = found = import_callable(name, label) if given is None else given
        self.reset = lambda: None
        if inspect.isclass(found) or hasattr(found, "act") or not callable(found):
            if not all(callable(getattr(found, method, None)) for method in ("reset", "act")):
                raise Rtd3Error(f"{label} needs the methods reset() and act(obs).")
            if inspect.isclass(found):
                check_arguments(found, (), {}, label, "default values, or in a subclass")
                found = found()
            self.reset, self._act = found.reset, found.act
        calling = f"{label} is called with the observation alone"
        check_arguments(self._act, (None,), {}, calling, "default values")

    def inner(self, obs: Any, actions: Actions) -> np.ndarray:
        """`[1, size]`, held within the bounds, as an actuator would."""
        action = obs.base if type(obs) is WithBase else self._act(bare(obs))
        if action is None:
            raise Rtd3Error(f"{self.label} returned None. Let it return the action.")
        try:
            return read_actions(actions, [action], 1)
        except BadAction as error:
            raise Rtd3Error(f"{self.label}: its {error}") from None


class Controller:
    """It follows one episode at a time, and can be evaluated as a policy is."""

    def __init__(
        self, name: str, layout: Layout, noise: float = 0.0, own: UsersController | None = None
    ) -> None:
        self._name, self._layout, self._noise = name, layout, noise
        self._own = own or UsersController(name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Controller, (self._name, self._layout, self._noise)

    def reset(self, seed: int = 0) -> None:
        """The noise follows from the episode's seed, so a resume can repeat it."""
        self.rng = np.random.default_rng([seed, 1])
        self._own.reset()

    def act(self, obs: Any, reward: Any = None, *, applied: Any = None) -> Any:
        return self._layout.actions.single(self.inner(obs))

    def inner(self, obs: Any) -> np.ndarray:
        actions, masks = self._layout.actions, self._layout.obs.mask
        mask = masks.inner(obs) if masks else None
        inner = self._own.inner(obs, actions)
        if mask is not None and first_illegal(actions, inner, mask) is not None:
            raise Rtd3Error(
                f"{self._own.label} chose {actions.single(inner)}, which the action mask forbids. "
                "It sees a mask that is in the observation, under the key action_mask."
            )
        return inner

    def noisy(self, inner: np.ndarray, obs: Any) -> np.ndarray:
        actions, masks, inner = self._layout.actions, self._layout.obs.mask, inner.copy()
        if self._noise:
            numbers, picked = np.split(inner[0], [actions.continuous])
            numbers[:] = (numbers + self.rng.normal(0, self._noise, len(numbers))).clip(-1, 1)
            if choices := actions.choices:
                strays = (self.rng.random(len(choices)) < self._noise).repeat(choices.counts)
                picked[strays] = choices.draw(self.rng, masks.inner(obs) if masks else None)[strays]
        return inner


class OpenLoop:
    """Legal actions that take no notice of the readings: random, or at one `level` in [-1, 1],
    which may be an array with a score for each option."""

    def __init__(self, layout: Layout, level: Any = None) -> None:
        self._layout = layout
        self._bounds: Any = (-1.0, 1.0) if level is None else (level, level)
        self._rng = np.random.default_rng(0)

    def reset(self, seed: int | None = None) -> None:
        if seed is not None:
            self._rng = np.random.default_rng(seed)

    def act(self, obs: Any, reward: Any = None, *, applied: Any = None) -> Any:
        actions = self._layout.actions
        output = self._rng.uniform(self._bounds[0], self._bounds[1], (1, actions.size))
        return actions.single(self._layout.legal(output, obs))


Driver = Controller | OpenLoop


def driver_for(settings: Settings, layout: Layout, level: float | None = None) -> Driver:
    """Who takes the steps with which rtd3 examines an environment: any controller does."""
    name = settings.data.controller
    return Controller(name, layout) if name else OpenLoop(layout, level)
