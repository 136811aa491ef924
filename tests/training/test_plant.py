"""With a controller, or on a single instance, no random or untrained action is taken unasked."""

import json

import pytest

import rtd3
from tests.support.plants import PLANTS, SENT, SETTING
from tests.support.runs import checkpoint, evaluations, quick, summary

VESSEL = f"env={PLANTS}:Vessel"
GUIDED = VESSEL, f"data.controller={PLANTS}:steady", "data.noise=0"
TAUGHT = *GUIDED, "train.warmup_updates=4"
SINGLE, SHARED = "env.single_instance=true", "env.kwargs.shared=true"


@pytest.fixture(autouse=True)
def nothing_sent():
    SENT.clear()


class StopsEarly(rtd3.Callback):
    def on_steps(self, run):
        if run.steps >= 30:
            run.stop()


@pytest.mark.parametrize("more", [[], [SINGLE], [SHARED]])
def test_check_lets_the_controller_take_every_step(cli, more):
    code, output = cli("check", *GUIDED, *more)
    assert (code, set(SENT)) == (0, {SETTING})
    assert "2,000 of the controller's steps" in output


def test_check_takes_no_step_on_a_single_instance_unless_asked(cli):
    code, output = cli("check", VESSEL, SINGLE)
    assert (code, SENT) == (0, [])
    assert "Only reset() was checked" in output
    assert "share their state" in cli("check", VESSEL, SHARED)[1]
    assert set(SENT) == {0.5}  # the trial that found it out
    assert "2,000 random steps" in cli("check", VESSEL, SHARED, "env.single_instance=false")[1]


@pytest.mark.parametrize("more", [[], [SINGLE], [SHARED], ["env.num_envs=2"]])
def test_a_stop_in_the_warm_up_lets_no_policy_act(more):
    run = quick(*TAUGHT, *more, "eval.every=20", callbacks=[StopsEarly()])
    assert (summary(run)["status"], set(SENT)) == ("finished", {SETTING})


@pytest.mark.long
def test_neither_report_nor_export_lets_an_untrained_policy_act(cli):
    run = quick(*TAUGHT, callbacks=[StopsEarly()])
    SENT.clear()
    assert "last.pt is untrained" in cli("report", f"run={run}")[1]
    assert (cli("export", f"run={run}")[0], SENT) == (0, [])


def test_a_single_instance_takes_the_warm_up_that_was_asked_for_and_no_more(capsys):
    quick(VESSEL, SINGLE, "eval.every=20", callbacks=[StopsEarly()])
    assert len(SENT) == 30
    assert "must explore it with random actions" in capsys.readouterr().out


@pytest.mark.parametrize("backend", ["inline", "process"])
def test_the_steps_that_prepare_hindsight_are_the_controllers(backend):
    arm = f"env={PLANTS}:Arm", f"data.controller={PLANTS}:steady_arm", "data.noise=0"
    short = "train.warmup_updates=4", "train.steps=100"
    quick(*arm, *short, "replay.her=true", f"env.backend={backend}")
    assert set(SENT) == {SETTING}


def test_the_verdict_of_a_run_with_a_controller_plays_no_random_action():
    run = quick(*TAUGHT, "eval.every=200", "algo.lr=1e-9", "algo.noise=0")
    assert json.loads((run / "trial.json").read_bytes())["controller"]
    assert max(map(abs, SENT)) < 0.8


def test_a_shared_noisy_plant_is_evaluated_between_its_episodes():
    run = quick(VESSEL, SHARED, "eval.every=55")
    store = checkpoint(run)["training"]["replay"]["store"]
    assert store["vector"][0][:, 1].tolist() == store["step"][0].tolist()  # its clock
    assert summary(run)["single_instance"]
    assert [row["step"] for row in evaluations(run)] == ["110", "170", "200"]


@pytest.mark.long
def test_the_report_neither_plays_chance_nor_shortens_the_memory_on_a_single_instance(cli):
    run = quick(VESSEL, SHARED, "eval.every=200")
    SENT.clear()
    assert ("add eval.episodes=N" in cli("report", f"run={run}")[1], SENT) == (True, [])
    _, output = cli("report", f"run={run}", "eval.episodes=2")
    assert len(SENT) == 2 * 2 * 10  # best.pt, and the latest policy for its values
    assert "The tests of what it uses are left out" in output
    _, output = cli("report", f"run={run}", "env.single_instance=false")
    assert ("random actions" in output, "left out" in output) == (True, False)


def test_a_resume_does_not_repeat_an_episode_blindly_on_a_noisy_plant():
    run = quick(VESSEL, SINGLE, "train.steps=117")
    SENT.clear()
    rtd3.train(f"resume={run}", "train.steps=120")
    assert len(SENT) == 3


@pytest.mark.parametrize("how", [SINGLE, SHARED])
def test_a_policy_from_a_simulator_holds_no_random_action_on_a_single_instance(how):
    origin = quick(VESSEL)
    assert checkpoint(origin)["settings"]["algo"]["pushes"] > 0
    run = quick(VESSEL, how, f"init={origin}", "eval.every=200")
    assert checkpoint(run)["settings"]["algo"]["pushes"] == 0
