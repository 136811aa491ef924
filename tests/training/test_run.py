"""A run trains, and shows how it goes."""

import itertools
import os
import random
import sys

import numpy as np
import pytest
import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

import rtd3
from rtd3.system import progress
from tests.support import envs
from tests.support.runs import (
    ENVS,
    PROBES,
    QUICK,
    checkpoint,
    evaluations,
    quick,
    rows,
    same_weights,
    summary,
    trainer_for,
    weights,
)


def test_the_run_folder_holds_what_the_contract_says(trained):
    assert yaml.safe_load((trained / "config.yaml").read_text())["algo"]["name"] == "td3"
    table = rows(trained / "eval.csv")
    assert (
        ",".join(table[0])
        == "step,updates,train_seconds,mean_return,std_return,mean_length,success_rate"
    )
    assert [(row["step"], row["updates"], row["mean_length"]) for row in table] == [
        ("100", "0", "200.0"),
        ("200", "25", "200.0"),
    ]
    (best,) = (row for row in table if int(row["step"]) == checkpoint(trained, "best.pt")["steps"])
    written = summary(trained)
    assert (written["status"], written["steps"], written["updates"]) == ("finished", 200, 25)
    assert (written["best_return"], written["versions"]["torch"]) == (
        float(best["mean_return"]),
        torch.__version__,
    )
    assert (
        checkpoint(trained)["format_version"]
        == checkpoint(trained, "best.pt")["format_version"]
        == 3
    )


def test_tensorboard_shows_the_run_and_its_settings():
    events = EventAccumulator(
        str(quick(f"env={ENVS}:Walk", "eval.every=100", "train.log_every=50", "algo.tau=0.25"))
    ).Reload()
    assert set(events.Tags()["scalars"]) >= {
        *(
            "train/return",
            "train/length",
            "eval/mean_return",
            "loss/critic",
            "loss/actor",
            "q/mean",
        ),
        *("gradient_norm/critic", "gradient_norm/actor", "speed/steps_per_second", "state/drift"),
    }
    latest = [
        events.Scalars(tag)[-1].value for tag in ("info/heat", "info/parts/force/1", "train/length")
    ]
    assert latest == [3.5, 2.0, 9]
    (content,) = events.PluginTagToContent("hparams").values()
    assert parse_session_start_info_plugin_data(content).hparams["algo.tau"].number_value == 0.25


def test_the_same_seed_gives_the_same_weights_and_another_seed_does_not():
    first = quick("seed=3", "env.num_envs=3")
    assert same_weights(first, quick("seed=3", "env.num_envs=3"))
    assert not same_weights(first, quick("seed=4", "env.num_envs=3"))


def test_training_leaves_the_callers_generators_and_threads_alone():
    def draws(between):
        random.seed(1), np.random.seed(1), torch.manual_seed(1)
        between()
        return random.random(), np.random.random(), torch.rand(()).item(), torch.get_num_threads()

    assert draws(lambda: rtd3.load(quick("threads=2"))) == draws(lambda: None)


def changed_parts(*overrides):
    before, after = (
        trainer_for(*overrides).learner.net.named_parameters(),
        weights(quick(*overrides)),
    )
    return [not torch.equal(value, after[name]) for name, value in before]


@pytest.mark.parametrize(
    ("length", "capacity"), [(1, 2000), (3, 2000), (90, 40), ("null", 2000), ("null", 40)]
)
def test_episodes_of_any_length_train(length, capacity):
    assert all(
        changed_parts(
            f"env={ENVS}:Walk",
            f"env.kwargs.length={length}",
            f"replay.capacity={capacity}",
            "model.initial_state=learned" if length in (1, 3) else "seed=0",
        )
    )


@pytest.mark.long
@pytest.mark.parametrize(
    ("algo", "lstm", "prioritized", "her"),
    [*itertools.product(["td3", "ddpg", "r2d2"], *[[True, False]] * 3)],
)
def test_every_combination_trains_and_resumes_exactly(algo, lstm, prioritized, her):
    overrides = [
        *(
            "env=point_goal",
            f"env.kwargs.discrete={algo == 'r2d2'}",
            f"algo={algo}",
            f"model.lstm={lstm}",
        ),
        *(
            f"replay.prioritized={prioritized}",
            f"replay.her={her}",
            "replay.capacity=140",
            "env.num_envs=2",
        ),
    ]
    whole, halves = quick(*overrides), quick(*overrides, "train.steps=157")
    final = weights(whole)
    assert all(
        not torch.equal(value, final[name])
        for name, value in trainer_for(*overrides).learner.net.named_parameters()
    )
    rtd3.train(f"resume={halves}", "train.steps=200")
    assert same_weights(whole, halves)


def test_the_recurrent_q_learning_example_trains():
    overrides = (
        "env=CartPole-v1",
        "model.hidden_size=256",
        "replay.sequence_length=50",
        "model.prev_action=false",
    )
    assert all(changed_parts(*overrides))


def test_an_episode_that_never_ends_does_not_stall_evaluation(capsys):
    run = quick(f"env={PROBES}:ConstantReward", "eval.every=200")
    assert evaluations(run)[0]["mean_return"] == "1000.0"
    assert "eval.max_steps" in capsys.readouterr().out


def test_a_target_return_stops_the_run_but_not_before_it_has_trained():
    run = quick("eval.every=50", "train.target_return=-1e4")
    assert (summary(run)["steps"], summary(run)["status"]) == (150, "finished")


@pytest.mark.parametrize("name", ["Licensed", "GlobalSimulator"])
def test_a_simulator_that_exists_once_is_evaluated_between_its_episodes(name, capsys):
    run = quick(f"env={ENVS}:{name}", "eval.every=50")
    assert "wait for the end of a training episode" in capsys.readouterr().out
    assert [row["step"] for row in evaluations(run)] == ["108", "153", "200"]  # 9 steps each
    assert same_weights(run, quick(f"env={ENVS}:Walk"))
    assert not envs.Licensed.taken


@pytest.mark.parametrize(
    "env", [[f"env={ENVS}:Walk"], [f"env={ENVS}:Licensed", "env.single_instance=true"]]
)
def test_evaluation_can_have_its_own_arguments(env):
    run = quick(*env, "eval.every=50", "+eval.env_kwargs.length=4")
    assert {row["mean_length"] for row in evaluations(run)} == {"4.0"}
    assert same_weights(run, quick(f"env={ENVS}:Walk"))


def test_evaluation_does_not_disturb_an_environment_that_uses_the_global_generator():
    assert same_weights(
        quick(f"env={ENVS}:GlobalNoise", "eval.every=50"), quick(f"env={ENVS}:GlobalNoise")
    )


def test_progress_is_plain_lines_without_a_terminal(cli, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_PER_LINE", 0)
    _, output = cli("train", *QUICK, f"env={ENVS}:Walk", "env.kwargs.pause=0.002")
    assert all(part in output for part in ("/200 steps", "steps/s", "left", "return"))
    assert "\x1b" not in output


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_is_a_bar_on_a_terminal():
    import subprocess

    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "rtd3", "train", *QUICK]
    subprocess.run(
        command, stdout=theirs, env={**os.environ, "TERM": "xterm", "COLUMNS": "120"}, check=True
    )
    os.close(theirs)
    output = b""
    while b"Finished" not in output:
        output += os.read(ours, 65536)
    assert all(
        part in output.decode(errors="ignore")
        for part in ("━", "200/200 steps", "steps/s", "return")
    )


def test_the_last_point_has_the_losses_also_between_two_multiples_of_log_every():
    events = EventAccumulator(str(quick("train.steps=120", "train.log_every=250"))).Reload()
    assert [point.step for point in events.Scalars("loss/actor")] == [120]
