"""A run of format 1 knew no masks. These environments raise at an illegal action."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import rtd3
from rtd3.runs import layout_migrations
from rtd3.spaces.layout import Layout
from rtd3.spaces.masks import Masked
from tests.support.masked import first_release_in
from tests.support.runs import checkpoint, summary

STORED = Path(__file__).parents[1] / "formats/v1_flat_image"
ENV = "env=tests.support.masked:first_release_in"
MASKED = ENV, "+env.kwargs.where=method"
OBS = np.zeros((3, 2), np.uint8)


@pytest.fixture
def run():
    return Path(shutil.copytree(STORED, "run"))


def test_its_policy_obeys_a_mask_and_needs_none():
    policy, only = rtd3.load(STORED), np.eye(3, dtype=bool)
    assert [policy.act(OBS, mask=mask) for mask in only] == [0, 1, 2]
    assert policy.batch(3).act(np.stack([OBS] * 3), mask=only).tolist() == [0, 1, 2]
    assert policy.batch(2).act(np.stack([OBS] * 2)).tolist() == [rtd3.load(STORED).act(OBS)] * 2


@pytest.mark.long
def test_it_is_evaluated_resumed_and_exported_with_legal_actions(cli, run):
    assert cli("eval", f"run={run}", *MASKED, "eval.episodes=5")[0] == 0
    for steps in 70, 80:
        assert (
            summary(rtd3.train(f"resume={run}", *MASKED, f"train.steps={steps}"))["steps"] == steps
        )
    with pytest.raises(rtd3.Rtd3Error, match="got none"):
        rtd3.load(run / "checkpoints/last.pt").act(OBS)
    assert cli("export", f"run={STORED}", *MASKED, "out=masked.onnx")[0] == 0
    assert "action_mask" in [
        x.name for x in onnxruntime.InferenceSession("masked.onnx").get_inputs()
    ]


def test_a_new_run_from_its_weights_takes_legal_actions():
    short = "train.steps=60", "train.warmup_steps=30", "train.warmup_updates=1", "eval.every=0"
    assert summary(rtd3.train(f"init={STORED}", *MASKED, *short))["steps"] == 60


def test_it_gains_no_mask_on_an_environment_without_them(run):
    rtd3.train(f"resume={run}", ENV, "+env.kwargs.where=''", "train.steps=60")
    assert checkpoint(run)["layout"]["obs"]["mask"] is None


@pytest.mark.parametrize("later", [{}, {"images": [], "mask": None, "flat": True}])
def test_a_mask_in_the_observation_stays_an_input_and_is_obeyed(later):
    leaves = [
        {"path": ["action_mask"], "shape": [3], "dtype": "int8"},
        {"path": ["x"], "shape": [3, 2], "dtype": "uint8"},
    ]
    stored = {
        "obs": {"leaves": leaves, "goal_leaves": [], **later},
        "actions": {"size": 3, "start": 0, "dtype": "int64"},
    }
    layout = Layout.from_dict(layout_migrations.of_checkpoint(stored))
    assert layout.mismatch(Masked(first_release_in("obs"), "obs"), None) is None
    obs = {"action_mask": np.int8([0, 1, 0]), "x": OBS}
    assert layout.obs.encoded(obs)["vector"].tolist() == [0, 1, 0, *[0] * 6]
    assert layout.legal(np.array([[3, 2, 1]]), obs).tolist() == [[0, 1, 0]]
