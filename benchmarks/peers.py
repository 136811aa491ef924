"""The peers, with their best published settings (RL Zoo's)."""

import time
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.wrappers import TransformObservation
from sb3_contrib import RecurrentPPO
from stable_baselines3 import TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import VecNormalize

KEPT = {"pendulum_p": [0, 1], "pendulum_v": [2]}


def pendulum(task: str) -> gym.Env[Any, Any]:
    env, kept = gym.make("Pendulum-v1"), KEPT[task]
    full = env.observation_space
    assert isinstance(full, gym.spaces.Box)
    space = gym.spaces.Box(full.low[kept], full.high[kept])
    return TransformObservation(env, lambda obs: obs[kept], space)


def make(task: str) -> gym.Env[Any, Any]:
    return pendulum(task) if task in KEPT else gym.make(f"popgym:popgym-{task}-v0")


def recurrent_ppo(task: str, seed: int) -> RecurrentPPO:
    """For the cards, those of the Zoo's task with discrete actions and memory, CartPoleNoVel."""
    if task in KEPT:
        copies, own = 4, {"n_steps": 1024, "gamma": 0.9, "use_sde": True, "sde_sample_freq": 4}
    else:
        copies = 8
        own = {"n_steps": 32, "batch_size": 256, "gamma": 0.98, "gae_lambda": 0.8, "n_epochs": 20}
    envs = make_vec_env(lambda: make(task), n_envs=copies, seed=seed)
    return RecurrentPPO(
        "MlpLstmPolicy",
        VecNormalize(envs, norm_obs=task in KEPT, gamma=own["gamma"]),
        learning_rate=1e-3,
        policy_kwargs={
            "lstm_hidden_size": 64,
            "net_arch": [64],
            "activation_fn": torch.nn.ReLU,
            "ortho_init": False,
        },
        seed=seed,
        device="cpu",
        **own,
    )


def mean_return(model: RecurrentPPO, task: str) -> float:
    """Twenty deterministic episodes with the reset seeds 10000 to 10019, side by side."""
    scaler = model.get_vec_normalize_env()
    assert scaler is not None
    envs = [make(task) for _ in range(20)]
    obs = np.stack([env.reset(seed=10_000 + i)[0] for i, env in enumerate(envs)])
    state, total, ended = None, 0.0, False
    while not ended:  # A task's episodes are all of one length.
        actions, state = model.predict(scaler.normalize_obs(obs), state, deterministic=True)
        results = [env.step(action) for env, action in zip(envs, actions, strict=True)]
        obs, ended = np.stack([result[0] for result in results]), any(results[0][2:4])
        total += sum(float(result[1]) for result in results)
    return total / len(envs)


def ppo_curve(task: str, seed: int, target: float, max_steps: int) -> list[list[float]]:
    """Train until `target`; returns (step, train seconds, mean return) for each test."""
    torch.set_num_threads(1)
    model = recurrent_ppo(task, seed)
    curve: list[list[float]] = []
    seconds = 0.0
    while model.num_timesteps < max_steps and not (curve and curve[-1][2] > target):
        start = time.perf_counter()
        model.learn(1000, reset_num_timesteps=not curve)  # It finishes its rollout.
        seconds += time.perf_counter() - start
        curve.append([model.num_timesteps, seconds, mean_return(model, task)])
    return curve


def td3_curve(env_id: str, seed: int, steps: int, every: int, episodes: int) -> list[list[float]]:
    """SB3's TD3 on a MuJoCo task; (step, train seconds, mean return) for each test."""
    torch.set_num_threads(1)
    trial = gym.make(env_id)
    (actions,) = trial.action_space.shape or ()
    model = TD3(
        "MlpPolicy",
        gym.make(env_id),
        learning_starts=10_000,
        action_noise=NormalActionNoise(np.zeros(actions), np.full(actions, 0.1)),
        learning_rate=1e-3,
        batch_size=256,
        policy_kwargs={"net_arch": [400, 300]},
        seed=seed,
        device="cpu",
    )
    curve: list[list[float]] = []
    seconds = 0.0
    while model.num_timesteps < steps:
        start = time.perf_counter()
        model.learn(min(every, steps - model.num_timesteps), reset_num_timesteps=not curve)
        seconds += time.perf_counter() - start
        total = 0.0
        for episode in range(episodes):
            (obs, _), ended = trial.reset(seed=10_000 + episode), False
            while not ended:
                obs, reward, *ends, _ = trial.step(model.predict(obs, deterministic=True)[0])
                total, ended = total + float(reward), any(ends)
        curve.append([model.num_timesteps, seconds, total / episodes])
    return curve
