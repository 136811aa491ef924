import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import rtd3
from rtd3.envs.make import make_env
from rtd3.nets.cores import LSTMCore
from tests.support import envs
from tests.support.runs import CORES, ENVS, quick, settings_for

KINDS = {
    "ddpg, kept indices, gru, layers, reward": "algo=ddpg env.max_episode_steps=50 model.core=gru "
    "model.layers=2 model.prev_reward=true model.obs_averages=[3,20] model.layer_norm=true",
    "r2d2, learned state, layers": "env=CartPole-v1 model.initial_state=learned model.layers=2",
    "r2d2, start, no memory": f"env={ENVS}:chatty env.keep=[x] model.lstm=false",
    "own core, no action": f"env={ENVS}:Walk model.core={CORES}:Elman model.prev_action=false",
    "own lstm, two encoders": f"env={ENVS}:Walk model.core={CORES}:WrappedLSTM "
    "model.shared_encoder=false model.obs_difference=false",
    "averages, goals, no difference": "env=point_goal model.obs_averages=[5] "
    "model.obs_difference=false",
    "lru, layers": f"env={ENVS}:Walk model.core=lru model.layers=2",
    "lstm+lru, reward head": "env=CartPole-v1 model.core=lstm+lru model.reward_head=true",
    "nested spaces": f"env={ENVS}:nested",
    "whole-number actions": f"env={ENVS}:whole_actions",
    "goals, no memory, wide": "env=point_goal model.lstm=false model.head_sizes=[128,128]",
}


def leaf(obs, name):
    for key in name.split(".")[1:]:
        obs = obs[int(key) if isinstance(obs, tuple) else key]
    return obs


@pytest.mark.long
@pytest.mark.parametrize("kind", KINDS)
def test_the_file_matches_the_policy_in_a_batch_whose_rows_reset_at_different_times(cli, kind):
    overrides = KINDS[kind].split()
    run = quick(*overrides)
    code, output = cli("export", f"run={run}", "out=policy.onnx")
    assert code == 0, output
    assert "Largest difference" in output
    assert sorted(path.name for path in Path().iterdir()) == ["outputs", "policy.onnx"]
    model = onnx.load("policy.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert (model.ir_version, [(x.domain, x.version) for x in model.opset_import]) == (
        8,
        [("", 18)],
    )
    assert str(Path(rtd3.__file__).parent).encode() not in Path("policy.onnx").read_bytes()

    settings, session = settings_for(*overrides), onnxruntime.InferenceSession("policy.onnx")
    feed = {
        x.name: np.zeros(
            [3, *(d.dim_value for d in x.type.tensor_type.shape.dim[1:])],
            onnx.helper.tensor_dtype_to_np_dtype(x.type.tensor_type.elem_type),
        )
        for x in model.graph.input
    }
    assert ("prev_action" in feed) == (settings.model.lstm and settings.model.prev_action)
    assert ("prev_reward" in feed) == settings.model.prev_reward
    slices = json.loads(session.get_modelmeta().custom_metadata_map["state_slices"])
    assert slices["last_action"][1] == feed["state"].shape[1]
    copies, policies = (
        [make_env(settings.env) for _ in range(3)],
        [rtd3.load(run) for _ in range(3)],
    )
    wrapped, rng = rtd3.load("policy.onnx"), np.random.default_rng(0)
    observations, rewards, ended = [None] * 3, [5.0] * 3, [True] * 3
    for _ in range(250):
        for row in np.flatnonzero(ended):  # The row's last action and reward stay in the feed.
            observations[row], _ = copies[row].reset(seed=int(rng.integers(1000)))
            policies[row].reset()
            feed["state"][row] = 0
        if ended[0]:
            wrapped.reset()
        for name in (name for name in feed if name.startswith("obs")):
            values = np.array([leaf(obs, name) for obs in observations])
            feed[name][:] = values[:, :2] if "kept" in kind else values
        if "prev_reward" in feed:
            feed["prev_reward"][:] = rewards
        actions, feed["state"] = session.run(["action", "next_state"], feed)
        if "prev_action" in feed:
            feed["prev_action"] = actions
        expected = np.array(
            [p.act(o, r) for p, o, r in zip(policies, observations, rewards, strict=True)]
        )
        assert actions.dtype == expected.dtype
        np.testing.assert_allclose(actions, expected, atol=1e-5, rtol=0)
        np.testing.assert_allclose(
            wrapped.act(observations[0], rewards[0]), expected[0], atol=1e-5, rtol=0
        )
        if settings.model.lstm:
            np.testing.assert_allclose(feed["state"], [p.state for p in policies], 1e-5, 1e-5)
        for row in range(3):
            observations[row], rewards[row], *ends, _ = copies[row].step(expected[row])
            ended[row] = any(ends) or rng.random() < 0.03


def test_a_core_that_cannot_be_exported_is_explained_and_leaves_no_file(cli):
    code, output = cli("export", f"run={quick(f'model.core={CORES}:Branching')}", "out=policy.onnx")
    assert (code, [path.name for path in Path().iterdir()]) == (2, ["outputs"])
    assert "Branching cannot be exported" in output
    assert len(output) < 600


@pytest.mark.long
def test_a_file_that_computes_something_else_is_not_written(cli, trained, monkeypatch):
    step = LSTMCore.step  # The export traces it, and the policy runs on its kernel.
    monkeypatch.setattr(LSTMCore, "step", lambda core, x, state: step(core, x, state + 0.1))
    code, output = cli("export", f"run={trained}", "out=policy.onnx")
    assert (code, list(Path().iterdir())) == (2, [])
    assert "differs from torch" in output


@pytest.mark.long
def test_a_run_exports_without_its_environment(cli):
    code, output = cli("export", f"run={quick(env=lambda: envs.nested())}", "out=policy.onnx")
    assert code == 0
    assert "random observations" in output


@pytest.mark.long
def test_loading_an_onnx_file_imports_no_torch(cli, trained):
    cli("export", f"run={shutil.copytree(trained, 'run')}")
    act = "rtd3.load('run/policy.onnx').act([1, 0])[0]"
    program = f"import sys, rtd3; print({act}, 'torch' in sys.modules)"
    action, has_torch = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert (float(action), has_torch) == (
        pytest.approx(rtd3.load(trained).act([1, 0])[0], abs=1e-5),
        "False",
    )


@pytest.mark.long
def test_a_file_that_is_damaged_anywhere_is_refused(cli, trained):
    cli("export", f"run={trained}", "out=policy.onnx")
    whole = Path("policy.onnx").read_bytes()
    for start in [*range(0, len(whole), 197), *range(len(whole) - 700, len(whole), 5)]:
        damaged = (whole[:start] + bytes(16) + whole[start + 16 :])[: len(whole)]
        Path("policy.onnx").write_bytes(damaged)
        if damaged != whole:
            with pytest.raises(rtd3.Rtd3Error, match="damaged"):
                rtd3.load("policy.onnx")
