"""Passing `env.reset_options` and `eval.reset_options` to an environment's `reset`."""

import copy
import inspect
from typing import Any

import gymnasium as gym

from rtd3.envs.calls import Env
from rtd3.envs.vectors import FirstCopy
from rtd3.errors import Rtd3Error
from rtd3.spaces.masks import has_masks


class _WithOptions(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, options: dict[str, Any]) -> None:
        super().__init__(env)
        self._options, self.gives_masks = options, has_masks(env)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        # A copy, since environments take things out of their options.
        return self.env.reset(seed=seed, options=copy.deepcopy(self._options | (options or {})))


def with_options(env: Env, options: dict[str, Any], section: str) -> Env:
    """They go on top of any that `env` has already. `section` is that of their setting."""
    if not options:
        return env
    if isinstance(env, FirstCopy):
        raise Rtd3Error(
            f"{section}.reset_options cannot reach the copies of a vector environment, which reset "
            "themselves. Give env= one copy, and set env.num_envs."
        )
    try:
        inspect.signature(env.unwrapped.reset).bind(seed=0, options=options)
    except TypeError:
        raise Rtd3Error(
            f"{section}.reset_options is set, and the environment's reset() takes no options. "
            "Write reset(self, *, seed=None, options=None)."
        ) from None
    return _WithOptions(env, options)
