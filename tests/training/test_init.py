"""A new run from another's policy."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import rtd3
from tests.support.rare import Units
from tests.support.runs import checkpoint, quick, rows, same_weights, summary

SHORT = "train.steps=60", "train.warmup_steps=40", "eval.every=60", "eval.episodes=1"


class First(rtd3.Callback):
    def on_start(self, run):
        self.weights = {k: x.clone() for k, x in run.trainer.learner.online.state_dict().items()}


def test_the_policy_acts_from_the_first_step_with_an_empty_replay_and_a_fresh_best(trained):
    first = First()
    run = rtd3.train(f"init={trained}", *SHORT, "algo.noise=0", "algo.pushes=0", callbacks=[first])
    then, now = checkpoint(trained), checkpoint(run)
    store, policy = now["training"]["replay"]["store"], rtd3.load(trained / "checkpoints/last.pt")
    assert store["written"] == [61]
    expected = [policy.act(obs) / 2 for obs in store["vector"][0][:40].numpy()]
    np.testing.assert_allclose(store["action"][0][1:41], expected, atol=1e-5)
    critics = then["training"]["algorithm"]["modules"]["online.critics.weight0"]
    assert torch.equal(first.weights["critics.weight0"], critics)
    assert torch.equal(now["policy"]["inputs.scaler.scale"], then["policy"]["inputs.scaler.scale"])
    assert summary(run)["best_return"] == float(rows(run / "eval.csv")[0]["mean_return"])


def test_the_latest_critics_get_the_latest_encoder_and_not_the_average():
    origin, first = quick("algo.averaging=0.9"), First()
    rtd3.train(f"init={origin}", *SHORT, callbacks=[first])
    then, name = checkpoint(origin), "encoder.embedding.weight"
    latest = then["training"]["algorithm"]["modules"][f"online.critic_{name}"]
    assert not torch.equal(latest, then["policy"][name])
    assert torch.equal(first.weights[f"critic_{name}"], latest)


@pytest.mark.parametrize("units", [{"offset": 300}, {"factor": 1000}, {"factor": 1e-4}])
def test_a_reading_in_other_units_is_named_and_gets_its_own_scale(units, capsys):
    origin = quick(env=Units)
    run = quick(f"init={origin}", "train.steps=160", env=lambda: Units(**units))
    assert "obs[0] lies in another range" in capsys.readouterr().out
    then, saved = checkpoint(origin)["policy"], checkpoint(run)
    mean, scale = (saved["policy"][f"inputs.scaler.{name}"] for name in ("mean", "scale"))
    scaled = (saved["training"]["replay"]["store"]["vector"][0][:, 0] - mean[0]) * scale[0]
    assert [scaled.mean(), scaled.std(correction=0)] == pytest.approx([0, 1], abs=0.1)
    assert scale[1] == then["inputs.scaler.scale"][1]


def test_from_a_policy_alone_it_resumes_without_its_origin(trained):
    shutil.copy(trained / "checkpoints/best.pt", "policy.pt")
    command = "init=policy.pt", *SHORT, "train.warmup_updates=6", "resume=auto"
    whole = rtd3.train(*command, "train.steps=80")
    parts = rtd3.train(*command, "hydra.run.dir=parts")
    Path("policy.pt").unlink()
    rtd3.train(*command, "hydra.run.dir=parts", "train.steps=80")
    assert same_weights(parts, whole)
    assert checkpoint(whole)["settings"]["data"]["leash"] == 0.01  # Its critics know nothing.


def test_no_inherited_schedule_moves_a_value_that_is_given(trained):
    then = checkpoint(trained)["settings"]["algo"]
    assert then["final_lr"] > 1e-4
    now = checkpoint(rtd3.train(f"init={trained}", *SHORT, "algo.lr=1e-4"))["settings"]["algo"]
    assert (now["lr"], now["final_lr"], now["n_step"]) == (1e-4, None, then["n_step"])


@pytest.mark.parametrize("name", ["v1_td3", "v1_flat_image"])
def test_a_run_of_the_first_release_can_be_one(name):
    origin = Path(__file__).parents[1] / "formats" / name
    env = checkpoint(origin)["settings"]["env"]
    task = f"env={env['id']}", f"env.keep={env['keep'] or 'null'}"
    assert summary(rtd3.train(f"init={origin}", *task, *SHORT))["updates"] == 10


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("env=Pendulum-v1", r"the policy reads obs \(2,\), and the environment gives obs \(3,\)"),
        ("env=MountainCar-v0", "the policy has action Box.*takes action Discrete"),
        ("model.hidden_size=9", "have model.hidden_size=8"),
        ("model.hidden_size=64", "have model.hidden_size=8"),  # the default
        ("env.keep=[0,2]", r"reads obs at \[0, 1\], and env.keep leaves \[0, 2\]"),
    ],
)
def test_what_does_not_match_is_refused_by_name(trained, override, words):
    with pytest.raises(rtd3.Rtd3Error, match=words):
        quick(f"init={trained}", override)


def test_choices_that_were_learnt_apart_stay_apart(monkeypatch):
    """As in the runs of earlier releases."""
    task = "env=tests.support.masked:legal", "env.kwargs.actions=mixed", "train.steps=120"
    with monkeypatch.context() as earlier:
        earlier.setattr("rtd3.spaces.actions._MOST_COMBINATIONS", 0)
        origin = quick(*task)
    apart = checkpoint(origin)["layout"]
    assert checkpoint(quick(*task))["layout"] != apart
    assert checkpoint(quick(*task, f"init={origin}"))["layout"] == apart
    assert checkpoint(rtd3.train(f"resume={origin}", "train.steps=140"))["layout"] == apart
