"""Finding the mask of legal actions, and carrying it or a base action with its observation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from rtd3.errors import Rtd3Error
from rtd3.spaces import trees
from rtd3.spaces.choices import Choices
from rtd3.spaces.values import untracked

KEY, METHOD = "action_mask", "action_masks"


@dataclass(slots=True)
class WithMask:
    """What an environment with masks returns in place of its observation."""

    obs: Any
    mask: Any  # as it was given
    is_last: bool = False


@dataclass(slots=True)
class WithBase:
    """The same, where the policy corrects a controller. Its actions have no choices to mask."""

    obs: Any
    base: Any  # the controller's action


def bare(obs: Any) -> Any:
    return obs.obs if type(obs) in (WithMask, WithBase) else obs


def has_choices(space: gym.Space[Any]) -> bool:
    return any(not isinstance(leaf, gym.spaces.Box) for _, leaf in trees.leaves_of(space))


def where_given(observations: gym.Space[Any], has_method: bool, info: Mapping[str, Any]) -> str:
    """Where an environment has its masks, by what a reset gave. Empty if it has none."""
    if KEY in trees.children(observations):
        return "obs"
    return METHOD if has_method else "info" * (KEY in info)


def has_masks(env: gym.Env[Any, Any]) -> bool:
    """Whether its observations come `WithMask`."""
    return bool(getattr(env, "gives_masks", False))


def may_lack_masks(env: gym.Env[Any, Any]) -> bool:
    """Whether only its steps will tell if there are any."""
    return bool(getattr(env, "may_lack_masks", False))


class Masked(gym.Wrapper[Any, Any, Any, Any]):
    gives_masks = True

    def __init__(self, env: gym.Env[Any, Any], where: str) -> None:
        super().__init__(env)
        self._where = where

    def _with_mask(self, obs: Any, info: Any, is_last: bool) -> WithMask:
        if self._where != METHOD:
            return WithMask(obs, info.get(KEY) if self._where == "info" else None, is_last)
        try:
            method = self.env.get_wrapper_attr(METHOD)
            return WithMask(obs, method() if callable(method) else method, is_last)
        except Exception:
            if not is_last:  # Past an episode's end, there may be nothing left to ask about.
                raise
            return WithMask(obs, None, is_last)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, **({"options": options} if options else {}))
        return self._with_mask(obs, info, False), info

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        if len(result) != 5:  # The caller says what is wrong with it.
            return result
        obs, _, terminated, truncated, info = result
        return self._with_mask(obs, info or {}, bool(terminated or truncated)), *result[1:]


@dataclass
class Mask:
    """It is read like a leaf of the observation."""

    counts: list[int]
    observed: bool = True  # The encoder reads it. Either way, only legal options are picked.
    required: bool = True  # Otherwise all is legal where an observation comes without a mask.
    joint: bool = False  # The agent chooses among the combinations of the options.
    name, dtype, kept, categories = KEY, "bool", None, None

    def __post_init__(self) -> None:
        self.choices = Choices(tuple(self.counts))
        self.kept_shape = (self.choices.size,)
        self.inner_size = len(self.choices.combinations) if self.joint else self.choices.size

    def encode(self, legal: np.ndarray) -> np.ndarray:
        """From what was read to a flag for each of the agent's own options."""
        return self.choices.combined(legal) if self.joint else legal

    def inner(self, obs: Any) -> np.ndarray:
        return self.encode(self.read(obs))

    def read(self, obs: Any) -> np.ndarray:
        """No action follows an episode's last observation, so any mask will do there."""
        try:
            return self._checked(self._given(obs, ()))
        except Rtd3Error:
            if type(obs) is WithMask and obs.is_last:
                return np.ones(self.choices.size, bool)
            raise

    def read_many(self, observations: Any, count: int) -> np.ndarray:
        if isinstance(bare(observations), list) and getattr(observations, "mask", None) is None:
            return np.array([self.read(obs) for obs in bare(observations)])
        masks = self._given(observations, (count,))
        if isinstance(masks, tuple):  # one array for each choice
            masks = list(zip(*masks, strict=False))
        if not hasattr(masks, "__len__") or len(masks) != count or np.isscalar(masks[0]):
            raise Rtd3Error(f"Give the action mask a leading axis of {count}: got {masks!r:.100}")
        return np.array([self._checked(mask) for mask in masks])

    def _given(self, obs: Any, batch: tuple[int, ...]) -> Any:
        mask = obs.mask if type(obs) is WithMask else None
        if mask is None and isinstance(bare(obs), Mapping):
            mask = bare(obs).get(KEY)
        if mask is None and (self.required or type(obs) is WithMask):
            raise Rtd3Error(
                "This policy is trained with action masks, and got none. An environment must give "
                "one at each reset and step. In your own loop, call act(obs, mask=legal)."
            )
        return np.ones((*batch, self.choices.size), bool) if mask is None else mask

    def _checked(self, given: Any) -> np.ndarray:
        try:
            mask = untracked(given)
            is_split = isinstance(mask, list) and np.ndim(mask[0])
            mask = np.concatenate([*map(np.ravel, mask)]) if is_split else np.ravel(mask)
            legal = mask == 1
            sound = legal.size == self.choices.size and (legal | (mask == 0)).all()
        except (TypeError, ValueError, IndexError):
            sound = False
        if not sound:
            parts = f", for choices of {self.counts} end to end" * (len(self.counts) > 1)
            raise Rtd3Error(
                f"The action mask is {' '.join(repr(given).split()):.100}. Make it "
                f"{self.choices.size} values{parts}: true or 1 where an action is legal, else 0."
            )
        if not (each := np.logical_or.reduceat(legal, self.choices.starts)).all():
            which = f" for choice {each.argmin()}" * (len(each) > 1)
            raise Rtd3Error(
                f"The action mask allows no action{which}. Allow one, such as waiting, "
                "or end the episode there."
            )
        return np.asarray(legal)

    def typed(self, values: np.ndarray) -> np.ndarray:
        return values
