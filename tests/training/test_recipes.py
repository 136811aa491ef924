"""That the learner is one for all tasks, that a user's word wins, and that a run keeps its own."""

import dataclasses
from operator import attrgetter
from pathlib import Path

import pytest

import rtd3
from benchmarks.common import decided
from rtd3.config.saved import on_top
from rtd3.settings.keys import comparable
from tests.support.runs import ENVS, HABITS, PROBES, checkpoint, same_weights, settings_for

ECHO = f"env={ENVS}:Echo"
WIDE = f"env={HABITS}:Wide", "env.kwargs.size=300"
SHORT = "train.warmup_steps=200", "eval.every=0"


def chosen(*overrides):
    return decided(*overrides)[0]


@pytest.mark.parametrize("env", [ECHO, f"env={PROBES}:Cue", "env=FrozenLake-v1"])
def test_unlike_tasks_get_the_same_settings(env):
    def learner(settings):
        every = comparable(settings).items()
        return {key: x for key, x in every if not key.startswith(("env.", "algo.name"))}

    assert learner(chosen(env)) == learner(chosen("env=Pendulum-v1"))


def test_a_large_observation_gets_fewer_windows_unless_their_number_is_given():
    assert chosen(*WIDE).replay.batch_size == 8
    assert chosen(*WIDE, "replay.batch_size=16").replay.batch_size == 16


def test_a_value_in_a_users_file_wins(cli):
    Path("mine").mkdir()
    Path("mine/config.yaml").write_text("replay: {batch_size: 16}")
    assert "replay.batch_size" not in cli("check", "--config-dir", "mine", *WIDE)[1]


@pytest.mark.parametrize(
    ("given", "stays_off"),
    [
        ("algo.lr=1e-3", "algo.final_lr"),
        ("algo.noise=0.1", "algo.pushes"),
        ("train.updates_per_step=1", "train.slow_after"),
    ],
)
def test_nothing_is_chosen_that_would_move_a_given_value(given, stays_off):
    assert attrgetter(stays_off)(chosen())
    assert not attrgetter(stays_off)(chosen(given))


def test_the_choice_is_printed_and_saved(cli):
    _, output = cli("train", *WIDE, *SHORT, "train.steps=204", "hydra.run.dir=run")
    assert "Since the observation is large: replay.batch_size=8" in output
    assert "batch_size: 8" in Path("run/config.yaml").read_text()


@pytest.mark.long
@pytest.mark.parametrize("how", ["resume=run", "resume=auto"])
@pytest.mark.parametrize(("env", "steps"), [("env=pendulum_v", 240), (ECHO, 400)])
def test_a_resumed_run_is_exact(how, env, steps):
    whole = rtd3.train(env, *SHORT, f"train.steps={steps}")
    rtd3.train(env, *SHORT, f"train.steps={100 + steps // 2}", "hydra.run.dir=run")
    again = [env, *SHORT, "hydra.run.dir=run"] * (how == "resume=auto")
    assert same_weights(whole, rtd3.train(how, *again, f"train.steps={steps}"))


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
    saved = dataclasses.asdict(settings_for())
    on_top(saved, [override])
    assert f"To hold it, add {remedy}." in capsys.readouterr().out
    on_top(saved, [override, remedy])
    assert not capsys.readouterr().out
