"""A far reading keeps its value, and one wrong number neither ends learning nor goes unnamed."""

import numpy as np
import pytest
import torch

import rtd3
from rtd3.nets.inputs import Scaler
from rtd3.nets.moments import inliers, moments
from tests.support.rare import Flash, Units
from tests.support.runs import HABITS, checkpoint, quick, same_weights, summary

GLITCH = (f"env={HABITS}:Glitch", "env.keep=[0,1]", "+eval.env_kwargs.at=[]")
UNLEARNT = "train.steps=1100", "train.warmup_steps=1090"


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "said"), [("obs=-9999", "obs[1] was -9999"), ("reward=-1e6", "the reward was -1e+06")]
)
def test_the_pendulum_is_still_solved(fault, said, capsys):
    goal = "train.steps=8000", "train.target_return=-200", "eval.every=1000", "eval.episodes=20"
    assert summary(rtd3.train(*GLITCH, f"env.kwargs.{fault}", *goal))["final_return"] > -200
    output = capsys.readouterr().out
    assert f"At step 300 {said}" in output
    assert output.count("warning") == 1


@pytest.mark.long
@pytest.mark.parametrize("at", ["[1]", "[150,151,152,153]", str([*range(5, 1000, 25)])])
def test_every_input_keeps_the_scale_of_the_clean_run(at, capsys):
    common = *GLITCH, *UNLEARNT, "model.obs_averages=[1.2]", "model.prev_reward=true"
    common += (f"env.kwargs.at={at}",)
    clean, dirty = (
        checkpoint(quick(*common, *fault))["policy"]["inputs.scaler.scale"]
        for fault in ([], ["env.kwargs.obs=-9999", "env.kwargs.reward=1e30"])
    )
    np.testing.assert_allclose(dirty, clean, rtol=0.1)
    assert capsys.readouterr().out.count("obs[1] was -9999") == 1


@pytest.mark.long
@pytest.mark.parametrize("pause", [60, 1030])
def test_a_resume_is_exact_and_does_not_say_it_again(pause, capsys):
    faulty = *GLITCH, "env.kwargs.obs=-9999", "env.kwargs.reward=1e6", "env.kwargs.at=[230]"
    faulty += ("train.warmup_steps=20", "train.updates_per_step=0.05")
    parts = quick(*faulty, f"train.steps={pause}")
    rtd3.train(f"resume={parts}", "train.steps=1200")
    assert capsys.readouterr().out.count("warning") == 2
    assert same_weights(parts, quick(*faulty, "train.steps=1200"))


NOISE = np.random.default_rng(0).normal(size=2000)
RARELY = np.arange(2000) % 120 == 20
REAL = {
    "noise": NOISE,
    "growth": NOISE * 1.01 ** np.arange(2000),
    "a first event": 1.0 * (np.arange(2000) == 1500),
    "a flag": 1.0 * RARELY,
    "a cue": NOISE * RARELY,
    "a cue in noise": NOISE * RARELY + 0.001 * NOISE[::-1],
    "a move": NOISE * 1e-9 + (np.arange(2000) > 1000),
}


@pytest.mark.parametrize("signal", REAL)
def test_a_real_signal_sets_the_scale(signal):
    found = moments(inliers(REAL[signal][None]))[:, 0]
    np.testing.assert_allclose(found, [REAL[signal].mean(), REAL[signal].std()])


@pytest.mark.parametrize("signal", ["noise", "a first event", "a flag", "a cue", "a cue in noise"])
@pytest.mark.parametrize("times", [1, 3000])
def test_an_error_code_sets_no_scale_however_often_it_comes(signal, times):
    found = moments(inliers(np.append(np.full(times, -9999), REAL[signal])[None]))[:, 0]
    np.testing.assert_allclose(found, [REAL[signal].mean(), REAL[signal].std()])


def test_distinct_readings_stay_distinct_and_none_is_large():
    x = torch.tensor([-3e38, -1e4, -11, -10, -2, 0, 0.5, 3, 10, 12, 1e4, 1.1e4, 3e38])
    scaled = Scaler(1)(x[:, None])[:, 0]
    assert (scaled.diff() > 0.05).all()
    assert torch.equal(scaled[4:8], x[4:8])
    assert scaled.abs().max() < 50


@pytest.mark.parametrize("noise", [0, 0.001])
def test_the_size_of_a_rare_cue_reaches_the_policy_and_is_no_bad_reading(noise, capsys):
    policy = rtd3.load(quick(*UNLEARNT, "model.lstm=false", env=lambda: Flash(noise, 240)))
    actions = [policy.act([size, 0])[0] for size in (0.7, 0.8, 0.9)]
    assert np.abs(np.diff(actions)).min() > 1e-5
    assert "warning: At step" not in capsys.readouterr().out


@pytest.mark.long
def test_a_rare_cue_is_learnt_in_its_size():
    goal = "train.steps=50000", "train.target_return=-0.1", "eval.every=5000", "eval.episodes=30"
    assert summary(rtd3.train(*goal, env=Flash))["final_return"] > -0.1


class Extreme(Units):
    def observe(self):
        return np.float32([3.4e38 * (-1) ** self.t, self.level])


@pytest.mark.long
def test_the_largest_readings_give_no_nan_in_training_or_in_the_export(cli):
    run = quick("model.obs_averages=[1.5,10]", env=Extreme)
    assert cli("export", f"run={run}", "out=policy.onnx")[0] == 0
    policies = rtd3.load(run), rtd3.load("policy.onnx")
    for t in range(6):
        own, exported = (x.act(np.float32([3.4e38 * (-1) ** t, 0])) for x in policies)
        assert np.isfinite(own)
        np.testing.assert_allclose(exported, own, atol=1e-4)


def test_a_bad_reading_that_only_the_critics_see_is_named(capsys):
    told = "env.keep=[0]", "env.privileged=[1]", "env.kwargs.obs=-9999", "env.kwargs.at=[150]"
    quick(*GLITCH, *told, *UNLEARNT)
    assert "At step 150 obs[1] was -9999" in capsys.readouterr().out
