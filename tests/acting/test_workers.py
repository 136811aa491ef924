"""Copies in processes of their own."""

import itertools
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rtd3
from rtd3.acting.sources.parallel import order_size
from rtd3.envs.check import advice
from tests.support.runs import (
    ENVS,
    QUICK,
    checkpoint,
    evaluations,
    finish,
    posix,
    quick,
    rows,
    same_weights,
    settings_for,
    start,
    summary,
    wait_for,
)
from tests.support.simulators import COUNTER, Counter, episodes_in, none_is_left, processes

pytestmark = pytest.mark.long

TWO = "env.backend=process", "env.num_envs=2"
OFTEN = "train.updates_per_step=0.5"  # A worker then sends 16 steps at a time.


@pytest.fixture
def counter(tmp_path):
    return COUNTER, f"env.kwargs.folder={tmp_path}"


def test_timing_and_a_resume_change_nothing():
    common = COUNTER, *TWO, "model.shared_encoder=false"
    steady = quick(*common, "train.steps=150")
    uneven = quick(*common, "env.kwargs.pause=0.05", "train.steps=117")  # in the middle of a round
    rtd3.train(f"resume={uneven}", "train.steps=150", "env.kwargs.pause=0")
    assert same_weights(steady, uneven)
    assert sum(not whole for whole in episodes_in(uneven)) <= 2


def test_workers_take_the_steps_that_inline_copies_would_until_the_weights_change():
    common = "env=CartPole-v1", "env.num_envs=2", "train.warmup_steps=128", "train.steps=136"
    inline, parallel = (
        checkpoint(quick(*common, f"env.backend={x}"))["training"]["replay"]["store"]["vector"]
        for x in ("inline", "process")
    )
    assert [x[:64].tolist() for x in inline] == [x[:64].tolist() for x in parallel]


def test_workers_act_with_the_learners_weights_and_evaluate_as_one_process_does(cli):
    still = "algo.noise=0", "train.steps=170", "train.updates_per_step=0.25", "eval.every=128"
    policies = []

    class Keep(rtd3.Callback):
        def on_evaluation(self, run, evaluation):
            policies.append(run.policy())

    run = quick(COUNTER, *TWO, *still, "algo.averaging=0", "model.lstm=false", callbacks=[Keep()])
    lane = checkpoint(run)["training"]["replay"]["store"]["vector"][0].numpy()
    steps = [(a, b) for a, b in itertools.pairwise(lane) if b[1]][64:96]  # the third round
    assert [policies[0].act(a)[0] for a, _ in steps] == pytest.approx(
        [b[2] for _, b in steps], abs=1e-5
    )
    cli("eval", f"run={run}/checkpoints/last.pt", "out=a.csv")
    alone = sum(float(row["return"]) for row in rows("a.csv")) / 2
    assert float(evaluations(run)[-1]["mean_return"]) == alone


@pytest.mark.parametrize(
    ("ratio", "knee", "steps", "size"),
    [
        (2, "null", 5000, 16),
        (0.25, "null", 0, 32),
        (0.25, "null", 5000, 32),
        (0.03, "null", 5000, 64),
        (0.5, 10**5, 9 * 10**5, 48),  # After nine times the steps, a third of the ratio is left.
    ],
)
def test_workers_send_more_at_a_time_where_updates_are_few(ratio, knee, steps, size):
    train = settings_for(f"train.updates_per_step={ratio}", f"train.slow_after={knee}").train
    assert order_size(train, steps) == size


def test_overlap_holds_the_ratio_and_bounds_the_lead_and_the_weights_age():
    run = quick(COUNTER, *TWO, OFTEN, "train.overlap=true", "train.steps=600", "train.log_every=50")
    assert summary(run)["updates"] == 250
    ages = [x.value for x in EventAccumulator(str(run)).Reload().Scalars("speed/weights_age")]
    assert 0 < max(ages) <= 2 * 2 * 32 * 0.5
    ahead = checkpoint(run)["training"]["source"]["ready"]
    assert 0 < sum(len(chunk["copy"]) for chunk, _ in ahead) <= 2 * 32
    # Inline copies cannot take up the workers' episodes, so those count as cut off.
    rtd3.train(f"resume={run}", "env.backend=inline", "train.steps=650")
    assert sum(not whole for whole in episodes_in(run)) <= 4


@pytest.mark.parametrize(
    ("fault", "cause", "overlap"),
    [
        ("dies", "its process ended", True),
        ("raises", "ConnectionError: the simulator went away", False),
        ("hangs", "it gave no answer", False),
    ],
)
def test_a_worker_that_fails_is_replaced(tmp_path, counter, fault, cause, overlap):
    faulty = f"env.kwargs.fault={fault}", "env.kwargs.child=true", "env.timeout=5"
    process = start(
        "train", *QUICK, *counter, *TWO, *faulty, f"train.overlap={overlap}", "hydra.run.dir=run"
    )
    code, output = finish(process)
    assert code == 0, output
    assert output.count("failed, and is replaced") == 1
    assert cause in output
    assert summary("run")["steps"] == 200
    assert sum(not whole for whole in episodes_in("run")) <= 3
    assert len(processes(tmp_path)) == 7
    assert none_is_left(tmp_path)


@pytest.mark.parametrize(
    ("fault", "said"), [("dies", "3 times in a row"), ("garbles", r"At step 20 .* nan")]
)
def test_failures_that_would_go_on_end_the_run_saved(counter, fault, said):
    faulty = f"env.kwargs.fault={fault}", "env.kwargs.always=true", "env.backend=process"
    with pytest.raises(rtd3.Rtd3Error, match=said):
        quick(*counter, *faulty, OFTEN, "hydra.run.dir=run")
    assert summary("run")["status"] == "failed"
    assert checkpoint("run")["steps"] == summary("run")["steps"] >= 16
    episodes_in("run")


def test_an_evaluation_worker_that_cannot_start_ends_the_run_before_any_evaluation():
    other = COUNTER, "+eval.env_kwargs.unknown=1", "eval.every=1e6"
    with pytest.raises(rtd3.Rtd3Error, match=r"Evaluation worker 0: .*unknown"):
        quick(*other, "env.backend=process", "train.steps=1e6", "hydra.run.dir=run")
    assert summary("run")["status"] == "failed"
    assert checkpoint("run")["steps"] == summary("run")["steps"] < 10**6


def test_an_evaluations_episode_outlives_its_worker(counter, capsys):
    faulty = "+eval.env_kwargs.fault=dies", "+eval.env_kwargs.at=3", "eval.every=200"
    run = quick(*counter, "env.backend=process", *faulty)
    assert "Evaluation worker 0 failed" in capsys.readouterr().out
    assert evaluations(run) == evaluations(quick(COUNTER, "eval.every=200"))


@posix
def test_no_process_outlives_a_kill_even_if_a_simulator_hangs(tmp_path, counter):
    hangs = "+env.kwargs.fault=hangs", "+env.kwargs.child=true"
    process = start("train", *QUICK, *counter, *TWO, *hangs)
    wait_for(lambda: Path("failed").exists(), process)
    process.kill()
    assert none_is_left(tmp_path)
    finish(process)


@posix
def test_a_signal_in_the_middle_of_a_round_saves_and_the_run_goes_on_exactly(tmp_path, counter):
    common = *QUICK, *counter, "env.backend=process", "train.steps=130"
    process = start("train", *common, "env.kwargs.pause=1", "hydra.run.dir=run")
    wait_for(lambda: len(processes(tmp_path)) == 2, process)
    process.terminate()
    assert finish(process)[0] == 143
    rtd3.train("resume=run", "env.kwargs.pause=0")
    assert same_weights("run", rtd3.train(*common))


SCRIPT = f"""
import gymnasium as gym, rtd3
from {ENVS} import Licensed

class Mine(Licensed):
    pass

print("the script runs")
gym.register("Mine-v0", Mine)
common = *{QUICK}, "env.backend=process"
rtd3.train(*common, "env=Mine-v0", "eval.every=200", "env.wrappers=[{ENVS}:Bonus]")
rtd3.train(*common, env=lambda: Mine(length=3))
"""


def test_a_scripts_own_environment_works_with_one_copy_in_each_process():
    Path("script.py").write_text(SCRIPT)
    output = subprocess.check_output([sys.executable, "script.py"], text=True)
    assert output.count("the script runs") == 1
    assert "warning" not in output
    assert [summary(run)["status"] for run in Path("outputs").iterdir()] == ["finished"] * 2


def test_hindsight_gets_the_workers_goals_and_infos():
    common = f"env={ENVS}:ReadsInfo", "replay.her=true", "train.warmup_steps=96", "train.steps=112"
    still = "train.updates_per_step=0.125", "model.lstm=false", "algo.policy_delay=2"
    assert same_weights(quick(*common, *still), quick(*common, *still, "env.backend=process"))


def test_what_cannot_run_in_workers_is_refused_at_once():
    lock = threading.Lock()
    with pytest.raises(rtd3.Rtd3Error, match="does not pickle"):
        quick(*TWO, env=lambda: lock and Counter())
    with pytest.raises(rtd3.Rtd3Error, match="16,000 workers"):
        quick("env.backend=process", "env.num_envs=16000", "replay.capacity=1e6")
    for copies in ("env.num_envs=1", "env.num_envs=2"):
        with pytest.raises(rtd3.Rtd3Error, match="If one copy per process is fine"):
            quick("env.backend=process", "env.single_instance=true", copies)
    assert not Path("outputs").exists()


def test_check_times_a_step_and_names_the_backend(cli, monkeypatch):
    monkeypatch.setattr("rtd3.envs.check._STEPS", 30)
    slow = "check", f"env={ENVS}:Walk", "env.kwargs.pause=0.003", "recipe=plain"
    assert "mostly waiting: use env.backend=process" in cli(*slow)[1]
    assert "keep env.backend=inline" in cli(*slow, "env.single_instance=true")[1]
    assert advice(1e-5, 1e-5).endswith("keep env.backend=inline")
    assert "of computing: use env.backend=process" in advice(0.002, 0.002)
    assert advice(0.2, 0).endswith("env.backend=ray env.num_envs=100")
