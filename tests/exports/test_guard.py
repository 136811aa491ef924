"""Readings that training never saw, and steps that are bad."""

import json
import shutil
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch

import rtd3
from rtd3.runs.saved_policy import SavedPolicy
from tests.support.faults import Dial
from tests.support.runs import quick

FORMATS = Path(__file__).parents[1] / "formats"


class Kiln(Dial):
    """A flag, an unused reading and degrees Celsius, with one error code among them."""

    observation_space, seen = gym.spaces.Box(-np.inf, np.inf, (3,), np.float64), 0

    def _read(self):
        self.seen += 1
        return np.array([1, 0, -9999 if self.seen == 90 else self.np_random.uniform(60, 80)])

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed) and self._read(), {}

    def step(self, action):
        return self._read(), *super().step(action)[1:]


@pytest.mark.parametrize("form", ["run", pytest.param("onnx", marks=pytest.mark.long)])
def test_it_names_what_lies_far_outside_and_warns_once(form):
    run = quick("env.keep=[0,2]", "env.missing=[-1]", env=Kiln)
    policy = rtd3.load(run if form == "run" else rtd3.export(run, "policy.onnx", env=Kiln))
    cases = {59: [], 85: [], -1: [], 343: ["obs[2]"], -9999: ["obs[2]"], 70: []}
    with warnings.catch_warnings(record=True, action="always") as said:
        for degrees, names in cases.items():
            policy.act([1, 5, degrees])
            assert policy.unfamiliar == names
        (fleet := policy.batch(2)).act(np.array([[1, 0, 70], [0, 0, 0]]))
    assert fleet.unfamiliar == [[], ["obs[0]", "obs[2]"]]
    assert [str(x.message)[:19] for x in said] == ["obs[2]: far outside"]


def test_the_ranges_go_on_to_a_run_from_its_weights():
    before = SavedPolicy.read(run := quick("env.max_episode_steps=20")).ranges["obs"]
    after = SavedPolicy.read(quick(f"init={run}", "train.steps=8", "train.warmup_steps=0")).ranges[
        "obs"
    ]
    assert (np.array(after["low"]) <= before["low"]).all()
    assert (np.array(after["high"]) >= before["high"]).all()


@pytest.mark.parametrize("name", ["v1_hindsight", "v2_lstm"])
def test_a_stored_run_takes_them_from_its_replay(name):
    saved = SavedPolicy.read(run := Path(shutil.copytree(FORMATS / name, "run")))
    store = torch.load(run / "checkpoints/last.pt")["training"]["replay"]["store"]
    first = saved.layout.obs.leaves[0]
    held = torch.cat(store.get("vector") or store["inputs"])[:, 0] + (first.origin or [0])[0]
    assert saved.ranges[first.name]["high"][0] == pytest.approx(held.max())
    (run / "checkpoints/last.pt").unlink()
    with pytest.warns(UserWarning, match="no ranges"):
        assert rtd3.load(run).unfamiliar == []


@pytest.mark.long
@pytest.mark.parametrize("task", ["env=pendulum_p", "env=CartPole-v1 env.keep=[0,2]"])
def test_in_onnx_a_nan_spoils_no_later_step_though_its_action_is_fed_back(task):
    session = onnxruntime.InferenceSession(rtd3.export(quick(*task.split()), "policy.onnx"))
    assert "high" in json.loads(session.get_modelmeta().custom_metadata_map["ranges"])["obs"]
    action = np.zeros((2, 1), np.float32) if "pendulum" in task else np.zeros(2, np.int64)
    blank = action, np.zeros((2, session.get_inputs()[-1].shape[1]), np.float32)

    def step(obs, action, state):
        return session.run(None, {"obs": np.float32(obs), "prev_action": action, "state": state})

    first = step([[0.1, 0.1]] * 2, *blank)
    spoilt = step([[np.nan, 0.1], [0.1, 0.1]], *first)
    np.testing.assert_array_equal(spoilt[1][0], first[1][0])
    assert np.isnan(spoilt[0][0]).all() if "pendulum" in task else spoilt[0][0] == first[0][0]
    for after, right in zip(*(step([[0.2, 0]] * 2, *x) for x in (spoilt, first)), strict=True):
        np.testing.assert_allclose(after[0], right[0], atol=1e-6)
