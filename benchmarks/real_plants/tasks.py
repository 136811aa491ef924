"""The tasks that the suite does not have."""

from typing import Any

import gymnasium as gym
import numpy as np

_SPEED_LIMIT = 3.2096  # m/s, that of Safety-Gymnasium's SafetyHalfCheetahVelocity-v1


class Speeding(gym.Wrapper[Any, Any, Any, Any]):
    """HalfCheetah, whose `info["cost"]` is 1 at each step above a speed limit."""

    def __init__(self) -> None:
        super().__init__(gym.make("HalfCheetah-v5"))

    def step(self, action: Any) -> Any:
        *outcome, info = self.env.step(action)
        return *outcome, {"cost": float(info["x_velocity"] > _SPEED_LIMIT)}


def exact_swing_up(env: Any, rng: np.random.Generator) -> np.ndarray:
    """Pumps energy in, and catches the pendulum at the top. It reads the true state."""
    angle, speed = env.state
    angle = (angle + np.pi) % (2 * np.pi) - np.pi
    lacking = 15 * (1 - np.cos(angle)) - speed**2 / 2
    torque = -10 * angle - 2 * speed if abs(angle) < 0.5 else lacking * speed
    return np.clip([torque], -2, 2).astype(np.float32)
