"""The methods that `run.call` calls on the copies of the environment."""

import copy
from collections.abc import Mapping
from typing import Any

import torch

from rtd3.envs.make import Env
from rtd3.envs.vectors import FirstCopy
from rtd3.errors import Rtd3Error, suggest

Arguments = list[Any]  # as a checkpoint holds them, with tensors for arrays
Call = tuple[str, Arguments]


def method_of(env: Env, name: str) -> Any:
    """Of the environment or a wrapper. For a vector environment, its own or else its copies'."""
    if isinstance(env, FirstCopy):
        return _of_vector(env.vector, name)
    if env.has_wrapper_attr(name) and callable(method := env.get_wrapper_attr(name)):
        return method
    raise _no_method(env.unwrapped, name)


def _of_vector(vector: Any, name: str) -> Any:
    for owner in vector, vector.unwrapped:
        if callable(method := getattr(owner, name, None)):
            return method
    if hasattr(owner, "call") and all(owner.call("has_wrapper_attr", name)):
        return lambda *arguments: owner.call(name, *arguments)
    raise _no_method(owner, name)


def _no_method(env: Any, name: str) -> Rtd3Error:
    return Rtd3Error(
        f"run.call({name!r}): the environment has no such method.{suggest(name, dir(env))}"
    )


def _own_copy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _own_copy(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_own_copy, value)]
    return value.numpy().copy() if isinstance(value, torch.Tensor) else value


class Curriculum:
    """One copy's calls. They wait for its next episode, so that a resume can repeat this one."""

    def __init__(self, latest: Mapping[str, Arguments]) -> None:
        self.waiting: list[Call] = [*latest.items()]
        self._made: dict[str, Arguments] = {}  # the latest of each name, in their order
        self._env: Env | None = None  # on which they were made

    def repeat(self, env: Env) -> None:
        """Bring an environment that was made anew to where the earlier one was."""
        if env is not self._env:
            self._env = env
            for name, arguments in self._made.items():
                method_of(env, name)(*_own_copy(arguments))

    def advance(self, env: Env) -> None:
        self.repeat(env)
        for name, arguments in self.waiting:
            method_of(env, name)(*_own_copy(arguments))
            note_latest(self._made, (name, arguments))
        self.waiting = []

    def state_dict(self) -> dict[str, Any]:
        return {"made": self._made, "waiting": self.waiting}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._made, self.waiting = copy.deepcopy((state["made"], state["waiting"]))
        self._env = None


def note_latest(latest: dict[str, Arguments], call: Call) -> None:
    name, arguments = call
    latest.pop(name, None)  # One method may undo another's work, so their order counts.
    latest[name] = arguments
