"""What each format version stored still opens whole. Never regenerate these fixtures."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rtd3
from rtd3.config.saved import on_top
from rtd3.settings import changes
from tests.support.runs import checkpoint, evaluations, rows

VERSIONS = sorted(Path(__file__).parent.glob("v*"))


@pytest.fixture(params=VERSIONS, ids=lambda path: path.name)
def run(request):
    return Path(shutil.copytree(request.param, "run"))


@pytest.mark.parametrize("name", ["checkpoints/best.pt", "policy.onnx"])
def test_a_stored_policy_acts_as_it_did(run, name):
    recorded, policy = json.loads((run / "recorded.json").read_text()), rtd3.load(run / name)
    actions = [policy.act(obs) for obs in recorded["observations"]]
    np.testing.assert_allclose(actions, recorded["actions"], atol=1e-5)


def test_a_stored_run_resumes_with_its_replay_and_its_history(run):
    before, history = checkpoint(run)["training"]["replay"]["store"]["reward"][0], evaluations(run)
    rtd3.train(f"resume={run}", "train.steps=60")
    after = checkpoint(run)["training"]["replay"]["store"]["reward"][0]
    assert after[: len(before)].tolist() == before.tolist()
    assert evaluations(run)[:-1] == history
    assert evaluations(run)[-1]["updates"] == "20"


def test_stored_episodes_are_continued_and_the_run_is_reported(cli, run):
    _, output = cli("eval", f"run={run}", "eval.episodes=2", f"out={run}/episodes.csv")
    assert "holds 1 of the episodes" in output
    assert cli("report", f"run={run}")[0] == 0
    assert rows(run / "report.csv")[0]["seeds"] == "1"


def test_a_setting_that_was_added_later_is_no_change_to_a_stored_run(run):
    saved = checkpoint(run)["settings"]
    assert "target_every" not in checkpoint(VERSIONS[0])["settings"]["algo"]
    assert changes(saved, on_top(saved, [])) == {}


@pytest.mark.parametrize("override", ["algo.dynamics_weight=1", "model.obs_averages=[5]"])
def test_a_setting_that_a_stored_run_lacks_cannot_reshape_it(run, override):
    with pytest.raises(rtd3.Rtd3Error, match="cannot apply to the saved run"):
        rtd3.train(f"resume={run}", "train.steps=60", override)
