"""The environments, and the controllers whose episodes are recorded."""

from collections import deque
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

Env = gym.Env[Any, Any]


def noisy_pendulum() -> Env:
    """The angle's cosine and sine with noise of deviation 0.4, and then the true state."""

    class Noisy(gym.ObservationWrapper[Any, Any, Any]):
        observation_space = gym.spaces.Box(-np.inf, np.inf, (5,))

        def observation(self, obs: np.ndarray) -> np.ndarray:
            return np.append(obs[:2] + self.np_random.normal(0, 0.4, 2), obs).astype(np.float32)

    return Noisy(gym.make("Pendulum-v1"))


class SparsePendulum(gym.Wrapper[Any, Any, Any, Any]):
    """It starts hanging, and pays only while it stands nearly still within 0.1 of the top."""

    def __init__(self) -> None:
        super().__init__(gym.make("Pendulum-v1"))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.env.reset(seed=seed)
        self.unwrapped.state = np.array([np.pi, 0]) + self.np_random.uniform(-0.3, 0.3, 2)
        return self.unwrapped._get_obs(), {}

    def step(self, action: Any) -> Any:
        obs, _, terminated, truncated, _ = self.env.step(action)
        stands = bool(obs[0] > np.cos(0.1) and abs(obs[2]) < 0.5)
        return obs, float(stands), terminated, truncated, {"is_success": stands}


class Late(gym.Wrapper[Any, Any, Any, Any]):
    """Each action takes effect four steps late."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._waiting = deque([np.zeros(1, np.float32)] * 4)
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        self._waiting.append(np.array(action))
        return self.env.step(self._waiting.popleft())


def swing_up(env: Any, rng: np.random.Generator) -> np.ndarray:
    """Pumps energy in with half the torque that it has, and catches the pendulum at the top."""
    angle, speed = env.state
    angle = (angle + np.pi) % (2 * np.pi) - np.pi
    lacking = 15 * (1 - np.cos(angle)) - speed**2 / 2
    torque = -10 * angle - 2 * speed if abs(angle) < 0.4 else np.clip(lacking * speed, -1, 1)
    return np.clip([torque + rng.normal(0, 0.2)], -2, 2).astype(np.float32)


def balance(env: Any, rng: np.random.Generator) -> int:
    """Minds the pole and not the cart, and acts at random one time in three."""
    _, _, angle, speed = env.state
    return int(rng.integers(2) if rng.random() < 1 / 3 else angle + 0.3 * speed > 0)


def steer(env: Any, rng: np.random.Generator) -> np.ndarray:
    push = 3 * (env.goal - env.position) - 12 * env.velocity + rng.normal(0, 0.1, 3)
    return push.clip(-1, 1).astype(np.float32)


def at_random(env: Any, rng: np.random.Generator) -> Any:
    return env.action_space.sample()


def record(env: Env, control: Callable[..., Any], seeds: range) -> list[dict[str, Any]]:
    """These controllers read the simulator's own state."""
    episodes, rng = [], np.random.default_rng(seeds.start)
    env.action_space.seed(seeds.start)
    for seed in seeds:
        seen, steps = [env.reset(seed=seed)[0]], []
        while not (steps and any(steps[-1][2:])):
            obs, *outcome, _ = env.step(action := control(env.unwrapped, rng))
            seen.append(obs)
            steps.append((action, *outcome))
        fields = "actions", "rewards", "terminations", "truncations"
        columns = map(np.array, zip(*steps, strict=True))
        episodes.append({"observations": seen, **dict(zip(fields, columns, strict=True))})
    return episodes
