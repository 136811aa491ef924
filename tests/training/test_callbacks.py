import sys

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rtd3
from tests.support.callbacks import Notes
from tests.support.runs import (
    ENVS,
    HABITS,
    QUICK,
    checkpoint,
    evaluations,
    quick,
    same_weights,
    summary,
)

WALK = f"env={ENVS}:Walk", "eval.every=100"


def points(run, tag):
    return [(x.step, x.value) for x in EventAccumulator(str(run)).Reload().Scalars(tag)]


def test_a_callback_hears_of_each_event_at_its_step_and_changes_nothing():
    run = quick(*WALK, "checkpoint.every=120", callbacks=[notes := Notes()])
    assert (notes.events[0], notes.events[-1]) == (("start", 0, None), ("end", 200, "finished"))
    assert [(step, x.length) for step, x in notes.of("episode")] == [
        (n, 9) for n in range(9, 200, 9)
    ]
    rewards = checkpoint(run)["training"]["replay"]["store"]["reward"][0]
    assert notes.of("episode")[0][1].total_reward == pytest.approx(rewards[:10].sum().item())
    assert [(str(step), str(x.mean_return)) for step, x in notes.of("evaluation")] == [
        (row["step"], row["mean_return"]) for row in evaluations(run)
    ]
    assert [step for step, name in notes.of("checkpoint") if name == "last.pt"] == [0, 120, 200]
    assert (100, "best.pt") in notes.of("checkpoint")
    assert same_weights(run, quick(*WALK))


def test_the_runs_policy_is_the_one_of_its_moment():
    kept = []
    quick(
        *WALK,
        "train.steps=300",
        callbacks=[Notes("evaluation", 2, lambda x: kept.append(x.policy()))],
    )
    assert kept[0].act([0.5, 1]) == rtd3.load(quick(f"env={ENVS}:Walk")).act([0.5, 1])


@pytest.mark.long
@pytest.mark.parametrize(("at", "nth", "steps"), [("evaluation", 1, 100), ("episode", 13, 117)])
def test_a_stopped_run_is_finished_and_evaluated_and_can_go_on(at, nth, steps):
    run = quick(*WALK, callbacks=[Notes(at, nth, lambda run: run.stop())])
    assert (summary(run)["status"], summary(run)["steps"]) == ("finished", steps)
    assert evaluations(run)[-1]["step"] == str(steps)
    rtd3.train(f"resume={run}")
    assert same_weights(run, quick(*WALK))


@pytest.mark.long
@pytest.mark.parametrize(
    ("at", "nth", "steps"),
    [("start", 1, 0), ("episode", 13, 117), ("evaluation", 1, 100), ("checkpoint", 2, 100)],
)
def test_a_callback_that_raises_ends_the_run_saved(at, nth, steps):
    with pytest.raises(ZeroDivisionError):
        quick(
            *WALK,
            "hydra.run.dir=run",
            callbacks=[Notes(at, nth, lambda _: 1 / 0), other := Notes()],
        )
    assert (summary("run")["status"], checkpoint("run")["steps"]) == ("failed", steps)
    assert other.of("end") == [(steps, "failed")]
    rtd3.train("resume=run")
    whole = quick(*WALK)
    assert same_weights("run", whole)
    assert evaluations("run") == evaluations(whole)


@pytest.mark.parametrize(
    ("act", "message"),
    [(lambda _: sys.exit(0), "run.stop"), (lambda run: run.log("x", "text"), "one number")],
)
def test_a_callbacks_mistake_is_explained(act, message):
    with pytest.raises(rtd3.Rtd3Error, match=message):
        quick(*WALK, callbacks=[Notes("episode", 1, act)])


@pytest.mark.parametrize(("entry", "steps"), [("{}", 150), ("{{id:{},kwargs:{{steps:133}}}}", 133)])
def test_a_callback_is_named_on_the_command_line_and_logs(cli, entry, steps):
    named = f"callbacks=[{entry.format('tests.support.callbacks:StopAt')}]"
    assert cli("train", *QUICK, named, "hydra.run.dir=run")[0] == 0
    assert (summary("run")["steps"], points("run", "my chart (mine)")) == (steps, [(steps, 7)])


# One episode an evaluation and no other, after a trial of the copy that takes four steps.
WEARS = f"env={HABITS}:Wears", "eval.every=40", "eval.episodes=1", "eval.playoffs=0"


@pytest.mark.parametrize(
    ("metric", "step"), [("info/parts/wear", 120), ("-info/parts/wear", 200), ("success", 40)]
)
def test_a_metric_picks_the_best(metric, step):
    run = quick(*WEARS, f"eval.metric={metric}")
    assert checkpoint(run, "best.pt")["steps"] == step
    assert summary(run)["best_return"] == float(evaluations(run)[step // 40 - 1]["mean_return"])
    # The first evaluation is the copy's steps 4 to 12: five with a wear of -2, and four of -1.
    assert points(run, "eval/info/parts/wear")[0] == (40, pytest.approx(-14 / 9))


def test_the_return_can_be_minimised_and_eval_shows_the_info(cli):
    run = quick(*WALK, "eval.every=20", "eval.metric=-return", "eval.playoffs=0")
    assert summary(run)["best_return"] == min(float(x["mean_return"]) for x in evaluations(run))
    assert "info/heat 3.5, info/parts/force/0 1" in cli("eval", f"run={run}")[1]


def test_a_metric_that_is_never_reported_fails_the_run(cli):
    code, output = cli("train", *QUICK, *WALK, "eval.metric=info/heet", "hydra.run.dir=run")
    assert (code, "Did you mean info/heat?" in output) == (2, True)
    rtd3.train("resume=run", "eval.metric=info/heat")
    assert checkpoint("run", "best.pt")["score"] == 3.5


def test_a_callback_may_log_what_it_derives_from_a_point():
    class Doubles(rtd3.Callback):
        def on_log(self, run, values):
            run.log("twice", 2 * values["train/length"])

    assert points(quick(WALK[0], callbacks=[Doubles()]), "twice") == [(200, 18)]


def test_a_callback_cannot_change_a_setting_behind_the_runs_back():
    with pytest.raises(AttributeError, match="lr"):
        quick(callbacks=[Notes("start", 1, lambda run: setattr(run.settings.algo, "lr", 0.1))])
