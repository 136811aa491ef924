import numpy as np
import onnxruntime
import pytest

import rtd3
from tests.support.corrected import TwoValves, Valve, both, short
from tests.support.runs import checkpoint, evaluations, quick, same_weights, summary

HOME = "tests.support.corrected"
SHORT = f"data.controller={HOME}:short", "data.correction=0.1"
VALVE = f"env={HOME}:Valve"
WILD = "algo.lr=1", "algo.noise=3", "algo.pushes=0.5"


def all_steps(*overrides):
    """Each reading and action of every copy, whoever acted."""
    made = []
    quick(*overrides, "eval.every=100", env=lambda: made.append(Valve()) or made[-1])
    return np.array([step for env in made for step in env.steps]).T


@pytest.mark.parametrize("algo", ["td3", "sac"])
def test_no_action_strays_further_than_the_correction(algo):
    wanted, action = all_steps(*SHORT, *WILD, f"algo={algo}")
    moved = np.abs(action - (wanted - 6).clip(0, 100))
    assert 9.9 < moved.max() < 10.0001


def test_it_starts_at_no_correction():
    wanted, action = all_steps(*SHORT, "algo.noise=0", "algo.lr=1e-30")
    np.testing.assert_allclose(action, (wanted - 6).clip(0, 100), atol=1e-4)


def test_a_controller_is_called_once_for_each_reading():
    given = f"data.controller={HOME}:Counting", SHORT[1], "algo.noise=0", "algo.lr=1e-30"
    store = checkpoint(quick(VALVE, *given))["training"]["replay"]["store"]
    np.testing.assert_allclose(store["vector"][0][:20, 1], [*range(5, 55, 5)] * 2, atol=1e-4)
    np.testing.assert_allclose(50 + 50 * store["applied"][0][1:10, 0], range(5, 50, 5), atol=1e-4)
    assert store["action"][0].abs().max() < 1e-6


@pytest.mark.parametrize(("correction", "reached"), [(0.1, True), (0.02, False)])
def test_it_learns_what_the_controller_lacks_as_far_as_it_may(correction, reached):
    learning = "train.steps=900", "eval.every=900", "algo.gamma=0", "replay.batch_size=16"
    run = quick(VALVE, SHORT[0], f"data.correction={correction}", *learning)
    assert summary(run)["controller_return"] < -45
    assert (float(evaluations(run)[-1]["mean_return"]) > -20) == reached


@pytest.mark.parametrize("more", ["env.num_envs=3", "env.backend=process"])
def test_a_resume_is_exact(more):
    given = VALVE, f"data.controller={HOME}:Counting", SHORT[1], more
    whole, part = quick(*given), quick(*given, "train.steps=149")
    rtd3.train(f"resume={part}", "train.steps=200")
    assert same_weights(whole, part)


def test_a_deployed_policy_takes_the_controllers_action():
    run = quick(f"data.controller={HOME}:both", SHORT[1], "env.missing=[-4]", *WILD, env=TwoValves)
    file, obs = rtd3.export(run, "policy.onnx"), np.float32([40])
    ours, theirs = (rtd3.load(x).act(obs, base=both(obs)) for x in (run, file))
    fleet = rtd3.load(run).batch(2).act([obs, obs], base=[both(obs)] * 2)
    for key, base, most in ("a", [40], [10]), ("b", [3, -4], [0, 1]):
        np.testing.assert_allclose([theirs[key], *fleet[key]], [ours[key]] * 3, atol=1e-3)
        assert (np.abs(ours[key] - base) <= np.add(most, 1e-4)).all()
    assert abs(ours["a"] - 40) > 0.1
    names = [x.name for x in onnxruntime.InferenceSession(file).get_inputs()]
    assert names[:3] == ["obs", "base_action.a", "base_action.b"]
    with pytest.raises(rtd3.Rtd3Error, match="base="):
        rtd3.load(file).act(obs)
    with pytest.raises(rtd3.Rtd3Error, match=r"base_action\.a\[0\] is nan"):
        rtd3.load(run).act(obs, base=both(obs * np.nan))


def test_the_other_commands_play_it_under_its_controller():
    assert not rtd3.check(VALVE, *SHORT).problems
    run = quick(VALVE, *SHORT, "eval.every=200", "algo.lr=1e-30")
    assert rtd3.evaluate(run).mean_return == pytest.approx(summary(run)["controller_return"])
    assert "left out" not in rtd3.report(run, "eval.episodes=2").page.read_text(encoding="utf-8")
    with pytest.raises(rtd3.Rtd3Error, match=r"trained with data\.correction=0\.1"):
        rtd3.evaluate(run, "data.correction=0.5")


def test_a_log_counts_as_uncorrected():
    seen = np.float32([[30], [50], [70]])
    ends = {"terminations": [0, 0], "truncations": [0, 1]}
    log = [{"observations": seen, "actions": short(seen[:2]), "rewards": [-6, -6], **ends}]
    store = checkpoint(quick(VALVE, *SHORT, episodes=log))["training"]["records"]["store"]
    np.testing.assert_allclose(store["vector"][0], [[30, 24], [50, 44], [70, 44]], atol=1e-4)
    np.testing.assert_allclose(store["applied"][0][1:, 0], [-0.52, -0.12], atol=1e-6)
    assert not store["action"][0].any()


@pytest.mark.parametrize(
    ("given", "said"),
    [((VALVE, SHORT[1]), "needs data.controller"), (("env=CartPole-v1", *SHORT), "continuous")],
)
def test_what_cannot_be_corrected_is_refused(given, said):
    with pytest.raises(rtd3.Rtd3Error, match=said):
        quick(*given)
