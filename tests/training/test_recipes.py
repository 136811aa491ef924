"""What is chosen for a task, that a user's word wins, and that a run keeps what it had."""

import dataclasses
from operator import attrgetter
from pathlib import Path

import pytest

import rtd3
from benchmarks.common import decided
from rtd3.config.saved import on_top
from rtd3.settings.keys import comparable
from tests.support.runs import ENVS, PROBES, checkpoint, same_weights, settings_for

ECHO = f"env={ENVS}:Echo"
SHORT = "train.warmup_steps=200", "eval.every=0"


def chosen(*overrides):
    return decided(*overrides)[0]


@pytest.mark.parametrize(("env", "recipe"), [("env=pendulum_v", "motion"), (ECHO, "recall")])
def test_the_choice_equals_naming_that_recipe(env, recipe):
    assert comparable(chosen(env)) == comparable(chosen(env, f"recipe={recipe}"))
    assert comparable(chosen(env)) != comparable(chosen(env, "recipe=plain"))


def test_the_choice_follows_what_the_agent_sees_and_not_the_name():
    cue = f"env={PROBES}:Cue", "env.kwargs.delay=20"
    assert chosen(*cue).model.core == "lstm+lru"
    assert chosen(f"env={ENVS}:Walk").model.core == "lstm"
    assert comparable(chosen(*cue, "seed=1"))["model.core"] == "lstm+lru"


@pytest.mark.parametrize(("delay", "window"), [(20, 128), (300, 512), (1000, 1024)])
def test_a_window_reaches_from_a_reward_back_to_its_cue_at_the_same_cost(delay, window):
    settings = chosen(f"env={PROBES}:Cue", f"env.kwargs.delay={delay}")
    assert settings.replay.sequence_length == window
    trained_per_step = window * settings.replay.batch_size * settings.train.updates_per_step
    assert trained_per_step == pytest.approx(128 * 12 * 0.03)


def test_a_window_fits_the_replay_that_was_asked_for():
    replay = chosen(ECHO, "replay.capacity=50").replay
    assert 40 < replay.sequence_length < replay.capacity == 50


def test_a_given_value_wins_even_if_it_is_the_plain_one():
    settings = chosen(ECHO, "model.core=lstm", "algo.prediction_weight=1.0")
    assert (settings.model.core, settings.algo.prediction_weight) == ("lstm", 1)
    assert settings.model.reward_head
    assert settings.train.updates_per_step > 5 * chosen(ECHO).train.updates_per_step


def test_a_value_in_a_users_file_wins(cli):
    Path("mine").mkdir()
    Path("mine/config.yaml").write_text("model: {core: lstm}")
    _, output = cli("check", "--config-dir", "mine", ECHO)
    assert "recipe=recall" in output
    assert "model.core" not in output


@pytest.mark.parametrize(
    ("given", "stays_off"),
    [
        ("algo.lr=1e-3", "algo.anneal_steps"),
        ("algo.gamma=0.9", "algo.final_gamma"),
        ("algo.noise=0.1", "algo.pushes"),
        ("train.updates_per_step=1", "train.slow_after"),
    ],
)
def test_nothing_is_chosen_that_would_move_a_given_value(given, stays_off):
    assert attrgetter(stays_off)(chosen())
    assert not attrgetter(stays_off)(chosen(given))


def test_the_choice_is_printed_and_saved(cli):
    _, output = cli("train", ECHO, *SHORT, "train.steps=300", "hydra.run.dir=run")
    assert "A survey of 100 random steps" in output
    assert "model.core=lstm+lru" in output
    assert "core: lstm+lru" in Path("run/config.yaml").read_text()


@pytest.mark.long
@pytest.mark.parametrize("how", ["resume=run", "resume=auto"])
@pytest.mark.parametrize(("env", "steps"), [("env=pendulum_v", 240), (ECHO, 400)])
def test_a_resumed_run_is_exact_and_surveys_nothing(capsys, how, env, steps):
    whole = rtd3.train(env, *SHORT, f"train.steps={steps}")
    rtd3.train(env, *SHORT, f"train.steps={100 + steps // 2}", "hydra.run.dir=run")
    capsys.readouterr()
    again = [env, *SHORT, "hydra.run.dir=run"] * (how == "resume=auto")
    assert same_weights(whole, rtd3.train(how, *again, f"train.steps={steps}"))
    assert "survey" not in capsys.readouterr().out


def test_a_job_that_began_under_other_defaults_goes_on_under_its_command():
    then = "recipe=plain", "algo.noise=0.5", "train.warmup_steps=30"
    command = "env=mountaincar", "eval.every=0", "hydra.run.dir=run", "resume=auto"
    whole = rtd3.train(*command[:2], *then, "train.steps=60")
    rtd3.train(*command, *then, "train.steps=40")
    assert same_weights(whole, run := rtd3.train(*command, "train.steps=60"))
    assert not checkpoint(run)["settings"]["model"]["layer_norm"]


@pytest.mark.parametrize(
    ("override", "remedy"),
    [("algo.lr=0.01", "algo.final_lr=0.01"), ("train.updates_per_step=2", "train.slow_after=null")],
)
def test_a_resume_says_that_a_given_value_will_move(capsys, override, remedy):
    saved = dataclasses.asdict(settings_for("recipe=motion"))
    on_top(saved, [override])
    assert f"To hold it, add {remedy}." in capsys.readouterr().out
    on_top(saved, [override, remedy])
    assert not capsys.readouterr().out


@pytest.mark.parametrize("env", ["Licensed", "GlobalSimulator"])
def test_a_simulator_that_exists_once_is_surveyed_too(capsys, env):
    rtd3.train(f"env={ENVS}:{env}", "train.warmup_steps=200", "train.steps=210", "eval.episodes=1")
    assert "recipe=motion" in capsys.readouterr().out
