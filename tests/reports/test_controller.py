"""What is said of a controller rests on episodes that it played beside the policy."""

import numpy as np
import pytest

import rtd3
from tests.support.faults import BRISK, FAULTS, Dial, Scripted
from tests.support.runs import summary

STILL = *BRISK, "algo.lr=1e-9", "train.updates_per_step=0.1", "train.steps=100"
GUIDED = *STILL, "train.warmup_updates=0"
AIM, KEEP = f"env={FAULTS}:Aim", "Keep the controller"


class Misleading(Dial):
    """An action earns `sign` times itself on the evaluation's seeds, and the opposite on others."""

    def __init__(self, sign):
        self.sign = sign

    def reset(self, *, seed=None, options=None):
        self.gain = self.sign if seed in range(10_000, 11_000) else -self.sign
        return super().reset(seed=seed)

    def step(self, action):
        obs, *_ = super().step(action)
        return obs, self.gain * float(action[0]), True, False, {}


def perfect(obs):
    return obs[:1]


def wrong(obs):
    return -obs[:1]


@pytest.mark.parametrize("sign", [1, -1])
def test_new_episodes_have_the_last_word_on_the_controller(capsys, sign):
    given = f"env={__name__}:Misleading", f"+env.kwargs.sign={sign}"
    run = rtd3.train(*GUIDED, *given, f"data.controller={FAULTS}:clumsy", callbacks=[Scripted(0.5)])
    assert summary(run)["keep_controller"] == (KEEP in capsys.readouterr().out) == (sign == 1)


def test_a_simulator_gets_every_yardstick_and_a_controller_that_is_absent_is_not_beaten(capsys):
    given = "algo.lr=1e-2", "train.steps=400", "train.updates_per_step=2", "data.leash=1"
    run = rtd3.train(*GUIDED, AIM, *given, f"data.controller={__name__}:perfect")
    capsys.readouterr()
    assert KEEP in rtd3.report(run, "env.single_instance=false").page.read_text(encoding="utf-8")
    output = capsys.readouterr().out
    assert ("random actions" in output, "the controller 12" in output) == (True, True)
    page = rtd3.report(run, "data.controller=null").page.read_text(encoding="utf-8")
    assert ("It learnt" in page, "better than the controller" in page) == (True, False)
    assert ("did not play" in page, "the controller 12" in page) == (True, False)


def test_a_correction_on_a_simulator_gets_every_yardstick(capsys):
    run = rtd3.train(*GUIDED, AIM, f"data.controller={__name__}:wrong", "data.correction=0.1")
    capsys.readouterr()
    rtd3.report(run, "env.single_instance=false")
    output = capsys.readouterr().out
    assert ("random actions" in output, "left out" in output) == (True, False)


def test_each_run_of_a_sweep_is_compared_with_the_controller_on_its_own_episodes(capsys):
    for seed, first in enumerate([10_000, 10_000, 10_000, 7]):
        given = f"seed={seed}", f"eval.seed={first}", f"hydra.run.dir=sweep/{seed}"
        rtd3.train(*STILL, f"env={FAULTS}:Dial", *given, callbacks=[Scripted(-seed / 10)])
    rtd3.report("sweep", f"data.controller={FAULTS}:exact")
    output = capsys.readouterr().out
    assert "behind the controller in 3" in output
    assert "Only 3 runs could be compared with the controller" in output


class Retuned:
    gain = -1

    def reset(self):
        pass

    def act(self, obs):
        return np.float32([self.gain])


class Rebuilt(Dial):
    """Each of its four steps pays the action and a bonus."""

    bonus = 0

    def reset(self, *, seed=None, options=None):
        self.left = 4
        return super().reset(seed=seed)

    def step(self, action):
        self.left -= 1
        return super().step(action)[0], float(action[0]) + self.bonus, False, not self.left, {}


REBUILT, RETUNED = f"env={__name__}:Rebuilt", f"data.controller={__name__}:Retuned"


def sweep_of_three(*overrides):
    """Their policies earn 2, 1 and 0."""
    for seed in range(3):
        given = f"seed={seed}", f"hydra.run.dir=sweep/{seed}"
        rtd3.train(*GUIDED, REBUILT, *overrides, *given, callbacks=[Scripted(0.5 - seed / 4)])


def test_a_report_plays_todays_code_of_the_controller_and_the_plant(capsys, monkeypatch):
    run = rtd3.train(*GUIDED, REBUILT, RETUNED, callbacks=[Scripted(0.5)])
    assert "It leads the controller by 6" in capsys.readouterr().out
    monkeypatch.setattr(Retuned, "gain", 1)
    monkeypatch.setattr(Rebuilt, "bonus", 10)
    assert KEEP in rtd3.report(run).page.read_text(encoding="utf-8")
    output = capsys.readouterr().out
    assert ("earns 42" in output, "It trails the controller by 2" in output) == (True, True)


@pytest.mark.parametrize("given", [(), (f"data.controller={__name__}:Retuned.Other",)])
def test_every_run_of_a_sweep_meets_todays_controller(capsys, monkeypatch, given):
    sweep_of_three(RETUNED)
    monkeypatch.setattr(Retuned, "Other", type("Other", (Retuned,), {"gain": 1}), raising=False)
    monkeypatch.setattr(Retuned, "gain", -1 if given else 1)
    rtd3.report("sweep", *given)
    assert "behind the controller in 3" in capsys.readouterr().out


def test_returns_from_before_the_plant_changed_are_not_set_against_new_ones(capsys, monkeypatch):
    sweep_of_three()
    monkeypatch.setattr(Rebuilt, "bonus", 10)
    rtd3.report("sweep", RETUNED)
    output = capsys.readouterr().out
    assert "Only 1 run could be compared with the controller" in output
    assert "behind the controller" not in output
    assert "the highest return on new episodes was 2," in output
