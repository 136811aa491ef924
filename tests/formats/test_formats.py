"""What each format version stored still opens whole. Never regenerate these fixtures.

Those named `v1_*` were written by the first release, commit 43519f2. `v1` is older, and lacks some
of its settings. `v2` has three copies of its environment, and was saved in the middle of a round.
"""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rtd3
from rtd3.config.saved import on_top
from rtd3.settings.keys import flatten
from rtd3.settings.stored import changes
from tests.support.runs import checkpoint, evaluations, rows, settings_for

HERE = Path(__file__).parent
RECORDED = sorted(path.parent.name for path in HERE.glob("v*/recorded.json"))


def copy(name):
    return Path(shutil.copytree(HERE / name, "run"))


def recorded(run):
    return json.loads((run / "recorded.json").read_text())


@pytest.fixture(params=RECORDED)
def run(request):
    return copy(request.param)


@pytest.mark.parametrize("name", ["checkpoints/best.pt", "policy.onnx"])
def test_a_stored_policy_acts_as_it_did(run, name):
    then, policy = recorded(run), rtd3.load(run / name)
    rewards = then.get("rewards", [None] * len(then["actions"]))
    actions = [policy.act(*given) for given in zip(then["observations"], rewards, strict=True)]
    np.testing.assert_allclose(actions, then["actions"], atol=1e-5)


def test_a_stored_run_resumes_with_its_replay_and_its_history(run):
    before, history = checkpoint(run)["training"]["replay"]["store"]["reward"][0], evaluations(run)
    rtd3.train(f"resume={run}", "train.steps=60")
    after = checkpoint(run)["training"]["replay"]["store"]["reward"][0]
    assert after[: len(before)].tolist() == before.tolist()
    assert evaluations(run)[:-1] == history
    assert evaluations(run)[-1]["updates"] == "20"


@pytest.mark.parametrize("name", [name for name in RECORDED if name != "v1"])
def test_a_stored_run_goes_on_learning_as_its_release_did(name):
    run = rtd3.train(f"resume={copy(name)}", "train.steps=60")
    now = checkpoint(run)["policy"]
    for key, then in recorded(run)["weights_at_step_60"].items():
        np.testing.assert_allclose(now[key].flatten(), then, rtol=1e-3, atol=3e-4, err_msg=key)


def test_stored_episodes_are_continued_and_the_run_is_reported(cli, run):
    _, output = cli("eval", f"run={run}", "eval.episodes=2", f"out={run}/episodes.csv")
    assert "holds 1 of the episodes" in output
    assert cli("report", f"run={run}")[0] == 0
    assert rows(run / "report.csv")[0]["seeds"] == "1"


def test_a_setting_that_was_added_later_is_no_change_to_a_stored_run(run):
    saved = checkpoint(run)["settings"]
    assert "target_every" not in checkpoint(HERE / "v1")["settings"]["algo"]
    assert changes(saved, on_top(saved, [])) == {}


@pytest.mark.parametrize("override", ["algo.dynamics_weight=1", "model.obs_averages=[5]"])
def test_a_setting_that_a_stored_run_lacks_cannot_reshape_it(override):
    with pytest.raises(rtd3.Rtd3Error, match="cannot apply to the saved run"):
        rtd3.train(f"resume={copy('v1')}", "train.steps=60", override)


PRESETS = json.loads((HERE / "v1_presets.json").read_text())


# The car's preset gave up its own exploration once the defaults had pushes.
PRESETS["mountaincar"] = {
    key: value for key, value in PRESETS["mountaincar"].items() if key.startswith(("env", "eval"))
}


@pytest.mark.parametrize("name", [name for name in PRESETS if name != "defaults"])
def test_a_released_preset_sets_what_it_did(name):
    now = flatten(dataclasses.asdict(settings_for(f"env={name}")))
    then = PRESETS["defaults"] | PRESETS[name]
    assert {key: now[key] for key in then} == then


def test_a_stored_run_that_passed_over_masks_says_so(cli):
    assert "passes over them" in cli("eval", f"run={copy('v1_flat_image')}")[1]


@pytest.mark.parametrize("name", ["Cue", "ConstantReward", "PointGoal"])
def test_a_released_probe_keeps_its_name(cli, name):
    assert cli("check", f"env=rtd3.envs.probes:{name}")[0] == 0
