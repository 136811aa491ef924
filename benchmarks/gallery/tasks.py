"""The gallery's own tasks, and the harm that is done to some runs."""

from typing import Any

import gymnasium as gym
import numpy as np
import torch

import rtd3


class Reversing(gym.ActionWrapper[Any, Any, Any]):
    """In one episode of eight the motor is wired the wrong way round, unless it is `sound`."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self.sound, self._sign = False, 1

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self._sign = 1 if self.sound or (seed or 0) % 8 else -1
        return super().reset(seed=seed, options=options)

    def action(self, action: np.ndarray) -> np.ndarray:
        return self._sign * action


class SoundInTraining(rtd3.Callback):
    def on_start(self, run: Any) -> None:
        run.envs.copies[0].set_wrapper_attr("sound", True)


class Spoiling(rtd3.Callback):
    """From two thirds of the run on, the policy's weights are noise."""

    def on_steps(self, run: Any) -> None:
        if 3 * run.steps > 2 * run.settings.train.steps:
            with torch.no_grad():
                for weights in run.trainer.learner.net.head.parameters():
                    weights.normal_()
