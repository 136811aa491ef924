"""The environments and the controller of the runs in `tests/formats`. Never change what they do."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Level(gym.Env):
    """Hold a level at zero. Its subclasses show it in other ways, or move it by other actions."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float32)
    action_space = spaces.Box(-1, 1, (1,), np.float32)

    def observe(self):
        return np.float32([self.level, self.t / 12])

    def push(self, action):
        return float(action[0])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.t = float(self.np_random.uniform(-1, 1)), 0
        return self.observe(), {}

    def step(self, action):
        self.level, self.t = float(np.clip(self.level + 0.2 * self.push(action), -1, 1)), self.t + 1
        return self.observe(), -abs(self.level), False, self.t >= 12, {}


def hold(obs):
    return np.clip(-2 * obs[:1], -1, 1)


def bar(level, shape):
    frame = np.zeros(shape)
    frame[round((level + 1) / 2 * (shape[0] - 1))] = 1
    return frame


class Camera(Level):
    observation_space = spaces.Dict(
        camera=spaces.Box(0, 255, (8, 8, 3), np.uint8), grid=spaces.Box(0, 255, (3, 3), np.uint8)
    )

    def observe(self):
        camera, grid = 200 * bar(self.level, (8, 8, 3)), 2 * bar(self.level, (3, 3))
        return {"camera": camera.astype(np.uint8), "grid": grid.astype(np.uint8)}


class FloatCamera(Level):
    """Format 2 flattened both of these."""

    observation_space = spaces.Dict(
        camera=spaces.Box(0, 1, (16, 16, 1), np.float32),
        stack=spaces.Box(0, 255, (2, 8, 8, 1), np.uint8),
    )

    def observe(self):
        stack = np.stack([200 * bar(self.level, (8, 8, 1))] * 2).astype(np.uint8)
        return {"camera": bar(self.level, (16, 16, 1)).astype(np.float32), "stack": stack}


class Masked(Level):
    observation_space = spaces.Dict(
        level=Level.observation_space, action_mask=spaces.MultiBinary(3)
    )
    action_space = spaces.Discrete(3)

    def observe(self):
        return {"level": super().observe(), "action_mask": np.int8(np.arange(3) != self.t % 3)}

    def push(self, action):
        assert action != self.t % 3
        return int(action) - 1


class Mixed(Level):
    action_space = spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, (1,), np.float32)])

    def push(self, action):
        return (2 * int(action[0]) - 1) * float(action[1][0])
