"""What each format version stored still opens whole. Never regenerate these fixtures.

Those named `v1_*` were written by the first release, commit 43519f2. `v1` is older, and lacks some
of its settings. `v2` has three copies of its environment, and was saved in the middle of a round.
Those named `v2_*` were written by the second release, commit b603811, and `v3_*` by version 0.3.0.
"""

import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import rtd3
from rtd3.config.saved import on_top, read_config, saved_values
from rtd3.runs import checkpoints
from rtd3.runs.saved_policy import SavedPolicy
from rtd3.settings.keys import flatten
from rtd3.settings.parsing import to_settings
from rtd3.settings.stored import changes
from tests.support.runs import HABITS, checkpoint, evaluations, quick, rows, summary

HERE = Path(__file__).parent
RECORDED = sorted(path.parent.name for path in HERE.glob("v*/recorded.json"))


def copy(name):
    return Path(shutil.copytree(HERE / name, "run"))


def recorded(run):
    return json.loads((run / "recorded.json").read_text())


def numbers(actions):
    return [np.hstack(x) if isinstance(x, list | tuple) else x for x in actions]


@pytest.fixture(params=RECORDED)
def run(request):
    return copy(request.param)


@pytest.mark.filterwarnings("ignore:.*far outside")
@pytest.mark.parametrize("name", ["checkpoints/best.pt", "policy.onnx"])
def test_a_stored_policy_acts_as_it_did(run, name):
    then, policy = recorded(run), rtd3.load(run / name)
    rewards = then.get("rewards", [None] * len(then["actions"]))
    actions = [policy.act(*given) for given in zip(then["observations"], rewards, strict=True)]
    np.testing.assert_allclose(numbers(actions), numbers(then["actions"]), atol=1e-5)


def test_a_stored_run_resumes_with_its_replay_and_its_history(run):
    before, history = checkpoint(run)["training"]["replay"]["store"]["reward"][0], evaluations(run)
    rtd3.train(f"resume={run}", "train.steps=60")
    after = checkpoint(run)["training"]["replay"]["store"]["reward"][0]
    assert after[: len(before)].tolist() == before.tolist()
    assert evaluations(run)[:-1] == history
    assert int(evaluations(run)[-1]["updates"]) == int(history[-1]["updates"]) + 10


@pytest.mark.long
def test_a_full_sized_predictor_becomes_todays_and_predicts_the_same():
    wide = f"env={HABITS}:Wide", "env.kwargs.size=300", "algo.dynamics_weight=1"
    saved = checkpoint(
        run := quick(*wide, "recipe=plain", "train.steps=108", "model.head_sizes=[300]")
    )
    learner, products = saved["training"]["algorithm"], {}
    modules, optimiser = learner["modules"], learner["optimisers"]["critic"]
    for old, name in ("predictor", "prediction"), ("dynamics", "dynamics"):
        narrow, widening = (modules.pop(f"{name}.linear.{i}.weight") for i in (0, 1))
        products[name] = modules[f"{old}.linear.weight"] = widening @ narrow
        modules[f"{old}.linear.bias"] = modules.pop(f"{name}.linear.1.bias")
        modules[f"{old}.shares"] = modules.pop(f"{name}.shares")
    for moments in optimiser["means"], optimiser["squares"]:
        moments[-3:-1], moments[-5:-3] = (
            [products["dynamics"].abs()],
            [products["prediction"].abs()],
        )
    torch.save(saved | {"format_version": 2}, run / "checkpoints/last.pt")
    now = checkpoints.load_to_resume(run / "checkpoints/last.pt")["training"]["algorithm"][
        "modules"
    ]
    for name, product in products.items():
        actual = now[f"{name}.linear.1.weight"] @ now[f"{name}.linear.0.weight"]
        torch.testing.assert_close(actual, product, atol=1e-4, rtol=0)
    assert summary(rtd3.train(f"resume={run}", "train.steps=116"))["updates"] == 4


def test_soaps_moments_of_a_wide_matrix_are_turned_back_to_the_plain_axes(monkeypatch):
    wide = "recipe=plain", "algo.optimiser=soap", "model.head_sizes=[300]", "train.steps=108"
    with monkeypatch.context() as then:
        then.setattr("rtd3.learner.soap.LONGEST_SIDE", 1024)
        turned = checkpoint(run := quick(*wide))
    torch.save(turned | {"format_version": 2}, file := run / "checkpoints/last.pt")
    both = turned, checkpoints.load_to_resume(file)
    old, new = (x["training"]["algorithm"]["optimisers"]["actor"] for x in both)
    left, right = old["axes"][2:4]  # of the actor's first layer
    torch.testing.assert_close(left.T @ new["means"][0] @ right, old["means"][0])
    assert (new["squares"][0].sum() / old["squares"][0].sum()).item() == pytest.approx(1, rel=1e-4)
    assert summary(rtd3.train(f"resume={run}", "train.steps=116"))["updates"] == 4


@pytest.mark.long
def test_stored_episodes_are_continued_and_the_run_is_reported(cli, run):
    _, output = cli("eval", f"run={run}", "eval.episodes=2", f"out={run}/episodes.csv")
    assert "holds 1 of the episodes" in output
    assert cli("report", f"run={run}")[0] == 0
    assert rows(run / "report.csv")[0]["seeds"] == "1"


@pytest.mark.parametrize("name", sorted(path.parent.name for path in HERE.glob("v*/config.yaml")))
def test_stored_settings_get_todays_keys_and_keep_their_values(name, capsys):
    then = flatten(yaml.safe_load((HERE / name / "config.yaml").read_text()))
    saved = checkpoints.load(file := HERE / name / "checkpoints/last.pt")["settings"]
    now = flatten(dataclasses.asdict(to_settings(saved)))
    assert all(now[key] == then[key] for key in then.keys() & now.keys())
    assert read_config(HERE / name / "config.yaml") == saved_values(file, saved) == saved
    assert changes(saved, on_top(saved, [])) == {}
    assert not capsys.readouterr().out


@pytest.mark.parametrize("name", ["v1", "v2_lstm"])
def test_a_stored_policy_keeps_its_fingerprint_when_a_resume_writes_it_again(name):
    run = copy(name)
    then = json.loads((run / "episodes.csv.json").read_text())["identity"]["policy"]
    for _ in range(2):
        rtd3.train(f"resume={run}", f"train.steps={summary(run)['steps'] + 4}", "eval.every=0")
        assert checkpoint(run, "best.pt")["format_version"] == checkpoints.FORMAT_VERSION
        assert SavedPolicy.read(run).fingerprint() == then


def test_a_stored_run_that_used_a_removed_setting_resumes_without_it():
    config = copy("v1_hindsight") / "config.yaml"
    text = config.read_text()
    assert "her_strategy: future" in text
    config.write_text(text.replace("her_strategy: future", "her_strategy: final"))
    assert summary(rtd3.train("resume=run", "train.steps=60"))["steps"] == 60
    assert "her_strategy" not in config.read_text()


def test_reading_stored_settings_needs_no_torch():
    program = "import sys, rtd3.config.saved; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("override", ["algo.dynamics_weight=1", "model.obs_averages=[5]"])
def test_a_setting_that_a_stored_run_lacks_cannot_reshape_it(override):
    with pytest.raises(rtd3.Rtd3Error, match="cannot apply to the saved run"):
        rtd3.train(f"resume={copy('v1')}", "train.steps=60", override)


@pytest.mark.parametrize("name", ["Cue", "ConstantReward", "PointGoal"])
def test_a_released_probe_keeps_its_name(cli, name):
    assert cli("check", f"env=rtd3.envs.probes:{name}")[0] == 0
