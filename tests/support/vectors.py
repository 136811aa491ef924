"""Vector environments with the habits of real simulators, all made of `Counter`s."""

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces

from tests.support.simulators import Counter


class Homemade(gym.vector.VectorEnv):
    """It resets in the same step, or the next, and declares `mode` only if it is given.

    `final` is the key of the last observations, which come as one batch. With `tensors` it
    returns what ManiSkill does: tensors, also in `info`, and there a plain value beside them.
    """

    single_observation_space = observation_space = Counter.observation_space
    single_action_space = action_space = Counter.action_space

    def __init__(self, mode=None, final=None, tensors=False, same_step=True, count=3):
        self.metadata = {"autoreset_mode": mode} if mode else {}
        self.copies, self.num_envs = [Counter() for _ in range(count)], count
        self.final, self.same_step = final, same_step
        self.array = (lambda x: torch.tensor(np.array(x))) if tensors else np.array
        self.shared = {"gravity": 9.5, "scene": "lab", "wind": self.array(2.0)} if tensors else {}

    def reset(self, *, seed=None, options=None):
        self.due = [False] * self.num_envs
        obs = [copy.reset(seed=seed + index)[0] for index, copy in enumerate(self.copies)]
        return self.array(obs), dict(self.shared)

    def step(self, actions):
        rows = [
            (copy.reset()[0], 0, False, False) if due else copy.step(action)[:4]
            for copy, action, due in zip(self.copies, actions, self.due, strict=True)
        ]
        obs, reward, terminated, truncated = (np.array(x) for x in zip(*rows, strict=True))
        ended, info = terminated | truncated, self.info()
        if not self.same_step:
            self.due = ended
        elif ended.any():
            last = self.array(obs)
            for index in np.flatnonzero(ended):
                obs[index] = self.copies[index].reset()[0]
            if self.final:
                info = self.info() | {self.final: last, "final_info": info}
                info[f"_{self.final}"] = info["_final_info"] = self.array(ended)
        return *map(self.array, (obs, reward, terminated, truncated)), info

    def info(self):
        return {"time": self.array([copy.time for copy in self.copies]), **self.shared}


class Brief(Counter):
    """Half of its episodes have one step."""

    def step(self, action):
        obs, reward, terminated, truncated, info = super().step(action)
        return obs, reward, terminated or self.name % 4 < 2, truncated, info


class Pool(gym.vector.VectorEnv):
    """As in EnvPool, `observation_space` is one copy's. Copy i walks through i, i + 1 and i + 2."""

    single_action_space = action_space = spaces.Discrete(2)

    def __init__(self, nested=False):
        self.metadata, self.num_envs, self.nested = {"autoreset_mode": "NextStep"}, 3, nested
        place = spaces.Discrete(5)
        self.observation_space = spaces.Dict(at=spaces.Tuple([place, place])) if nested else place
        self.single_observation_space = self.observation_space

    def observe(self):
        places = np.arange(3, dtype=np.int32) + self.time
        return {"at": (places, 4 - places)} if self.nested else places

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return self.observe(), {}

    def step(self, actions):
        self.time = (self.time + 1) % 3
        return self.observe(), np.zeros(3), np.full(3, self.time == 2), np.zeros(3, bool), {}


class Batched(gym.Env):
    """Four copies in a `gymnasium.Env`. `spaces_of` says what its spaces describe."""

    def __init__(self, spaces_of):
        shape = (2,) if spaces_of == "one" else (4, 2)
        self.observation_space = self.action_space = spaces.Box(-1, 1, shape)
        if spaces_of == "both":
            self.single_observation_space = spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        return torch.zeros(4, 2), {}

    def step(self, action):
        return torch.zeros(4, 2), torch.zeros(4), *torch.zeros(2, 4, dtype=bool), {}
