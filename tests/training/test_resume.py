"""No run is ever lost."""

import errno
import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rtd3
from rtd3 import Rtd3Error
from rtd3.learner.learner import Learner
from tests.support import envs
from tests.support.runs import (
    CORES,
    ENVS,
    QUICK,
    checkpoint,
    evaluations,
    finish,
    posix,
    quick,
    same_weights,
    start,
    steps_done,
    summary,
    wait_for,
)

LONG = [
    f"env={ENVS}:Walk",
    "env.kwargs.length=23",
    "env.kwargs.pause=0.001",
    "train.steps=900",
    "eval.every=100",
    "checkpoint.every=70",
]


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    return quick(*LONG, f"hydra.run.dir={tmp_path_factory.mktemp('whole')}")


@pytest.mark.long
@pytest.mark.parametrize(
    "variant",
    [
        [
            "model.shared_encoder=false",
            "model.initial_state=learned",
            "model.prev_reward=true",
            "model.obs_averages=[3,20]",
            "replay.refresh_state=true",
            "algo.dynamics_weight=1",
            "env.num_envs=3",
        ],
        [f"model.core={CORES}:Dropping", "replay.stored_state=false"],
        ["algo.anneal_steps=200", "algo.gamma=0.9", "algo.final_gamma=0.5", "algo.final_noise=0"],
        [f"env={ENVS}:Walk", "env.kwargs.length=null", "replay.capacity=50", "eval.max_steps=5"],
        [f"env={ENVS}:nested"],
        ["recipe=large", "replay.reread_every=30", "train.updates_per_step=3"],
        ["model.core=lstm+lru", "model.reward_head=true", "replay.refresh_state=true"],
        [f"env={ENVS}:ReadsInfo", "replay.her=true", "replay.her_focus=3"],
    ],
)
def test_an_extended_run_equals_the_uninterrupted_one(variant):
    pace = "eval.every=50", "eval.max_steps=30"
    whole, parts = (quick(*pace, *variant, f"train.steps={n}") for n in (250, 150))
    assert rtd3.train(f"resume={parts}", "train.steps=250") == parts
    assert same_weights(whole, parts)
    assert evaluations(whole) == evaluations(parts)


@pytest.mark.long
@pytest.mark.parametrize("copies", [1, 3])
def test_kills_at_random_moments_change_nothing(copies):
    command = [*LONG, f"env.num_envs={copies}"]
    uninterrupted = quick(*command)
    rng = random.Random(0)
    for step in (0, 200, 500):
        process = start("train", *QUICK, *command, "hydra.run.dir=run", "resume=auto")
        wait_for(lambda step=step: steps_done("run") >= step, process)
        time.sleep(rng.uniform(0, 0.1))
        process.kill()
        assert finish(process)[0] != 0
    rtd3.train("resume=run")
    assert same_weights("run", uninterrupted)
    assert evaluations("run") == evaluations(uninterrupted)
    assert checkpoint("run", "best.pt")["steps"] == checkpoint(uninterrupted, "best.pt")["steps"]


@pytest.mark.long
@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_saves_and_stops_and_no_second_process_gets_in(name, uninterrupted):
    number = getattr(signal, name)
    # Under nohup, the run would inherit an ignored SIGHUP, and rightly go on.
    heed = lambda: signal.signal(number, signal.SIG_DFL)  # noqa: E731
    process = start(
        "train", *QUICK, *LONG, "checkpoint.every=0", "hydra.run.dir=run", preexec_fn=heed
    )
    wait_for(lambda: steps_done("run") >= 100, process)
    process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(Rtd3Error, match="Another process is writing"):
            rtd3.train("resume=run")
    finally:
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
    code, output = finish(process)
    assert (code, summary("run")["status"]) == (128 + number, "interrupted")
    assert "Traceback" not in output
    assert checkpoint("run")["steps"] == summary("run")["steps"] >= 100
    rtd3.train("resume=run")
    assert same_weights("run", uninterrupted)
    assert evaluations("run") == evaluations(uninterrupted)


@pytest.mark.long
@posix
def test_a_full_disk_keeps_the_last_good_checkpoint(uninterrupted):
    import resource

    run = quick(*LONG, "train.steps=300")
    room = (run / "checkpoints/last.pt").stat().st_size + 12_000
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))  # noqa: E731
    code, output = finish(start("train", f"resume={run}", "train.steps=900", preexec_fn=limit))
    assert (code, summary(run)["status"]) == (2, "failed")
    assert os.strerror(errno.EFBIG) in output
    assert "Traceback" not in output
    assert sorted(path.name for path in (run / "checkpoints").iterdir()) == ["best.pt", "last.pt"]
    rtd3.train(f"resume={run}")
    assert same_weights(run, uninterrupted)


def test_an_exception_in_the_environment_fails_the_run_and_keeps_its_checkpoint():
    with pytest.raises(ZeroDivisionError):
        quick(
            f"env={ENVS}:Walk",
            "env.kwargs.fault=raises",
            "env.kwargs.at=160",
            "checkpoint.every=50",
            "hydra.run.dir=run",
        )
    assert summary("run")["status"] == "failed"
    assert summary("run")["error"] == "ZeroDivisionError: the simulator broke"
    assert checkpoint("run")["steps"] == 150
    rtd3.train("resume=run", "env.kwargs.fault=null")
    assert same_weights("run", quick(f"env={ENVS}:Walk"))


@pytest.mark.parametrize("every", [1, 50])
def test_a_loss_that_turns_nan_fails_the_run_and_never_reaches_a_checkpoint(monkeypatch, every):
    update = Learner.update

    def poisoned(self, batch, *others):
        if self.updates == 14:
            batch.returns.fill_(torch.nan)
        return update(self, batch, *others)

    monkeypatch.setattr(Learner, "update", poisoned)
    with pytest.raises(Rtd3Error, match=r"diverged.*NaN"):
        quick(f"checkpoint.every={every}", "hydra.run.dir=run", "replay.prioritized=true")
    assert summary("run")["status"] == "failed"
    assert checkpoint("run")["steps"] == (159 if every == 1 else 150)


def test_an_environment_that_ignores_its_seed_begins_a_new_episode_and_says_so(capsys):
    run = quick(f"env={ENVS}:Walk", "env.kwargs.fault=ignores_seed")
    rtd3.train(f"resume={run}", "train.steps=204")
    assert "begins a new episode" in capsys.readouterr().out
    store = checkpoint(run)["training"]["replay"]["store"]
    assert store["step"][0][-8:].tolist() == [0, 1, 2, 0, 1, 2, 3, 4]
    assert not store["terminated"][0].any()


@pytest.mark.long
def test_resume_auto_starts_continues_skips_and_refuses(capsys):
    job = ["resume=auto", "hydra.run.dir=run"]
    quick(*job)
    quick(*job, "train.steps=300", "threads=2")
    assert summary("run")["updates"] == 50
    before = Path("run/checkpoints/last.pt").stat().st_mtime_ns
    quick(*job, "train.steps=300")
    assert "finished already" in capsys.readouterr().out
    with pytest.raises(Rtd3Error, match=r"other settings: algo\.tau is .* there and 0\.5 here"):
        quick(*job, "algo.tau=0.5")
    with pytest.raises(Rtd3Error, match="holds a run"):
        quick("hydra.run.dir=run")
    assert Path("run/checkpoints/last.pt").stat().st_mtime_ns == before


def test_a_users_own_config_file_is_not_overwritten():
    Path("config.yaml").write_text("mine")
    with pytest.raises(Rtd3Error, match="holds a run"):
        quick("hydra.run.dir=.")
    assert Path("config.yaml").read_text() == "mine"


def test_a_lone_checkpoint_continues_in_a_new_folder(trained):
    shutil.copy(trained / "checkpoints/last.pt", "copy.pt")
    run = rtd3.train("resume=copy.pt", "train.steps=300")
    assert [row["step"] for row in evaluations(run)] == ["100", "200", "300"]


@pytest.mark.long
def test_a_run_from_a_factory_resumes_when_given_it_again():
    run = quick("+env.kwargs.length=5", env=lambda length: envs.Walk(length))
    with pytest.raises(Rtd3Error, match="came from a factory"):
        rtd3.train(f"resume={run}", "train.steps=300")
    rtd3.train(f"resume={run}", "train.steps=300", env=lambda length: envs.Walk(length))
    assert same_weights(run, quick(f"env={ENVS}:Walk", "env.kwargs.length=5", "train.steps=300"))


def test_runs_started_in_the_same_second_get_different_folders():
    from rtd3.config.compose import compose

    assert len({compose([]).run_dir for _ in range(5)}) == 5


@pytest.mark.long
def test_paths_with_spaces_and_other_letters_work(cli):
    folder = "mes essais, n°2 (é) 日本/it's [1]"
    assert cli("train", *QUICK, "eval.max_steps=20", f"hydra.run.dir={folder}")[0] == 0
    assert cli("train", f"resume={folder}", "train.steps=300", "eval.every=100")[0] == 0
    assert cli("eval", f"run={folder}", f"out={folder}/épisodes 1.csv")[0] == 0
    assert cli("report", f"run={folder}")[0] == 0
    assert summary(folder)["steps"] == 300


def test_tensorboard_shows_each_step_once_after_a_resume_from_an_earlier_checkpoint():
    failing = f"env={ENVS}:Walk", "env.kwargs.fault=raises", "env.kwargs.at=190"
    with pytest.raises(ZeroDivisionError):
        quick(*failing, "checkpoint.every=100", "train.log_every=40", "hydra.run.dir=run")
    rtd3.train("resume=run", "env.kwargs.fault=null")
    points = EventAccumulator("run").Reload().Scalars("train/reward")
    assert [point.step for point in points] == [40, 80, 120, 160, 200]
