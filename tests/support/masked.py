"""Environments with any spaces and random masks, which refuse an illegal action."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from tests.support.envs import Spaces


def leaves(space, value):
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key in space.keys() if isinstance(space, spaces.Dict) else range(len(space)):
            yield from leaves(space[key], value[key])
    else:
        yield space, value


def options(space, action):
    """For each discrete element: its number of options, and the one that `action` takes."""
    for leaf, value in leaves(space, action):
        if not isinstance(leaf, spaces.Box):
            counts = 2 if isinstance(leaf, spaces.MultiBinary) else getattr(leaf, "nvec", None)
            counts = np.broadcast_to(leaf.n if counts is None else counts, leaf.shape)
            yield from zip(counts.flat, np.ravel(value - getattr(leaf, "start", 0)), strict=True)


class Legal(Spaces):
    """`spoil` replaces the mask at the third step, and the last observation's is empty."""

    def __init__(self, observation_space, action_space, where="info", spoil=None):
        super().__init__(observation_space, action_space)
        self.counts = [n for n, _ in options(action_space, action_space.sample())]
        self.where, self.spoil, self.inner = where, spoil, self.observation_space
        if where == "method":
            self.action_masks = lambda: self.mask
        if where == "obs":
            mask = spaces.MultiBinary(int(sum(self.counts)))
            self.observation_space = spaces.Dict(x=self.inner, action_mask=mask)

    def observe(self, is_last):
        rng = self.np_random
        self.legal = [
            (rng.random(n) < 0.3) | (np.arange(n) == rng.integers(n)) for n in self.counts
        ]
        self.mask = np.concatenate([[], *self.legal]).astype(np.int8) * (not is_last)
        if self.spoil is not None and self.time == 3:
            self.mask = np.array(self.spoil)
        obs = self.inner.sample()
        info = {"action_mask": self.mask} if self.where == "info" else {}
        return {"x": obs, "action_mask": self.mask} if self.where == "obs" else obs, info

    def reset(self, *, seed=None, options=None):
        gym.Env.reset(self, seed=seed)
        self.inner.seed(int(self.np_random.integers(2**31)))
        self.time = 0
        return self.observe(False)

    def step(self, action):
        assert self.action_space.contains(action)
        for leaf, value in leaves(self.action_space, action):
            assert (value.dtype, value.shape) == (leaf.dtype, leaf.shape)
        for legal, (_, pick) in zip(self.legal, options(self.action_space, action), strict=True):
            assert legal[pick] or not self.where, "illegal"
        self.time += 1
        ends = self.time > 3 and self.np_random.random() < 0.2
        obs, info = self.observe(ends)
        return obs, self.np_random.normal(), ends and self.time % 2, ends, info


ACTIONS = {
    "discrete": spaces.Discrete(4, start=-1),
    "multi": spaces.MultiDiscrete([3, 2, 2], start=[1, 0, -4]),
    "mixed": spaces.Dict(
        gear=spaces.Discrete(3),
        pair=spaces.Tuple([spaces.Box(0, 5, (2,)), spaces.MultiBinary(2)]),
    ),
    "box": spaces.Box(-1, 1, (1,)),
}
SIGHTS = {
    "vector": spaces.Box(-1, 1, (2,)),
    "camera": spaces.Box(0, 255, (13, 5, 3), np.uint8),
    "all": spaces.Dict(
        camera=spaces.Box(0, 255, (2, 14, 9), np.uint8),
        grid=spaces.Box(0, 5, (3, 4), np.uint8),
        speed=spaces.Box(-1, 1, (2,)),
    ),
}


def legal(actions="discrete", where="info", sees="vector", spoil=None):
    return Legal(SIGHTS[sees], ACTIONS[actions], where, spoil)


def vector(mode, where):
    copies = [lambda: legal("mixed", where, "all")] * 3
    return gym.vector.SyncVectorEnv(copies, autoreset_mode=mode)


def first_release():
    """What that release flattened, with masks that it passed over."""
    env = Legal(spaces.Box(0, 255, (3, 2), np.uint8), spaces.Discrete(3), where="")
    env.action_masks = lambda: env.mask
    return env


def first_release_in(where):
    """The same spaces, and an illegal action raises."""
    return Legal(spaces.Box(0, 255, (3, 2), np.uint8), spaces.Discrete(3), where)
