"""The policy's freedom beside a controller follows its returns."""

import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit

import rtd3
from benchmarks.head_start.tasks import record
from rtd3.learner.stretches import Stretch
from rtd3.learner.takeover import Takeover
from tests.support.faults import BRISK, FAULTS, Dial, Scripted
from tests.support.runs import checkpoint, settings_for, summary

SCRIPTED = (
    *(*BRISK, f"env={FAULTS}:Dial", "algo.lr=1e-9", "train.updates_per_step=0.1"),
    *("train.warmup_updates=0", "algo.noise=0", "data.leash_steps=48", "eval.every=100"),
)
CLUMSY, EXACT = (f"data.controller={FAULTS}:{name}" for name in ("clumsy", "exact"))


def applied(run):
    store = checkpoint(run)["training"]["replay"]["store"]
    return store.get("applied", store["action"])[0][store["step"][0] > 0, 0].numpy()


@pytest.mark.parametrize("backend", ["inline", pytest.param("process", marks=pytest.mark.long)])
def test_a_better_policy_earns_its_freedom_and_loses_it_when_it_fails(backend):
    given = CLUMSY, "data.noise=0", "train.steps=900", f"env.backend={backend}"
    actions = applied(rtd3.train(*SCRIPTED, *given, callbacks=[Scripted(*[0.5] * 6, -0.9)]))
    np.testing.assert_allclose(actions[:50], -0.2, atol=1e-6)
    assert np.abs(actions[50:60] + 0.2).max() < 0.011
    np.testing.assert_allclose(actions[500:600], 0.5, atol=1e-3)
    assert actions[600:].min() == pytest.approx(-0.9, abs=1e-3)
    assert np.abs(actions[730:] + 0.2).max() < 0.05  # A worker hears of it an order later.


@pytest.mark.parametrize("bound", ["data.leash=0.01", "data.correction=0.4"])
def test_a_worse_policy_never_costs_much_however_long_it_runs(capsys, bound):
    run = rtd3.train(*SCRIPTED, EXACT, bound, "train.steps=1500", callbacks=[Scripted(0, -0.9)])
    returns = (1 - (applied(run) - 0.5) ** 2).reshape(-1, 12).sum(axis=1)
    assert np.convolve(returns, np.ones(10) / 10, "valid").min() > 0.9 * 12
    assert summary(run)["keep_controller"]
    assert "Keep the controller" in capsys.readouterr().out


@pytest.mark.parametrize("evaluated", ["eval.every=100", "eval.every=0"])
def test_the_run_says_to_keep_the_controller_until_the_policy_is_better(capsys, evaluated):
    script = Scripted(-0.3, -0.3, 0.5, every=100)
    run = rtd3.train(*SCRIPTED, CLUMSY, evaluated, "train.steps=700", callbacks=[script])
    output = capsys.readouterr().out
    assert not summary(run)["keep_controller"]
    assert output.lower().count("keep the controller") == 2 * (evaluated == "eval.every=100")


@pytest.mark.parametrize(("action", "is_ahead"), [(0.5, True), (-0.9, False)])
def test_a_lead_on_too_few_episodes_is_given_as_the_reason_to_keep_it(capsys, action, is_ahead):
    given = CLUMSY, "train.steps=100", "eval.episodes=2"
    rtd3.train(*SCRIPTED, *given, callbacks=[Scripted(action)])
    assert ("may be luck, so keep the controller" in capsys.readouterr().out) == is_ahead


@pytest.mark.parametrize(
    ("reference", "grows"), [([-1, -3] * 2, False), ([-1, -3] * 25, True), ([-2] * 4, True)]
)
def test_matching_the_controller_earns_freedom_only_once_its_mean_is_known(reference, grows):
    takeover, data = Takeover(reference=reference), settings_for("data.leash=0.01", EXACT).data
    takeover.add(Stretch([], [], total_reward=-2, steps=100, freedom=1), data, 100)
    assert (takeover.doublings > 0) == grows


def test_a_copy_that_cannot_match_its_log_still_gets_room_to_improve():
    """Each step costs, and the log's episodes are shorter. A higher action costs less."""
    episodes = record(TimeLimit(Dial(), 4), lambda *_: np.float32([-0.9]), range(20))
    task = f"env={FAULTS}:Dial", "train.offline_updates=100", "data.leash_steps=24", "eval.every=0"
    policy = rtd3.load(rtd3.train(*BRISK, *task, "algo.noise=0.2", episodes=episodes))
    policy.reset()
    assert policy.act(Dial().reset()[0])[0] == pytest.approx(-0.9 + 0.1, abs=0.05)


@pytest.mark.parametrize(
    ("controller", "steps", "leash"),
    [("null", 0, 0.01), ("null", 2000, 0.04), ("null", 10**9, 0.1), ("a:b", 10**9, 0.01 / 8)],
)
def test_time_lengthens_a_failing_policys_leash_only_where_no_controller_acts(
    controller, steps, leash
):
    data = settings_for("data.leash=0.01", f"data.controller={controller}").data
    takeover = Takeover(reference=[-2] * 4)
    takeover.add(Stretch([], [], total_reward=-50, steps=100, freedom=1), data, steps)
    assert 0.01 * 2**takeover.doublings == pytest.approx(leash)
