"""What the one default learner can do. Each test has a control that must fail."""

import pytest

import rtd3
from benchmarks.suite.controllers import play
from rtd3.runs.folder import RunFolder
from tests.support import skills

pytestmark = pytest.mark.long


def trained(env, steps, *overrides):
    run = rtd3.train(f"train.steps={steps}", "eval.every=0", *overrides, env=env)
    return rtd3.load(RunFolder(run).last)


def cost_and_travel(env, steps, *overrides):
    """Of a step."""
    earned, travel = play(env(), trained(env, steps, *overrides), 50)
    return -earned / env.steps, travel


def test_a_hidden_gain_is_learnt():
    """Doing nothing costs 0.5."""
    assert cost_and_travel(skills.Unlabelled, 4000)[0] < 0.18
    assert cost_and_travel(skills.Unlabelled, 4000, "model.lstm=false")[0] > 0.35


def test_motion_and_recall_are_learnt_together():
    """Without the side, the second half of an episode costs 1 in each step."""
    assert cost_and_travel(skills.Dock, 4000)[0] < 0.25
    assert cost_and_travel(skills.Dock, 4000, "recipe=plain")[0] > 0.4


@pytest.fixture
def early_smoothness(monkeypatch):
    monkeypatch.setattr("rtd3.learner.losses.smoothness._RAMP", 500)


@pytest.mark.usefixtures("early_smoothness")
def test_an_action_is_calm_where_moving_gains_little():
    calm, restless = (
        cost_and_travel(skills.Sluggish, 4000, *x) for x in ([], ["algo.smoothness=0"])
    )
    assert calm[1] < 0.16 < restless[1]
    assert calm[0] < 1.3 * restless[0]


@pytest.mark.usefixtures("early_smoothness")
def test_a_task_that_needs_quick_switching_gets_it():
    cost, travel = cost_and_travel(skills.Relay, 2500)
    assert cost < 0.1
    assert travel == pytest.approx(0.5, abs=0.06)


def test_choices_that_count_only_together_are_learnt(monkeypatch):
    def cell():
        return trained(skills.Board, 1200, "algo.epsilon=1", "algo.epsilon_ladder=0").act([0])

    assert cell().tolist() == [1, 2]
    monkeypatch.setattr("rtd3.spaces.actions._MOST_COMBINATIONS", 0)
    assert cell().tolist() != [1, 2]
