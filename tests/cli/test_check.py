import contextlib
import os
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.envs import Walk
from tests.support.plants import PLANTS
from tests.support.runs import ENVS, PROBES, QUICK, trainer_for


def test_a_clean_environment_passes_and_its_replay_is_sized_truly(cli):
    code, output = cli("check", *QUICK, "env=pendulum", "replay.capacity=100000")
    assert (code, output.splitlines()[-1]) == (0, "Fit to train on.")
    replay = trainer_for("env=pendulum", "replay.capacity=100000").replay
    sampler = replay.sampler
    arrays = [*replay.store._arrays().values(), sampler._tree._tree, sampler._marked]
    assert f"{sum(array.nbytes for array in arrays) / 100_000:.0f} bytes per step" in output


@pytest.mark.parametrize(
    ("overrides", "fit", "finding"),
    [
        (
            "Walk env.kwargs.fault=shape",
            False,
            "At step 5: obs has the shape (3,), but its space has (2,)",
        ),
        ("Walk env.kwargs.fault=nan_obs", False, "At step 5: The observation obs[1] is nan"),
        ("Walk env.kwargs.fault=inf_reward", False, "At step 5: The reward is inf"),
        ("OldStep", False, "old Gym API"),
        ("OldStep env.max_episode_steps=5", False, "old Gym API"),
        ("OldReset", False, "old Gym API"),
        ("Walk replay.capacity=1e13", False, "GB of memory"),
        ("Walk env.kwargs.fault=dtype", True, "dtype float64, but its space has float32"),
        ("Walk env.kwargs.length=null", True, "no time limit"),
        (f"Walk env={PROBES}:Cue", True, "ended only by termination"),
        (f"Walk env={PROBES}:Cue env.max_episode_steps=50", True, "terminated at step 11"),
        ("Walk env.kwargs.fault=ignores_seed", True, "seed is ignored"),
        ("Walk env.kwargs.reward_scale=1e7", True, "extreme scale"),
        ("Walk env.kwargs.reward_scale=1e-7", True, "extreme scale"),
        ("Walk env.kwargs.reward_scale=0", True, "Every reward was zero"),
        ("Licensed", True, "env.single_instance=true"),
        ("GlobalSimulator", True, "share their state"),
    ],
)
def test_it_reports_what_would_hurt_training(cli, overrides, fit, finding):
    code, output = cli("check", *f"env={ENVS}:{overrides}".split())
    assert finding in output
    assert (code == 0) == fit


def test_an_offline_run_without_an_environment_is_not_taken_for_the_pendulum(cli):
    assert "no environment to check" in cli("check", "data.dataset=log", "train.steps=0")[1]
    assert "id: none" in cli("train", "data.dataset=log", "train.steps=0", "--cfg", "job")[1]


def test_no_copy_is_closed_while_another_is_in_use(cli):
    assert cli("check", f"env={PLANTS}:Windowed")[0] == 0


class Computes(Walk):
    def step(self, action):
        until = time.thread_time() + 0.002
        while time.thread_time() < until:
            pass
        return super().step(action)


@pytest.mark.skipif(not Path("/proc/thread-self/schedstat").exists(), reason="needs Linux")
def test_waiting_for_a_core_is_not_taken_for_the_steps_own_waiting(cli, monkeypatch):
    monkeypatch.setattr("rtd3.envs.check._STEPS", 40)
    monkeypatch.setattr("rtd3.envs.check._REPEATED_STEPS", 1)
    cores = os.sched_getaffinity(0)
    with contextlib.ExitStack() as stack:
        stack.callback(os.sched_setaffinity, 0, cores)
        os.sched_setaffinity(0, {min(cores)})  # The rivals inherit it.
        for _ in range(3):
            rival = stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            stack.callback(rival.kill)
        _, output = cli("check", f"env={__name__}:Computes", "recipe=plain")
    assert "of computing" in output
