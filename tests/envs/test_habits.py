"""Environments' habits change no result."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rtd3
from tests.support import envs, habits
from tests.support.runs import (
    ENVS,
    HABITS,
    QUICK,
    checkpoint,
    evaluations,
    quick,
    rows,
    same_weights,
    summary,
)


@pytest.mark.long
@pytest.mark.parametrize("kind", ["Sensor", "Channel", "Slot", "tuples"])
def test_any_keys_of_a_dict_are_saved_loaded_and_exported(cli, kind):
    run = quick(f"env={HABITS}:EnumKeys", f"env.kwargs.kind={kind}")
    rtd3.train(f"resume={run}", "train.steps=220")
    assert cli("export", f"run={run}", "out=a.onnx")[0] == 0
    obs, _ = habits.EnumKeys(kind).reset(seed=0)
    assert rtd3.load("a.onnx").act(obs) == pytest.approx(rtd3.load(run).act(obs), abs=1e-5)


def test_a_first_release_run_with_enum_keys_opens(cli):
    shutil.copytree(Path(__file__).parents[1] / "formats/v1_enum_keys", "run")
    assert f"Mean return {summary('run')['best_return']:.6g}" in cli("eval", "run=run")[1]
    assert summary(rtd3.train("resume=run", "train.steps=60"))["updates"] == 20


def test_each_copy_gets_its_own_arguments_and_the_run_saves_the_given_ones():
    run = quick(f"env={HABITS}:TakesFromConfig", "env.kwargs.config.length=7", "eval.every=200")
    assert evaluations(run)[0]["mean_length"] == "7.0"
    saved = yaml.safe_load((run / "config.yaml").read_text())
    assert saved["env"]["kwargs"] == {"config": {"length": 7}}


def test_a_factory_that_returns_one_unseeded_environment_corrupts_no_episode():
    one = envs.Walk(fault="ignores_seed")
    store = checkpoint(quick("eval.every=50", env=lambda: one))["training"]["replay"]["store"]
    assert store["vector"][0][:, 1].tolist() == store["step"][0].tolist()  # its clock
    with pytest.raises(rtd3.Rtd3Error, match="share their state"):
        quick("env.num_envs=2", env=lambda: one)


@pytest.mark.long
def test_a_simulator_that_changes_the_directory_moves_no_path(cli, tmp_path):
    quick(f"env={HABITS}:Wanders", "hydra.run.dir=run")
    assert cli("eval", "run=run", "out=a.csv")[0] == cli("export", "run=run", "out=a.onnx")[0] == 0
    assert (tmp_path / "a.onnx").exists()
    assert len(rows(tmp_path / "a.csv")) == 2


@pytest.mark.long
def test_a_fault_in_close_fails_no_command(cli):
    env = f"env={HABITS}:FailsToClose"
    for command in (
        ["check", env],
        ["train", *QUICK, env, "eval.every=100", "hydra.run.dir=run"],
        ["eval", "run=run"],
        ["export", "run=run"],
    ):
        code, output = cli(*command)
        assert (code, "close() failed (ConnectionError" in output) == (0, True)


def test_a_wrapper_that_depends_on_earlier_episodes_is_named(cli):
    env = f"env={ENVS}:Walk", f"env.wrappers=[{HABITS}:Remembers,RecordEpisodeStatistics]"
    for command in ["check", *env], ["train", *QUICK, *env, "hydra.run.dir=run"]:
        assert "wrapper Remembers depends on earlier" in cli(*command)[1]


def test_no_wrapper_is_blamed_for_an_environment_that_ignores_its_seed(capsys):
    quick(f"env={ENVS}:Walk-v0", "env.kwargs.fault=ignores_seed")
    assert "The wrapper" not in capsys.readouterr().out


@pytest.mark.long
@pytest.mark.parametrize("dtype", ["int32", "float16"])
def test_export_names_a_wrong_dtype(cli, dtype):
    run = quick(f"env={HABITS}:Fractions", f"env.kwargs.dtype={dtype}")
    code, output = cli("export", f"run={run}")
    assert (code, "core" in output) == (2, False)
    assert f"obs has the dtype float32, but its space has {dtype}" in output


def test_a_copys_first_episode_is_like_the_others(cli):
    run, plain = (
        quick(f"env={x}", "eval.every=100") for x in (f"{HABITS}:ColdStart", f"{ENVS}:Walk")
    )
    assert evaluations(run) == evaluations(plain)
    cli("eval", f"run={run}", "out=a.csv"), cli("eval", f"run={plain}", "out=b.csv")
    assert rows("a.csv") == rows("b.csv")


@pytest.mark.long
@pytest.mark.parametrize("listed", [False, True])
def test_tensors_with_gradients_count_as_their_numbers(cli, listed):
    env = f"env={HABITS}:Differentiable", f"env.kwargs.listed={listed}"
    run = quick(*env, "eval.every=200")
    assert same_weights(run, quick(f"env={ENVS}:Walk"))
    assert evaluations(run)[0]["success_rate"] == "1.0"
    assert cli("check", *env)[0] == 0


@pytest.mark.long
@pytest.mark.parametrize("model", ["model.obs_averages=[2]", "replay.prioritized=true"])
def test_an_environment_may_tell_numpy_to_raise(cli, model):
    with np.errstate():
        run = quick(f"env={HABITS}:Strict", "eval.every=100", "model.prev_reward=true", model)
        for command in f"eval run={run}", f"export run={run}", f"check env={HABITS}:Strict":
            assert cli(*command.split())[0] == 0


def test_odd_values_in_info_are_passed_over():
    run = quick(f"env={HABITS}:OddInfo", "replay.her=true")
    assert EventAccumulator(str(run)).Reload().Scalars("info/heat")[0].value == 3


@pytest.mark.long
@pytest.mark.parametrize(
    ("values", "rate"),
    [
        (["False", "no", "0", 0.0, [True, False], torch.zeros(())], "0.0"),
        (["True", " yes", 1, np.ones(2)], "1.0"),
        (["perhaps", float("nan"), [], [[1], [1, 1]], object()], ""),
    ],
)
def test_what_counts_as_a_success(values, rate):
    for value in values:
        run = quick("eval.every=200", "train.steps=108", env=lambda x=value: habits.Says(x))
        assert evaluations(run)[0]["success_rate"] == rate, value


@pytest.mark.parametrize("where", ["start", "step"])
def test_an_environment_that_exits_is_a_failure(cli, where):
    code, output = cli("train", *QUICK, f"env={HABITS}:Exits", f"env.kwargs.where={where}")
    assert (code, "called sys.exit(0)" in output) == (2, True)


def test_an_abstract_compute_terminated_is_not_there():
    run = quick(f"env={HABITS}:AbstractEnd", "recipe=plain", "replay.her=true")
    assert same_weights(run, quick("env=point_goal"))


@pytest.mark.long
@pytest.mark.parametrize("single", [False, True])
def test_hindsight_leaves_the_running_episode_alone(single):
    env = f"env={HABITS}:MovesItsGoal", "replay.her=true", f"env.single_instance={single}"
    assert same_weights(quick(*env), quick(*env, "env.kwargs.moves=false"))
