"""The yardsticks, what a policy uses, other plants, and how much evidence there is."""

import json
import re
import time
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import rtd3
from rtd3.evaluation import held_out
from rtd3.reports.reliance import groups_of
from rtd3.spaces.layout import Layout
from rtd3.training import closing
from tests.support.faults import BRISK, FAULTS, Aim, Dial, Scripted
from tests.support.masked import Legal
from tests.support.runs import ENVS, quick

STILL = "algo.lr=1e-30", "train.updates_per_step=0.1", "train.steps=100"


def trial(run):
    return json.loads(Path(run, "trial.json").read_bytes())


@pytest.fixture(scope="module")
def aimed(tmp_path_factory):
    folder = f"hydra.run.dir={tmp_path_factory.mktemp('aimed')}"
    return rtd3.train(*BRISK, f"env={FAULTS}:Aim", "+train.limits.miss=0.8", folder)


@pytest.mark.parametrize(
    ("more", "best"), [([], 12), ([f"env.wrappers=[{FAULTS}:Pressed]"], 9)], ids=["dial", "buttons"]
)
def test_the_search_finds_the_best_constant_action(more, best):
    held = trial(rtd3.train(*BRISK, f"env={FAULTS}:Dial", *more, *STILL))
    assert held["constant"]["returns"] == pytest.approx([best] * 20, abs=0.01)


def test_the_untrained_network_is_the_runs_own(capsys):
    held = trial(quick(f"env={ENVS}:Walk", "algo.lr=1e-30", "eval.every=200", "seed=3"))
    assert held["untrained"] == pytest.approx(held["returns"], abs=1e-4)
    assert "It learnt" not in capsys.readouterr().out


def test_travel_and_reversals_are_counted():
    class Swinging(Dial):
        def step(self, action):
            return np.float32([self.time % 2]), *super().step(action)[1:]

    held = trial(run := rtd3.train(*BRISK, *STILL, env=Swinging))
    actions = np.array(held["typical"]["actions"]["action[0]"])
    assert held["conduct"]["travel"]["action[0]"] == pytest.approx(
        np.abs(np.diff(actions)).mean() / 2, abs=1e-5
    )
    assert held["conduct"]["reversals"]["action[0]"] == pytest.approx(9 / 11), run


def test_it_tells_the_reading_that_is_needed_from_the_one_that_is_not(cli, aimed):
    _, output = cli("report", f"run={aimed}", "out=page")
    assert "It needs obs[0]. It does about as well without obs[1]." in output
    assert "rank" not in output
    assert re.search(r"Limits: miss \S+ \(limit 0.8\)", output)


def test_many_readings_are_hidden_in_some_dozens_of_groups_that_cover_them():
    seen = spaces.Dict(a=spaces.Box(0, 1, (300,)), b=spaces.Discrete(4))
    groups = groups_of(Layout.of(Legal(seen, spaces.Discrete(2), "")))
    parts = [(leaf, int(i)) for group in groups for leaf, (i,) in group.parts]
    assert len(groups) <= 32
    assert parts == [*((0, i) for i in range(300)), (1, 0)]


def test_a_controller_that_training_did_not_use_joins_the_other_yardsticks(cli, aimed):
    _, output = cli("report", f"run={aimed}", "out=page", f"data.controller={FAULTS}:halfway")
    assert "It leads the controller, the strongest yardstick, by" in output
    assert re.search(r"random actions .*, the controller 11.25\.", output)


@pytest.mark.parametrize("command", ["eval", "report"])
def test_each_value_of_an_argument_gets_a_row(cli, aimed, command):
    given = "+eval.vary.offset=[0,1]", f"data.controller={FAULTS}:halfway", "eval.episodes=10"
    out = "out=out/episodes.csv" if command == "eval" else "out=out"
    code, output = cli(command, f"run={aimed}", out, *given)
    assert code == 0, output
    same, moved = (re.search(rf"\n *{x} +10 +(\S+) .*", output) for x in (0, 1))
    assert (float(same[1]), float(moved[1])) == pytest.approx((12, 0), abs=2)
    assert ("broken" in same[0], "broken" in moved[0], " 11.25 " in same[0]) == (False, True, True)
    assert "With offset at 1, it breaks a limit." in output
    if command == "eval":
        assert Path("out/episodes_vary.png").stat().st_size
    else:
        assert "each value of offset" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("given", "words"), [("offset=3", "a list of"), ("ofset=[3]", "ofset")])
def test_a_mistake_in_eval_vary_is_named(cli, aimed, given, words):
    code, output = cli("eval", f"run={aimed}", "out=a.csv", f"+eval.vary.{given}")
    assert (code, words in output) == (2, True)


def test_a_quick_environments_episodes_do_not_depend_on_the_clock(monkeypatch):
    """As on a machine so busy that no part ends in its time."""
    monkeypatch.setattr(closing, "_SECONDS", 0)
    monkeypatch.setattr(held_out, "own_seconds", lambda: time.thread_time() / 10)
    held = trial(rtd3.train(*BRISK, f"env={FAULTS}:Dial", *STILL, callbacks=[Scripted(0.5)]))
    assert [len(x) for x in (held["returns"], held["untrained"], held["chance"]["returns"])] == [
        20
    ] * 3


def test_a_slow_environments_few_episodes_prove_nothing(monkeypatch, capsys):
    class Slow(Aim):
        def step(self, action):
            clock[0] += 1
            return super().step(action)

    clock = [0.0]
    monkeypatch.setattr(held_out, "own_seconds", lambda: clock[0])
    rtd3.train(*BRISK, env=Slow)
    output = capsys.readouterr().out
    assert "Verdict: It cannot be judged: 2 of the 10 episodes" in output
    assert "nothing looks wrong" not in output
