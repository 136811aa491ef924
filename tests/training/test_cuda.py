"""These need a GPU."""

import numpy as np
import pytest
import torch

import rtd3
from tests.support.runs import HABITS, checkpoint, quick, summary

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
        *(f"env={STORED}:{name}" for name in ("Camera", "FloatCamera", "Masked", "Mixed")),
    ],
)
def test_a_gpu_trains_and_its_run_goes_on_on_either_device(kind):
    run = quick(*kind.split(), "device=cuda", "eval.every=100")
    rtd3.train(f"resume={run}", "device=cpu", "train.steps=300")
    rtd3.train(f"resume={run}", "device=cuda", "train.steps=340")
    assert summary(run)["updates"] == 60


def test_a_gpu_comes_to_the_weights_of_a_cpu():
    same = "algo.target_noise=0", "train.steps=120"  # Each device has its own generator.
    cpu, cuda = (checkpoint(quick(*same, f"device={x}"))["policy"] for x in ("cpu", "cuda"))
    for name, expected in cpu.items():
        np.testing.assert_allclose(cuda[name], expected, atol=5e-3, rtol=1e-3, err_msg=name)


def test_a_gpu_starts_from_another_run():
    run = quick(f"init={quick()}", "device=cuda")
    assert summary(run)["updates"] == 25
