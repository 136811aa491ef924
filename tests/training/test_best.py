"""best.pt is the best policy for the run's task, and a resume loses nothing."""

import shutil
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

import rtd3
from tests.support.faults import BRISK, FAULTS, Scripted
from tests.support.plants import PLANTS
from tests.support.runs import ENVS, checkpoint, evaluations, quick, rows, summary


@pytest.fixture
def run():
    return quick(f"env={ENVS}:Walk", "eval.every=100", "hydra.run.dir=run")


def contents(run):
    files = [*run.glob("*.*"), *run.glob("checkpoints/*")]
    return {file.name: file.read_bytes() for file in files if not file.name.startswith("events")}


@pytest.mark.long
@pytest.mark.parametrize("steps", [200, 300])
@pytest.mark.parametrize(
    "change",
    [
        "env.kwargs.reward_scale=100",
        "eval.env_kwargs.length=200",
        f"env.wrappers=[{{id:{ENVS}:Bonus,kwargs:{{bonus:-9}}}}]",
        f"env={ENVS}:SeedLengths",
        "eval.seed=5",
        "eval.episodes=3",
    ],
)
def test_another_task_starts_the_best_afresh_and_keeps_the_old_file(cli, run, change, steps):
    earlier = evaluations(run)
    old, old_return = contents(run)["best.pt"], summary(run)["best_return"]
    assert "makes another task" in cli("train", "resume=run", f"train.steps={steps}", change)[1]
    assert evaluations(run)[:-1] == earlier
    assert checkpoint(run, "best.pt")["steps"] == steps
    assert summary(run)["best_return"] == float(evaluations(run)[-1]["mean_return"])
    assert f"Mean return {summary(run)['best_return']:.6g}" in cli("eval", "run=run")[1]
    (kept,) = run.glob("checkpoints/best_*.pt")
    assert kept.read_bytes() == old
    assert f"Mean return {old_return:.6g}" in cli("eval", f"run={kept}")[1]


@pytest.mark.long
def test_the_old_tasks_returns_reach_no_target(cli, run):
    rtd3.train(
        "resume=run", "train.steps=400", "env.kwargs.reward_scale=1e4", "train.target_return=-50"
    )
    assert summary(run)["steps"] == 400
    cli("report", "run=run")
    assert rows(run / "report.csv")[0]["seeds_at_target"] == "0"


def test_the_pace_of_evaluations_is_not_the_task():
    # Without playoffs, the highest evaluation wins.
    run = quick(f"env={ENVS}:Walk", "eval.every=100", "eval.playoffs=0", "hydra.run.dir=run")
    rtd3.train("resume=run", "train.steps=300", "eval.every=50", "algo.lr=1")
    assert summary(run)["best_return"] == max(float(x["mean_return"]) for x in evaluations(run))
    assert len(list(run.glob("checkpoints/*"))) == 2


@pytest.mark.long
@pytest.mark.parametrize(
    "mistake",
    [
        "env.kwargs.fault=raises",
        "eval.env_kwargs.fault=nan_obs",
        "algo.lr=1e30",
        "eval.metric=info/none",
    ],
)
def test_a_resume_that_fails_leaves_a_finished_run_as_it_was(run, mistake):
    before = contents(run)
    with pytest.raises((ZeroDivisionError, rtd3.Rtd3Error)):
        rtd3.train("resume=run", "train.steps=400", "env.kwargs.at=15", mistake)
    assert contents(run) == before


@pytest.mark.parametrize("change", [[], ["eval.seed=5"]])
def test_a_best_that_is_newer_than_the_last_checkpoint_outlives_a_resume(change):
    failing = f"env={ENVS}:Walk", "env.kwargs.fault=raises", "env.kwargs.at=190"
    with pytest.raises(ZeroDivisionError):
        quick(*failing, "eval.every=150", "checkpoint.every=0", "hydra.run.dir=run")
    assert (checkpoint("run")["steps"], checkpoint("run", "best.pt")["steps"]) == (0, 150)
    rtd3.train("resume=run", "eval.every=0", "train.steps=120", *change)
    assert checkpoint("run", "best_step_150.pt" if change else "best.pt")["steps"] == 150


def test_resuming_from_best_says_that_it_takes_last_and_is_no_advice(cli, run):
    _, output = cli("train", "resume=run/checkpoints/best.pt", "train.steps=220")
    assert "goes on from last.pt" in output
    Path("run/checkpoints/last.pt").write_bytes(b"")
    assert "Only last.pt can be resumed" in cli("train", "resume=run")[1]


@pytest.mark.parametrize("cut_after", ["kwargs:\n", "length: 1", "steps: 2"])
def test_a_cut_config_gives_way_to_the_checkpoints_copy(cli, cut_after):
    config = quick(f"env={ENVS}:Walk", "env.kwargs.length=12", "hydra.run.dir=run") / "config.yaml"
    config.write_text(config.read_text().partition(cut_after)[0] + cut_after)
    assert "cut short" in cli("eval", "run=run", "out=a.csv")[1]
    assert rows("a.csv")[0]["length"] == "12"


@pytest.mark.parametrize("origin", ["today", "first release"])
def test_tensorboard_shows_the_settings_of_the_latest_resume(trained, origin):
    run = Path(shutil.copytree(trained, "run"))
    if origin == "first release":  # It had the settings in a file that is named by the time.
        min(run.glob("events*")).rename(run / "events.out.tfevents.1700000000.0")
    rtd3.train("resume=run", "train.steps=220", "algo.tau=0.25")
    (content,) = EventAccumulator("run").Reload().PluginTagToContent("hparams").values()
    assert parse_session_start_info_plugin_data(content).hparams["algo.tau"].number_value == 0.25


SHIFT = *BRISK, f"env={PLANTS}:Shift", "eval.episodes=1", "train.updates_per_step=0.01"
STILL = "eval.every=700", "algo.lr=1e-9"


@pytest.mark.long
@pytest.mark.parametrize("playoffs", [0, 1])
@pytest.mark.parametrize("resumes", [False, True])
@pytest.mark.parametrize(("actions", "best"), [((-0.5, 0.5), 1400), ((0.5, -0.5), 700)])
def test_an_evaluation_that_was_cut_is_not_compared_with_a_whole_one(
    actions, best, resumes, playoffs
):
    """The first is cut at 1,000 steps, since no training episode has ended. A whole has 1,200."""
    task = *SHIFT, *STILL, f"eval.playoffs={playoffs}", "hydra.run.dir=run"
    if resumes:
        rtd3.train(*task, "train.steps=700", callbacks=[Scripted(*actions)])
    run = rtd3.train(*task, "resume=auto", "train.steps=1400", callbacks=[Scripted(*actions)])
    assert [row["mean_length"] for row in evaluations(run)] == ["1000.0", "1200.0"]
    assert checkpoint(run, "best.pt")["steps"] == best
    assert summary(run)["best_return"] == pytest.approx(-1200, abs=1)
    assert checkpoint(run, "best.pt")["mean_return"] == summary(run)["best_return"]


def test_the_controllers_mark_is_of_episodes_as_long_as_the_policys():
    guided = f"data.controller={FAULTS}:exact", "train.warmup_updates=0", "eval.playoffs=0"
    run = rtd3.train(*SHIFT, *STILL, *guided, "train.steps=1400")
    assert summary(run)["controller_return"] == -1200
