"""These need a GPU."""

import gymnasium as gym
import numpy as np
import pytest
import torch

import rtd3
from benchmarks.head_start.tasks import record
from benchmarks.real_plants.tasks import exact_swing_up
from tests.support.runs import HABITS, SMALL, checkpoint, quick, summary

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
STORED = "tests.support.stored"


@pytest.mark.parametrize(
    "kind",
    [
        "model.shared_encoder=false model.obs_averages=[3] model.prev_reward=true",
        "recipe=plain",
        "recipe=large",
        "algo=sac env=Pendulum-v1 env.privileged=[2]",
        "env=CartPole-v1",
        "env=point_goal replay.prioritized=true",
        "env.backend=process env.num_envs=2",
        f"env={HABITS}:Glitch env.kwargs.reward=1e6 env.kwargs.at=[50]",
        f"env={STORED}:Level data.controller={STORED}:hold train.warmup_updates=0",
        f"env={STORED}:Level data.controller={STORED}:hold data.correction=0.1",
        "env=tests.support.limited:Stove +train.limits.heat=0.2",
        "env=tests.support.gaps:Dropping env.missing=[nan,-9999]",
        *(f"env={STORED}:{name}" for name in ("Camera", "FloatCamera", "Masked", "Mixed")),
    ],
)
def test_a_gpu_trains_and_its_run_goes_on_on_either_device(kind):
    run = quick(*kind.split(), "device=cuda", "eval.every=100")
    rtd3.train(f"resume={run}", "device=cpu", "train.steps=300")
    rtd3.train(f"resume={run}", "device=cuda", "train.steps=340")
    assert summary(run)["updates"] == 60


def test_a_gpu_comes_to_the_weights_of_a_cpu():
    """Adam makes a whole step of a gradient near 0, whose sign is up to rounding. So a few weights
    may differ, and the typical one is held against the way that it has come."""
    same = "algo.target_noise=0", "train.steps=120"  # Each device has its own generator.
    ways = "algo.lr=1e-12", "device=cpu", "device=cuda"
    start, cpu, cuda = (checkpoint(quick(*same, x))["policy"] for x in ways)
    for name, expected in cpu.items():
        if expected.is_floating_point() and expected.numel():
            moved, apart = ((x[name] - expected).abs().median() for x in (start, cuda))
            assert apart <= 0.1 * moved + 1e-5, name


def test_a_gpu_starts_from_another_run():
    run = quick(f"init={quick()}", "device=cuda")
    assert summary(run)["updates"] == 25


def test_a_gpu_learns_from_a_log_and_its_run_is_judged_and_exported_on_the_cpu(tmp_path):
    log = record(gym.make("Pendulum-v1"), exact_swing_up, range(2))
    run = quick("env=Pendulum-v1", "train.offline_updates=10", "device=cuda", episodes=log)
    assert summary(run)["updates"] == 35
    assert rtd3.report(run).page.exists()
    obs, exported = np.float32([1, 0, 0.5]), rtd3.export(run, tmp_path / "policy.onnx")
    np.testing.assert_allclose(rtd3.load(exported).act(obs), rtd3.load(run).act(obs), atol=1e-4)


@pytest.mark.parametrize("overlap", ["false", "true"])
def test_a_gpu_learns_in_the_users_loop(tmp_path, overlap):
    env, pace = gym.make("Pendulum-v1"), ("train.warmup_steps=100", "train.updates_per_step=0.25")
    given = *SMALL, *pace, "device=cuda", f"train.overlap={overlap}"
    with rtd3.Agent(env.observation_space, env.action_space, *given, folder=tmp_path) as agent:
        obs, ended = env.reset(seed=0)[0], False
        while not ended:
            obs, reward, _, ended, _ = env.step(agent.act(obs))
            agent.observe(obs, reward, False, ended)
    # With overlap, a learner that is slower than the loop leaves updates out.
    assert (1 if overlap == "true" else 25) <= summary(tmp_path)["updates"] <= 25
