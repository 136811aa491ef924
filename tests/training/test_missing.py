import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch

import rtd3
from rtd3.algos.unroll import read_window, unroll
from rtd3.learner.added_loss import Squares
from tests.support.gaps import Dropping, DroppingMode
from tests.support.runs import QUICK, checkpoint, quick, same_weights

GAPS = "env=tests.support.gaps:Dropping", "env.missing=[nan,-9999]"


def log(episodes=8, **arguments):
    env, found = Dropping(**arguments), []
    for seed in range(episodes):
        actions = np.random.default_rng(seed).uniform(-1, 1, (9, 1))
        first, steps = env.reset(seed=seed)[0], [env.step(action) for action in actions]
        seen, rewards, terminations, truncations, _ = zip(*steps, strict=True)
        ends = {"terminations": terminations, "truncations": truncations}
        observations = np.array([first, *seen])
        found.append({"observations": observations, "actions": actions, "rewards": rewards, **ends})
    return found


def trainer_after(*overrides):
    class Keep(rtd3.Callback):
        def on_end(self, run):
            kept.append(run.trainer)

    kept = []
    quick(*GAPS, *overrides, callbacks=[Keep()])
    return kept[0]


def test_nan_stops_a_run_and_names_the_key():
    with pytest.raises(rtd3.Rtd3Error, match=r"obs\[0\] is nan.*env\.missing=\[nan\]"):
        quick(GAPS[0])


def test_a_value_that_is_not_declared_is_not_missing():
    with pytest.raises(rtd3.Rtd3Error, match=r"obs\[0\] is inf"):
        quick(*GAPS, "env.kwargs.code=inf")
    with pytest.raises(rtd3.Rtd3Error, match=r"env\.missing=.*numbers"):
        quick("env.missing=[absent]")


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_the_code_itself_leaves_no_trace(dtype):
    given = GAPS[0], "env.missing=[nan,-999.9]", f"env.kwargs.dtype={dtype}"
    assert same_weights(*(quick(*given, f"env.kwargs.code={x}") for x in ("nan", -999.9)))


def test_gaps_stay_out_of_the_scales():
    saved = checkpoint(quick(*GAPS, "train.steps=128", "env.kwargs.code=-9999"))
    store, policy = saved["training"]["replay"]["store"], saved["policy"]
    levels = store["vector"][0][:, 0][~store["absent"][0][:, 0]].double().numpy()
    assert 60 < len(levels) < 110
    assert policy["inputs.scaler.mean"][0].item() == pytest.approx(levels.mean(), abs=0.01)
    assert 1 / policy["inputs.scaler.scale"][0].item() == pytest.approx(levels.std(), rel=1e-3)


def test_a_log_is_held_through_its_gaps():
    episodes = log()
    run = quick("env.missing=[nan]", "train.steps=0", "train.offline_updates=4", episodes=episodes)
    store = checkpoint(run)["training"]["records"]["store"]
    levels = pd.DataFrame([x["observations"][:, 0] for x in episodes]).T
    expected = levels.ffill().fillna(np.nanmean(levels))
    np.testing.assert_allclose(store["vector"][0][:, 0], expected.T.to_numpy().ravel(), rtol=1e-6)
    np.testing.assert_array_equal(store["absent"][0][:, 0], levels.isna().T.to_numpy().ravel())
    assert levels.iloc[0].isna().any()


def test_the_replay_holds_what_the_policy_read():
    trainer = trainer_after("algo.lr=1e-30", "replay.burn_in=0", "model.obs_averages=[3]")
    net, store = trainer.learner.net, trainer.replay.store
    while trainer.steps < 206:  # The scales stay as they were at step 192.
        trainer.collect(206)
    first = int(store.written[0]) - 9  # of the latest episode, which began at step 198
    assert store.data["absent"][first : first + 8].any()
    windows = trainer.replay.draw()._replace(
        rows=np.array([first]), lengths=np.array([6]), weights=np.ones(1)
    )
    batch = trainer.replay.gather(windows)
    _, state = unroll(net.encoder, read_window(net, batch), batch.state, batch, batch.places)
    torch.testing.assert_close(state, batch.end_state, atol=1e-5, rtol=0)


def test_an_absent_reading_is_not_predicted():
    learner = (trainer := trainer_after("replay.burn_in=0")).learner
    batch = learner._transitions(windows := trainer.replay.sample()[0], 200)
    values = learner.online.critics.judge(batch.features(-1), batch.action)
    absent = windows.obs["absent"][1:].flatten(0, 1)[windows.places, 0]
    assert absent.any()
    for name, columns in ("prediction", [0, 2]), ("effect", [0]):
        loss = learner.added[name].for_critic(batch, values)
        assert isinstance(loss, Squares)
        assert not loss.errors[absent][:, columns].any()
        assert loss.errors[~absent].all()
        assert loss.errors[absent, 1].all()


def test_the_policy_is_told_and_reads_the_last_value():
    run = quick(*GAPS, "model.lstm=false")

    def last_action(*levels):
        policy = rtd3.load(run)
        return [policy.act(np.float32([x, 3])) for x in levels][-1]

    assert last_action(497, 501, np.nan) == last_action(503, 501, -9999, np.nan)
    assert last_action(501, np.nan) != last_action(499, np.nan)
    assert last_action(501, np.nan) != last_action(501, 501)


def test_a_resume_is_exact():
    whole, half = quick(*GAPS), quick(*GAPS, "train.steps=149")
    rtd3.train(f"resume={half}", "train.steps=200")
    assert same_weights(whole, half)


def test_the_onnx_file_takes_the_gaps_as_they_come():
    run = quick(GAPS[1], env=DroppingMode)
    file = rtd3.export(run, "policy.onnx")
    session, policy, loaded = onnxruntime.InferenceSession(file), rtd3.load(run), rtd3.load(file)
    env, action = DroppingMode(), np.zeros((1, 1), np.float32)
    obs, state = env.reset(seed=3)[0], np.zeros((1, session.get_inputs()[-1].shape[1]), np.float32)
    assert np.isnan(obs["x"][0])
    for _ in range(9):
        given = {f"obs.{name}": x[None] for name, x in obs.items()}
        action, state = session.run(None, given | {"prev_action": action, "state": state})
        np.testing.assert_allclose([policy.act(obs), loaded.act(obs)], [action[0]] * 2, atol=1e-4)
        obs = env.step(action[0])[0]


def test_check_and_report_take_gaps():
    assert "env.missing=[nan]" in rtd3.check(GAPS[0]).problems[0]
    found = rtd3.check(*GAPS, "env.kwargs.code=-9999")
    assert not found.problems + found.warnings
    page = rtd3.report(quick(*GAPS, "eval.every=200"), "eval.episodes=2").page
    assert "left out" not in page.read_text(encoding="utf-8")


def test_a_policy_without_gaps_cannot_be_given_any():
    run = quick(GAPS[0], "env.kwargs.share=0")
    with pytest.raises(rtd3.Rtd3Error, match=r"trained with env\.missing=\[\]"):
        rtd3.evaluate(run, "env.missing=[nan]")
    with pytest.raises(rtd3.Rtd3Error, match=r"trained with env\.missing=\[\]"):
        rtd3.train(*QUICK, *GAPS, f"init={run}")
