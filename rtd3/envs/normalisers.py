"""Wrappers that keep running statistics, which no checkpoint holds."""

from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from rtd3.envs import calls
from rtd3.envs.copies import resets_alike
from rtd3.envs.generators import preserved_generators
from rtd3.envs.make import Env, layers
from rtd3.errors import Rtd3Error
from rtd3.spaces.values import untracked

# The attributes of Gymnasium's normalisers, which those copied from them have too.
_WRAPPERS = {"obs_rms": "NormalizeObservation", "return_rms": "NormalizeReward"}
_UPDATES = "update_running_mean"
_HARM = (
    "Those are not saved, so an evaluated, resumed or deployed policy would get other observations "
    "or rewards than it was trained on."
)
_REMEDY = "Take the wrapper off: rtd3 scales observations and rewards by itself."


def refuse_normalisers(env: Env) -> None:
    """One whose statistics are frozen is a fixed function, and may stay."""
    if name := _running(env):
        raise Rtd3Error(f"The wrapper {name} keeps running statistics. {_HARM} {_REMEDY}")


def refuse_unequal_statistics(env: Env, other: Env) -> None:
    """For two copies that were made alike."""
    for layer, twin in zip(layers(env), layers(other), strict=False):
        if getattr(layer, _UPDATES, None) is False and _moments(layer) != _moments(twin):
            raise Rtd3Error(
                f"The wrapper {type(layer).__name__} has other frozen statistics in each copy of "
                f"the environment. {_HARM} {_REMEDY}"
            )


def unsaved_statistics(env: Env, probe: bool = False) -> str | None:
    """A warning if a wrapper carries something from episode to episode.

    `probe` tries resets to find any such wrapper. That may be meant, as a sensor's drift is.
    """
    name = _running(env)
    if not name:
        found = [x for x in layers(env) if _moments(x) and not hasattr(x, _UPDATES)]
        found = found or (_not_repeating(env) if probe else [])
        name = type(found[0]).__name__ if found else None
    return name and (
        f"The wrapper {name} depends on earlier episodes, as running statistics do. "
        f"{_HARM} {_REMEDY}"
    )


def _moments(layer: Any) -> list[bytes]:
    held = (vars(layer)[name] for name in _WRAPPERS if name in vars(layer))
    return [np.asarray(untracked(getattr(x, "mean", x))).tobytes() for x in held]


def _running(env: Env) -> str | None:
    """The name of a normaliser whose statistics are being updated."""
    *wrappers, innermost = layers(env)
    for layer in filter(_moments, wrappers):
        if getattr(layer, _UPDATES, False) or (not hasattr(layer, _UPDATES) and _learns(layer)):
            return type(layer).__name__
    if not isinstance(innermost, SyncVectorEnv | AsyncVectorEnv):
        return None

    def in_copies(name: str) -> tuple[Any, ...]:
        return tuple(innermost.call("has_wrapper_attr", name))

    names = [wrapper for name, wrapper in _WRAPPERS.items() if any(in_copies(name))]
    # Of a copy's two normalisers, only the outer can be asked whether it is frozen.
    frozen = len(names) == 1 and all(in_copies(_UPDATES)) and not any(innermost.call(_UPDATES))
    return f"{names[0]} around each copy" if names and not frozen else None


def _learns(layer: Any) -> bool:
    before = _moments(layer)
    with preserved_generators():
        calls.reset(layer, 1)
    return _moments(layer) != before


def _not_repeating(env: Env) -> list[Any]:
    """The innermost wrapper that does not repeat, if it is around something that does."""
    every = layers(env)
    for index, layer in enumerate(every if len(every) > 1 else ()):
        if resets_alike(layer):
            return every[:index][-1:]
    return []
