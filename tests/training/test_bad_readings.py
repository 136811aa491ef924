"""One wrong number neither ends learning nor goes unmentioned."""

import numpy as np
import pytest

import rtd3
from rtd3.replay.reward_limit import RewardLimit
from rtd3.training.screening import Screened
from tests.support.runs import HABITS, checkpoint, quick, same_weights, summary

GLITCH = (f"env={HABITS}:Glitch", "env.keep=[0,1]", "+eval.env_kwargs.at=[]")


@pytest.mark.parametrize(
    ("fault", "said"), [("obs=-9999", "obs[1] was -9999"), ("reward=-1e6", "the reward was -1e+06")]
)
def test_the_pendulum_is_still_solved(fault, said, capsys):
    goal = "train.steps=8000", "train.target_return=-200", "eval.every=1000", "eval.episodes=20"
    assert summary(rtd3.train(*GLITCH, f"env.kwargs.{fault}", *goal))["final_return"] > -200
    output = capsys.readouterr().out
    assert f"At step 300 {said}" in output
    assert output.count("warning") == 1


@pytest.mark.parametrize("at", ["[1]", "[150]", "[150,151,152,153]", "[30,130,230,330,430]"])
def test_every_input_keeps_the_scale_of_the_clean_run(at, capsys):
    common = *GLITCH, "train.steps=600", "train.warmup_steps=590", "model.obs_averages=[2]"
    common += ("recipe=motion", "model.prev_reward=true", f"env.kwargs.at={at}")
    clean, dirty = (
        checkpoint(quick(*common, *fault))["policy"]["inputs.scaler.scale"]
        for fault in ([], ["env.kwargs.obs=-9999", "env.kwargs.reward=1e30"])
    )
    np.testing.assert_allclose(dirty, clean, rtol=0.2)
    assert capsys.readouterr().out.count("far ") == 2


@pytest.mark.parametrize("pause", [60, 151, 180])
def test_a_resume_is_exact_and_does_not_say_it_again(pause, capsys):
    faulty = *GLITCH, "env.kwargs.obs=-9999", "env.kwargs.reward=1e6", "env.kwargs.at=[40,150]"
    faulty += ("train.warmup_steps=20",)
    parts = quick(*faulty, f"train.steps={pause}")
    rtd3.train(f"resume={parts}", "train.steps=200")
    assert capsys.readouterr().out.count("warning") == 2
    assert same_weights(parts, quick(*faulty))


def screened(values):
    screen = Screened(1, np.array([0]), shadow=0, lanes=1)
    for step, value in enumerate(values):
        screen.add(*map(np.array, ([[value]], [step], [0], [False])))
        if step % 20 == 19:
            screen.settle()
    return screen


NOISE = np.random.default_rng(0).normal(size=2000)
REAL = {
    "noise": NOISE,
    "growth": NOISE * 1.01 ** np.arange(2000),
    "a first event": np.arange(2000) == 1500,
    "a move": NOISE * 1e-9 + (np.arange(2000) > 1000),
    "a new setpoint": np.repeat([1.0, 1.001, 50, 50], 500),
}


@pytest.mark.parametrize("signal", REAL)
def test_a_real_signal_sets_the_scale(signal):
    screen = screened(REAL[signal].astype(float))
    assert screen.moments.std == pytest.approx(np.std(REAL[signal]), rel=0.02)
    assert screen.first_bad is None


def test_a_rare_prize_that_is_real_is_learnt_in_full(capsys):
    """Gambling is worth 10, and playing safe 1. Held at the limit, it would be worth 0.3."""
    run = rtd3.train(
        *(f"env={HABITS}:Gamble", "model.lstm=false", "algo.gamma=0", "algo.n_step=1"),
        *("train.steps=2000", "eval.every=0"),
    )
    assert rtd3.load(run).act([0]) == 1
    assert "now count in full" in capsys.readouterr().out


@pytest.mark.parametrize(("apart", "whole"), [(1, False), (50, True)])
def test_a_burst_of_wrong_rewards_is_one_event(apart, whole):
    limit = RewardLimit()
    for step in range(500):
        limit.add(1e6 if step in range(200, 200 + 5 * apart, apart) else 1, False)
    assert (limit.value >= 1e6) == whole


@pytest.mark.parametrize(
    ("reward", "terminated", "whole"), [(100, True, True), (100, False, False), (1e6, True, False)]
)
def test_a_goal_counts_the_first_time_and_an_explosion_does_not(reward, terminated, whole):
    limit = RewardLimit()
    for _ in range(200):
        limit.add(-0.1, False)
    limit.add(reward, terminated)
    assert (limit.value >= reward, limit.news() is None) == (whole, whole)


def test_a_bad_reading_that_only_the_critics_see_is_named(capsys):
    told = "env.keep=[0]", "env.privileged=[1]", "env.kwargs.obs=-9999", "env.kwargs.at=[150]"
    quick(*GLITCH, *told)
    assert "obs[1] was -9999" in capsys.readouterr().out
