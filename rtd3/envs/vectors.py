"""A Gymnasium vector environment, made alike in all three of its autoreset modes."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate
from gymnasium.wrappers.vector import DictInfoToList

from rtd3.envs import calls
from rtd3.envs.values import untracked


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

    def _each(self, observations: Any) -> list[Any]:
        # The environment may reuse its arrays.
        return list(iterate(self._vector.observation_space, copy.deepcopy(observations)))

    def reset(self, seed: int | None) -> None:
        self.starts = dict(enumerate(self._each(self._vector.reset(seed=seed)[0])))
        self._resetting[:] = False

    def step(self, actions: np.ndarray) -> dict[int, calls.Outcome]:
        """What each copy's step led to. One that spent it on a reset is left out."""
        observations, *numbers, infos = self._vector.step(actions)
        outcomes, self.starts = {}, {}
        rows = zip(self._each(observations), *map(untracked, numbers), infos, strict=True)
        for index, (obs, reward, terminated, truncated, info) in enumerate(rows):
            if self._resetting[index]:
                self.starts[index] = obs
                continue
            if self._mode is AutoresetMode.SAME_STEP and (terminated or truncated):
                self.starts[index], obs, info = obs, info["final_obs"], info.get("final_info", {})
            outcomes[index] = calls.checked((obs, reward, terminated, truncated, info))
        ended = np.array([i in outcomes and any(outcomes[i][2:4]) for i in range(self.count)])
        if self._mode is AutoresetMode.NEXT_STEP:
            self._resetting = ended
        elif self._mode is AutoresetMode.DISABLED and ended.any():
            firsts = self._each(self._vector.reset(options={"reset_mask": ended})[0])
            self.starts = {index: firsts[index] for index in np.flatnonzero(ended).tolist()}
        return outcomes


class FirstCopy(gym.Env[Any, Any]):
    """For all that takes one environment, such as evaluation. The other copies do as it does."""

    def __init__(self, vector: VectorEnv) -> None:
        self.vector, self.copies = vector, Copies(vector)
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space
        self.metadata, self.render_mode = vector.metadata, vector.render_mode

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.copies.reset(seed)
        return self.copies.starts[0], {}

    def step(self, action: Any) -> calls.Outcome:
        actions = np.array([action] * self.copies.count)
        return self.copies.step(actions).get(0) or self.copies.step(actions)[0]

    def render(self) -> Any:
        frames = self.vector.render()
        return frames and frames[0]

    def close(self) -> None:
        self.vector.close()
