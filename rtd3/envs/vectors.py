"""A Gymnasium vector environment, made alike in all three of its autoreset modes."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from gymnasium.wrappers.vector import DictInfoToList

from rtd3.envs import calls, masks
from rtd3.envs.actions import actions_of
from rtd3.envs.values import untracked


def batched(space: gym.Space[Any], items: list[Any]) -> Any:
    empty: Any = create_empty_array(space, len(items))
    return concatenate(space, items, empty)


class Copies:
    """`starts` holds the first observation of each copy whose next step begins an episode."""

    def __init__(self, vector: VectorEnv) -> None:
        self._vector: Any = DictInfoToList(vector)
        self.count = vector.num_envs
        # Before Gymnasium 1.2, vector environments of one class share their metadata.
        declared = vector.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(vector.unwrapped, "autoreset_mode", declared))
        self._resetting = np.zeros(self.count, bool)
        self.starts: dict[int, Any] = {}
        self.masks: str | None = None  # where they are given, once a reset has told

    def _each(self, observations: Any, infos: list[dict[str, Any]]) -> list[Any]:
        # The environment may reuse its arrays.
        each = list(iterate(self._vector.observation_space, copy.deepcopy(observations)))
        if not self.masks:
            return each
        given = [info.get(masks.KEY) if self.masks == "info" else None for info in infos]
        given = self._ask_for_masks() if self.masks == masks.METHOD else given
        return [masks.WithMask(*pair) for pair in zip(each, copy.deepcopy(given), strict=True)]

    def _ask_for_masks(self) -> Any:
        """The vector environment's own, or else each copy's."""
        vector = self._vector.unwrapped
        own = getattr(vector, masks.METHOD, None)
        return own() if own else vector.call(masks.METHOD)

    def _find_masks(self, info: dict[str, Any]) -> str:
        vector = self._vector.unwrapped
        if not masks.has_choices(self._vector.single_action_space):
            return ""
        has_method = hasattr(vector, masks.METHOD) or (
            hasattr(vector, "call") and all(vector.call("has_wrapper_attr", masks.METHOD))
        )
        return masks.where_given(self._vector.single_observation_space, has_method, info)

    def reset(self, seed: int | None) -> None:
        observations, infos = self._vector.reset(seed=seed)
        self.masks = self._find_masks(infos[0]) if self.masks is None else self.masks
        self.starts = dict(enumerate(self._each(observations, infos)))
        self._resetting[:] = False

    def step(self, actions: Any) -> dict[int, calls.Outcome]:
        """What each copy's step led to. One that spent it on a reset is left out."""
        observations, *numbers, infos = self._vector.step(actions)
        outcomes, self.starts = {}, {}
        rows = zip(self._each(observations, infos), *map(untracked, numbers), infos, strict=True)
        for index, (obs, reward, terminated, truncated, info) in enumerate(rows):
            if self._resetting[index]:
                self.starts[index] = obs
                continue
            if self._mode is AutoresetMode.SAME_STEP and (terminated or truncated):
                self.starts[index], obs, info = obs, info["final_obs"], info.get("final_info", {})
                if self.masks:
                    obs = masks.WithMask(obs, info.get(masks.KEY))
            if self.masks:
                obs.is_last = bool(terminated or truncated)
            outcomes[index] = calls.checked((obs, reward, terminated, truncated, info))
        ended = np.array([i in outcomes and any(outcomes[i][2:4]) for i in range(self.count)])
        if self._mode is AutoresetMode.NEXT_STEP:
            self._resetting = ended
        elif self._mode is AutoresetMode.DISABLED and ended.any():
            firsts = self._each(*self._vector.reset(options={"reset_mask": ended}))
            self.starts = {index: firsts[index] for index in np.flatnonzero(ended).tolist()}
        return outcomes


class FirstCopy(gym.Env[Any, Any]):
    """For all that takes one environment, such as evaluation. The other copies do as it does."""

    def __init__(self, vector: VectorEnv) -> None:
        self.vector, self.copies = vector, Copies(vector)
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space
        self.metadata, self.render_mode = vector.metadata, vector.render_mode
        self._latest: dict[int, Any] = {}  # each copy's observation

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.copies.reset(seed)
        self._latest = dict(self.copies.starts)
        return self.copies.starts[0], {}

    def step(self, action: Any) -> calls.Outcome:
        return self._step(action).get(0) or self._step(action)[0]

    def _step(self, action: Any) -> dict[int, calls.Outcome]:
        space, count = self.action_space, self.copies.count
        actions = [action] * count
        if self.copies.masks:  # What is legal for the first may not be for the others.
            actions[1:] = (self._any_legal(self._latest[index]) for index in range(1, count))
        outcomes = self.copies.step(batched(space, actions))
        self._latest |= {index: x[0] for index, x in outcomes.items()} | self.copies.starts
        return outcomes

    def _any_legal(self, obs: Any) -> Any:
        actions = actions_of(self.action_space)
        mask = masks.Mask(list(actions.choices.counts)).read(obs)
        return actions.single(actions.greedy(np.zeros((1, actions.size), np.float32), mask))

    def render(self) -> Any:
        frames = self.vector.render()
        return frames and frames[0]

    def close(self) -> None:
        self.vector.close()
