"""The tasks with images."""

import os
import time
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import AddRenderObservation, TransformObservation

import rtd3


def pixel_pendulum(side: int = 48) -> gym.Env[Any, Any]:
    """Gymnasium's own drawing of Pendulum-v1, made at twice the size and averaged down."""
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    env = gym.make("Pendulum-v1", render_mode="rgb_array")
    env.unwrapped.screen_dim = 2 * side

    def shrink(frame: np.ndarray) -> np.ndarray:
        rows = frame[::2].astype(np.uint16) + frame[1::2]
        return ((rows[:, ::2] + rows[:, 1::2]) // 4).astype(np.uint8)

    space = gym.spaces.Box(0, 255, (side, side, 3), np.uint8)
    return TransformObservation(AddRenderObservation(env), shrink, space)


class PaidIsSuccess(gym.Wrapper[Any, Any, Any, Any]):
    """For the evaluations' success rate, which MiniGrid does not report."""

    def step(self, action: Any) -> Any:
        obs, reward, terminated, truncated, info = self.env.step(action)
        return obs, reward, terminated, truncated, info | {"is_success": reward > 0}


class FirstStep(rtd3.Callback):
    def on_steps(self, run: Any) -> None:
        if run.steps and not run.stopping:
            print(f"first step at {time.time()}")
            run.stop()
