"""Small tasks with known answers, for tests and for trying settings in seconds."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

Step = tuple[Any, float, bool, bool, dict[str, Any]]


class Cue(gym.Env[Any, Any]):
    """Shows -1 or 1 once. When asked `delay` steps later, the action's sign must repeat it."""

    def __init__(self, delay: int = 10, discrete: bool = False) -> None:
        self.delay, self.discrete = delay, discrete
        self.observation_space = spaces.Box(-1, 1, (2,))  # the cue, and whether it is asked for
        self.action_space = spaces.Discrete(2) if discrete else spaces.Box(-1, 1, (1,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.cue, self.time = self.np_random.choice([-1, 1]), 0
        return np.array([self.cue, 0], np.float32), {}

    def step(self, action: Any) -> Step:
        self.time += 1
        obs = np.array([0, self.time == self.delay], np.float32)
        if self.time <= self.delay:
            return obs, 0.0, False, False, {}
        right = bool((np.ravel(action)[0] > 0) == (self.cue > 0))
        return obs, 1.0 if right else -1.0, True, False, {"is_success": right}


class ConstantReward(gym.Env[Any, Any]):
    """Pays `reward` at every step, and ends after `length` steps; with no length, never."""

    def __init__(
        self, length: int | None = None, terminates: bool = True, reward: float = 1.0
    ) -> None:
        self.length, self.terminates, self.reward = length, terminates, reward
        self.observation_space = spaces.Box(0, 1, (1,))
        self.action_space = spaces.Box(-1, 1, (1,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.time = 0
        return np.zeros(1, np.float32), {}

    def step(self, action: Any) -> Step:
        self.time += 1
        ends = self.time == self.length
        obs = np.zeros(1, np.float32)
        return obs, self.reward, ends and self.terminates, ends and not self.terminates, {}


class PointGoal(gym.Env[Any, Any]):
    """Push a puck whose velocity is hidden to a small target; only being there is rewarded."""

    def __init__(self, dimensions: int = 3, radius: float = 0.1, discrete: bool = False) -> None:
        self.dimensions, self.radius, self.discrete = dimensions, radius, discrete
        place = spaces.Box(-2, 2, (dimensions,))
        self.observation_space = spaces.Dict(
            observation=place, achieved_goal=place, desired_goal=place
        )
        self.pushes = np.concatenate([np.eye(dimensions), -np.eye(dimensions)])
        self.action_space = (
            spaces.Discrete(len(self.pushes)) if discrete else spaces.Box(-1, 1, (dimensions,))
        )

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any) -> Any:
        return (np.linalg.norm(achieved_goal - desired_goal, axis=-1) < self.radius) - 1.0

    def _observe(self) -> dict[str, np.ndarray]:
        position = self.position.astype(np.float32)
        goal = self.goal.astype(np.float32)
        return {"observation": position, "achieved_goal": position.copy(), "desired_goal": goal}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.position, self.goal = self.np_random.uniform(-1, 1, (2, self.dimensions))
        self.velocity, self.time = np.zeros(self.dimensions), 0
        return self._observe(), {}

    def step(self, action: Any) -> Step:
        self.velocity = 0.9 * self.velocity + 0.04 * (
            self.pushes[action] if self.discrete else action
        )
        self.position = np.clip(self.position + self.velocity, -2, 2)
        self.time += 1
        obs = self._observe()
        reward = float(self.compute_reward(obs["achieved_goal"], obs["desired_goal"], {}))
        return obs, reward, False, self.time == 40, {"is_success": reward == 0}


class Dispatch(gym.Env[Any, Any]):
    """Shows each machine's pay once. Then each job goes to a free one; the best-paid is right."""

    def __init__(self, machines: int = 8, jobs: int = 20) -> None:
        self.machines, self.jobs = machines, jobs
        self.observation_space = spaces.Box(0, 1, (machines,))
        self.action_space = spaces.Discrete(machines)

    def action_masks(self) -> np.ndarray:
        return self.free

    def _draw_free(self) -> None:
        self.free: np.ndarray = self.np_random.random(self.machines) < 0.4
        self.free[self.np_random.integers(self.machines)] = True

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.pay, self.time = self.np_random.random(self.machines, np.float32), 0
        self._draw_free()
        return self.pay.copy(), {}

    def step(self, action: Any) -> Step:
        if not self.free[action]:
            raise ValueError(f"Machine {action} is busy.")
        info, self.time = {"best": float(self.pay[self.free].max())}, self.time + 1
        self._draw_free()
        return 0 * self.pay, float(self.pay[action]), False, self.time == self.jobs, info


class Panel(gym.Env[Any, Any]):
    """Shows once how switches and dials should stand. Each step pays the share of the switches
    that are right, times how near the dials are: 1 at best."""

    def __init__(self, switches: int = 10, dials: int = 2, length: int = 10) -> None:
        self.switches, self.dials, self.length = switches, dials, length
        self.observation_space = spaces.Box(-1, 1, (switches + dials,))
        self.action_space = spaces.Dict(
            switches=spaces.MultiBinary(switches), dials=spaces.Box(-1, 1, (dials,))
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.on, self.time = self.np_random.integers(2, size=self.switches), 0
        self.levels = self.np_random.uniform(-1, 1, self.dials)
        return np.concatenate([2 * self.on - 1, self.levels], dtype=np.float32), {}

    def step(self, action: Any) -> Step:
        self.time += 1
        right = np.mean(action["switches"] == self.on)
        near = 1 - np.abs(action["dials"] - self.levels).mean() / 2
        obs = np.zeros(self.switches + self.dials, np.float32)
        return obs, float(right * near), False, self.time == self.length, {}
