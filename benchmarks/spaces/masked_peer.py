"""sb3-contrib's MaskablePPO on the dispatch task, with a whole episode's frames stacked."""

import time

import torch
from gymnasium.wrappers import FlattenObservation, FrameStackObservation
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env

from benchmarks.trials import kept
from rtd3.envs.probes import Dispatch


def _stacked() -> FlattenObservation:
    return FlattenObservation(FrameStackObservation(Dispatch(), 20, padding_type="zero"))


@kept
def curve(seed: int, episodes: int, target: float, most: int) -> list[list[float]]:
    """(step, train seconds, mean return) for each test. The settings are RL Zoo's for CartPole."""
    torch.set_num_threads(1)
    model = MaskablePPO(
        "MlpPolicy",
        make_vec_env(_stacked, n_envs=8, seed=seed),
        **{"n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98, "gae_lambda": 0.8},
        learning_rate=1e-3,
        seed=seed,
        device="cpu",
    )
    points: list[list[float]] = []
    env, seconds = _stacked(), 0.0
    while model.num_timesteps < most and not (points and points[-1][2] >= target):
        start = time.perf_counter()
        model.learn(max(2048, model.num_timesteps // 10), reset_num_timesteps=not points)
        seconds, total = seconds + time.perf_counter() - start, 0.0
        for episode in range(episodes):
            (obs, _), ended = env.reset(seed=10_000 + episode), False
            while not ended:
                masks = env.unwrapped.action_masks()
                action, _ = model.predict(obs, action_masks=masks, deterministic=True)
                obs, reward, _, ended, _ = env.step(action)
                total += reward
        points.append([model.num_timesteps, seconds, total / episodes])
    return points
