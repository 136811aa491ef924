"""The peers, with their best published settings (RL Zoo's)."""

import math
import time
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.wrappers import FlattenObservation, FrameStackObservation, TransformObservation
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO, SAC, TD3
from stable_baselines3.common.base_class import BaseAlgorithm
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


class WithAction(gym.Wrapper):
    """The flat observation, and then the action that led to it."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self._both = gym.spaces.Tuple([env.observation_space, env.action_space])
        size = gym.spaces.flatdim(self._both)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size,))

    def reset(self, **options: Any) -> tuple[np.ndarray, dict[str, Any]]:
        obs, info = self.env.reset(**options)
        flat = gym.spaces.flatten(self.env.observation_space, obs)
        return np.float32([*flat, *[0] * gym.spaces.flatdim(self.action_space)]), info

    def step(self, action: Any) -> tuple[Any, ...]:
        obs, *rest = self.env.step(action)
        return gym.spaces.flatten(self._both, (obs, action)).astype(np.float32), *rest


def stacked(task: str) -> gym.Env[Any, Any]:
    """The last four observations and actions."""
    return FlattenObservation(FrameStackObservation(WithAction(make(task)), 4))


def sac(task: str, seed: int) -> SAC:
    return SAC("MlpPolicy", stacked(task), learning_rate=1e-3, seed=seed, device="cpu")


def sbx_sac(task: str, seed: int) -> BaseAlgorithm:
    import sbx

    return sbx.SAC("MlpPolicy", stacked(task), learning_rate=1e-3, seed=seed)


def dqn(task: str, seed: int) -> DQN:
    """Those for CartPole. The Zoo has its exploration fall over 8,000 steps."""
    model = DQN(
        "MlpPolicy",
        stacked(task),
        learning_rate=2.3e-3,
        batch_size=64,
        buffer_size=100_000,
        learning_starts=1000,
        target_update_interval=10,
        train_freq=256,
        gradient_steps=128,
        policy_kwargs={"net_arch": [256, 256]},
        seed=seed,
        device="cpu",
    )
    model.exploration_schedule = lambda _: max(1 - 0.96 * model.num_timesteps / 8000, 0.04)
    return model


def ppo(task: str, seed: int) -> PPO:
    """Those for CartPole, at their first learning rate and clip range."""
    envs = make_vec_env(lambda: stacked(task), n_envs=8, seed=seed)
    own = {"n_steps": 32, "batch_size": 256, "gamma": 0.98, "gae_lambda": 0.8, "n_epochs": 20}
    return PPO("MlpPolicy", envs, learning_rate=1e-3, seed=seed, device="cpu", **own)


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


RECURRENT = {"RecurrentPPO": recurrent_ppo}
CONTINUOUS = {"SBX's SAC, stacked": sbx_sac, "SB3's SAC, stacked": sac} | RECURRENT
DISCRETE = {"SB3's DQN, stacked": dqn, "SB3's PPO, stacked": ppo} | RECURRENT


def of(task: str) -> dict[str, Any]:
    return CONTINUOUS if task in KEPT else DISCRETE


def mean_return(model: BaseAlgorithm, task: str) -> float:
    """Twenty deterministic episodes with the reset seeds 10000 to 10019, side by side."""
    scaler = model.get_vec_normalize_env()
    envs = [make(task) if isinstance(model, RecurrentPPO) else stacked(task) for _ in range(20)]
    obs = np.stack([env.reset(seed=10_000 + i)[0] for i, env in enumerate(envs)])
    state, total, ended = None, 0.0, False
    while not ended:  # A task's episodes are all of one length.
        seen = scaler.normalize_obs(obs) if scaler else obs
        actions, state = model.predict(seen, state, deterministic=True)
        results = [env.step(action) for env, action in zip(envs, actions, strict=True)]
        obs, ended = np.stack([result[0] for result in results]), any(results[0][2:4])
        total += sum(float(result[1]) for result in results)
    return total / len(envs)


def curve(name: str, task: str, seed: int, target: float, limit: float) -> list[list[float]]:
    """Train until `target`, or for `limit` seconds: (step, seconds, mean return) for each test."""
    torch.set_num_threads(1)
    model, points, seconds, latest = of(task)[name](task, seed), [], 0.0, -math.inf
    if of(task)[name] is sbx_sac:  # Its first updates compile, which is start-up.
        model.learn(110)
    while seconds < limit and latest <= target:
        start = time.perf_counter()
        steps = 1000 - model.num_timesteps if model.num_timesteps < 1000 else 1000
        model.learn(steps, reset_num_timesteps=not model.num_timesteps)  # It finishes its rollout.
        seconds += time.perf_counter() - start
        points.append([model.num_timesteps, seconds, latest := mean_return(model, task)])
    return points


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
