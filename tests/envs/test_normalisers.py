"""No policy is trained on inputs whose statistics would be lost."""

import functools
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from gymnasium.wrappers.utils import RunningMeanStd

import rtd3
from tests.support.envs import Walk
from tests.support.runs import ENVS, QUICK, quick, summary


class Homemade(gym.ObservationWrapper):
    def __init__(self, env, learns=True):
        super().__init__(env)
        self.obs_rms, self.learns = RunningMeanStd(shape=(2,)), learns

    def observation(self, obs):
        if self.learns:
            self.obs_rms.update(obs[None])
        return (obs - self.obs_rms.mean).astype(np.float32)


def normalised():
    return wrappers.NormalizeObservation(Walk())


def frozen(mean=3.0):
    env = normalised()
    env.obs_rms.mean[:], env.update_running_mean = mean, False
    return env


def around_vector(name):
    inner = getattr(wrappers.vector, name)(SyncVectorEnv([Walk] * 2))
    return wrappers.vector.RecordEpisodeStatistics(inner)


@pytest.mark.parametrize(
    ("factory", "name"),
    [
        (normalised, "NormalizeObservation"),
        (lambda: wrappers.ClipReward(wrappers.NormalizeReward(Walk()), -9, 9), "NormalizeReward"),
        (functools.partial(around_vector, "NormalizeObservation"), "NormalizeObservation"),
        (functools.partial(around_vector, "NormalizeReward"), "NormalizeReward"),
        (lambda: SyncVectorEnv([normalised] * 2), "NormalizeObservation"),
        (lambda: AsyncVectorEnv([normalised]), "NormalizeObservation"),
        (lambda: Homemade(Walk()), "Homemade"),
        (lambda: frozen(np.random.default_rng().normal()), "NormalizeObservation"),
    ],
)
def test_a_new_training_is_refused_before_it_writes_anything(factory, name):
    with pytest.raises(rtd3.Rtd3Error, match=f"wrapper {name} .*Take the wrapper off"):
        quick("eval.every=100", env=factory)
    assert not Path("outputs").exists()


def test_check_calls_it_a_problem(cli):
    code, output = cli("check", f"env={ENVS}:Walk", "env.wrappers=[NormalizeObservation]")
    assert (code, "problem: The wrapper NormalizeObservation" in output) == (1, True)


@pytest.mark.parametrize("factory", [frozen, lambda: Homemade(Walk(), learns=False)])
def test_with_frozen_statistics_the_loaded_policy_earns_what_was_reported(factory):
    run = quick("eval.every=200", "eval.episodes=1", env=factory)
    env, policy, total = factory(), rtd3.load(run), 0
    obs, _ = env.reset(seed=10_000)
    for _ in range(9):
        obs, reward, *_ = env.step(policy.act(obs))
        total += reward
    assert total == pytest.approx(summary(run)["best_return"])


def test_frozen_copies_of_a_vector_environment_train():
    assert summary(quick(env=lambda: SyncVectorEnv([frozen] * 2)))["status"] == "finished"


def test_a_stored_run_that_has_one_resumes_but_no_resume_adds_one(cli, monkeypatch):
    wrapped = "env.wrappers=[NormalizeObservation]"
    with monkeypatch.context() as patch:
        patch.setattr("rtd3.planning.plan.refuse_normalisers", lambda env: None)
        rtd3.train(*QUICK, f"env={ENVS}:Walk", wrapped, "hydra.run.dir=old")
    for command in ["train", "resume=old", "train.steps=220"], ["eval", "run=old"]:
        code, output = cli(*command)
        assert (code, "warning: The wrapper NormalizeObservation" in output) == (0, True)
    with pytest.raises(rtd3.Rtd3Error, match="Take the wrapper off"):
        rtd3.train(f"resume={quick(f'env={ENVS}:Walk')}", "train.steps=220", wrapped)
