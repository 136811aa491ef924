"""Each finding appears for a run that has the fault, and not for one that is free of it."""

import re
import shlex

import pytest

import rtd3
from rtd3.reports.examining import stored_verdict
from rtd3.runs.folder import RunFolder
from rtd3.runs.outcome import read_outcome
from tests.support.faults import BRISK, FAULTS, Biased, Scripted
from tests.support.runs import summary

STILL = "algo.lr=1e-9", "train.updates_per_step=0.1"  # The script alone sets the action.


def findings(*overrides, env="Dial", callbacks=()):
    folder = "hydra.run.dir=it's a run, $HOME"
    run = rtd3.train(*BRISK, f"env={FAULTS}:{env}", *overrides, folder, callbacks=callbacks)
    return {x.name: x for x in stored_verdict(read_outcome(RunFolder(run))).findings}


def test_a_sound_run_has_none(capsys):
    assert findings(env="Aim") == {}
    lead = r"It leads the (best constant|untrained) \w+, the strongest yardstick, by [\d.]+ \(95%"
    assert re.search(
        f"Verdict: It learnt, and nothing looks wrong. {lead}", capsys.readouterr().out
    )


@pytest.mark.parametrize(("action", "found"), [(-0.3, True), (0.5, False)])
def test_no_better_than_chance(action, found):
    assert ("no better than chance" in findings(*STILL, callbacks=[Scripted(action)])) == found


@pytest.mark.parametrize(("controller", "found"), [("exact", True), ("clumsy", False)])
def test_behind_the_controller(controller, found):
    given = f"data.controller={FAULTS}:{controller}", "train.warmup_updates=0"
    names = findings(*STILL, *given, callbacks=[Scripted(0.3)])
    assert ("behind the controller" in names) == found


@pytest.mark.parametrize(
    ("actions", "found"),
    [
        ((0, 0.3, 0.5, 0.5, 0.5, 0.2, -0.1), {"collapsed"}),
        ((0, 0.3, 0.5, -0.5, -0.5, 0.5), set()),
        ((0, 0.3, 0.5, 0.5, 0.5, 0.5, 0.5, -0.5), set()),  # One evaluation may be bad luck.
        ((-0.4, -0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3), {"still improving"}),
    ],
)
def test_the_shape_of_the_curve(actions, found):
    names = findings(*STILL, callbacks=[Scripted(*actions)]).keys()
    assert names & {"collapsed", "still improving"} == found


@pytest.mark.parametrize(("shift", "name"), [(3, "values too high"), (-3, "values too low")])
def test_misjudged_values(shift, name):
    assert list(findings(env="Aim", callbacks=[Biased(shift)])) == [name]


@pytest.mark.parametrize(("action", "found"), [(-0.999, True), (0.999, True), (0.9, False)])
def test_saturated_actions(action, found):
    assert ("saturated" in findings(*STILL, callbacks=[Scripted(action)])) == found


@pytest.mark.parametrize(
    ("task", "action", "found"),
    [
        ("wage:0", 0.5, True),
        ("wage:1", 0.5, False),
        ("miss:1", 0.5, False),  # It holds a set point, at a cost that chance never gets down to.
        ("miss:1", 0.1, True),
        ("wage:1,toll:1", 0.5, False),  # Each step pays the most that a step can.
        ("wage:1,toll:0.5", 0.9, True),
    ],
)
def test_running_out_the_clock_is_no_fault_where_the_steps_are_good_ones(task, action, found):
    kwargs = [f"env.kwargs.{x.replace(':', '=')}" for x in task.split(",")]
    names = findings(*STILL, *kwargs, env="Ledge", callbacks=[Scripted(action)])
    assert ("runs out the clock" in names) == found


def test_an_action_is_judged_as_the_policy_gave_it():
    assert "saturated" not in findings(*STILL, env="Amplifying", callbacks=[Scripted(0.5)])


def test_a_command_moves_a_setting_from_where_its_annealing_has_come_to():
    moving = "algo.gamma=0.8", "algo.final_gamma=1", "algo.anneal_steps=800"
    found = findings(*STILL, *moving, env="Ledge", callbacks=[Scripted(0.5)])
    given = dict(x.split("=") for x in found["runs out the clock"].command.split()[-2:])
    assert float(given["algo.gamma"]) == pytest.approx(0.8, abs=0.001)
    assert given["algo.final_gamma"] == given["algo.gamma"]


def test_every_command_goes_on_with_the_run(cli):
    moving = "algo.anneal_steps=99", "algo.final_lr=1e-9", "train.target_return=99"
    found = findings(*STILL, *moving, callbacks=[Scripted(0.5, 0.5, 0.5, -0.9), Biased(9)])
    assert {"collapsed", "values too high"} <= found.keys()
    for finding in found.values():
        code, output = cli(*shlex.split(finding.command)[1:])
        assert code == 0, output
        assert "warning" not in output
        assert summary("it's a run, $HOME")["steps"] == 800
