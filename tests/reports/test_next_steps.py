"""A finding's command fits the run, and makes that finding go away."""

import shlex

import numpy as np
import pytest

import rtd3
from rtd3.learner import multiplier
from rtd3.reports.examining import stored_verdict
from rtd3.runs.folder import RunFolder
from rtd3.runs.outcome import read_outcome
from tests.support.faults import BRISK, FAULTS, Aim, Scripted
from tests.support.limited import LIMITED
from tests.support.runs import QUICK, summary

AIM = f"env={FAULTS}:Aim"


def findings(run):
    return {x.name: x for x in stored_verdict(read_outcome(RunFolder(run))).findings}


class Seen(rtd3.Callback):
    """The first training meets only the usual episodes."""

    def on_start(self, run):
        run.envs.copies[0].unwrapped.rare = False


class Stuck(Scripted):
    """In the first training, the actor learns nothing."""

    def on_start(self, run):
        run.trainer.learner.online.actor_loss = lambda *_: None


CASES = {
    "no better than untrained": ([AIM, "algo.lr=1e-12"], []),
    "no better than a constant action": (
        [AIM, "env.kwargs.offset=0.8", "train.steps=200"],
        [Stuck(0.8)],
    ),
    "ends early": (
        [f"env={FAULTS}:Ledge", "env.kwargs.wage=1", "train.steps=150"],
        [Scripted(-0.2)],
    ),
    "bad episodes": ([AIM, "env.kwargs.rare=true", "eval.episodes=2", "eval.playoffs=0"], [Seen()]),
    "breaks a limit": ([f"env={LIMITED}:Stove", "+train.limits.heat=0.1"], [Scripted(0.5)]),
    "chatters": (
        ["env=tests.support.skills:Sluggish", "train.steps=2000", "algo.smoothness=0"],
        [],
    ),
}


@pytest.mark.long
@pytest.mark.parametrize("name", CASES)
def test_the_command_mends_it(cli, monkeypatch, name):
    for constant in "_E_FOLD", "_BACKLOG", "_SMOOTHING":
        monkeypatch.setattr(multiplier, constant, 200)
    monkeypatch.setattr("rtd3.learner.losses.smoothness._RAMP", 500)
    overrides, callbacks = CASES[name]
    run = rtd3.train(*BRISK * (name != "chatters"), *overrides, callbacks=callbacks)
    code, output = cli(*shlex.split(findings(run)[name].command)[1:])
    assert code == 0, output
    assert name not in findings(run)


def test_a_trip_that_is_cheaper_than_going_on_gets_a_shorter_horizon():
    cheap = (
        f"env={FAULTS}:Ledge",
        "env.kwargs.wage=-0.2",
        "algo.gamma=0.99",
        "env.max_episode_steps=12",
    )
    wobbling = f"env.wrappers=[{FAULTS}:Wobbling]", "algo.lr=1e-9", "train.updates_per_step=0.1"
    found = findings(rtd3.train(*BRISK, *cheap, *wobbling, callbacks=[Scripted(0.5)]))
    horizon = 1 / (1 - float(found["ends early"].command.rpartition("algo.gamma=")[2]))
    assert 0.2 * horizon < 1


def poor_log():
    rng, ends = np.random.default_rng(0), {"terminations": [0] * 12, "truncations": [0] * 12}
    log = {"observations": rng.random((13, 2)), "actions": -np.ones((12, 1)), "rewards": [0] * 12}
    return [log | ends]


def test_an_offline_run_is_told_to_go_online_and_not_to_explore():
    offline = AIM, "train.steps=0", "train.offline_updates=100"
    found = findings(rtd3.train(*BRISK, *offline, episodes=poor_log()))
    assert found["no better than chance"].command.endswith("train.steps=20000")


@pytest.mark.parametrize(("given", "evaluated"), [((), True), (("eval.every=0",), False)])
def test_one_without_an_environment_goes_online_on_the_reports_and_is_evaluated(
    cli, given, evaluated
):
    own = [x for x in BRISK if not x.startswith("eval.every")]
    offline = "train.steps=0", "train.offline_updates=100"
    run = rtd3.train(*own, *offline, episodes=poor_log(), action_space=Aim.action_space)
    told = cli("report", f"run={run}", AIM)[1].partition("Try: ")[2].splitlines()[0]
    code, output = cli(*shlex.split(told.replace("=20000", "=24"))[1:], *given)
    assert (code, summary(run)["steps"]) == (0, 24), output
    assert (run / "checkpoints/best.pt").exists() == ("new episodes. For" in output) == evaluated


def test_an_agent_is_told_how_to_go_on_as_an_agent():
    env, own = Aim(), [x for x in QUICK if not x.startswith("eval.")]
    with rtd3.Agent(
        env.observation_space, env.action_space, *own, "algo.lr=1e-9", folder="run"
    ) as agent:
        for seed in range(10):
            obs, _ = env.reset(seed=seed)
            for _ in range(12):
                obs, *outcome = env.step(agent.act(obs))
                agent.observe(obs, *outcome)
    report = rtd3.report("run", "env.single_instance=false", env=Aim)
    assert report.findings[0].endswith("rtd3.Agent(..., 'algo.lr=0.003', folder='run')")
