"""A loaded policy's batches, state and copies, alike for checkpoints and ONNX files."""

import copy
import pickle

import numpy as np
import pytest
from gymnasium.vector.utils import concatenate, create_empty_array

import rtd3
from rtd3.cli.main import main
from rtd3.envs.make import make_env
from tests.support.runs import CORES, ENVS, quick, settings_for

pytestmark = pytest.mark.long

KINDS = {
    "kept": "env=pendulum_p model.prev_reward=true model.obs_averages=[4]",
    "discrete": f"env=CartPole-v1 model.core={CORES}:Elman",
    "nested": f"env={ENVS}:nested",
    "goals": "env=point_goal model.lstm=false",
}


@pytest.fixture(scope="module", params=KINDS)
def exported(request, tmp_path_factory):
    overrides = KINDS[request.param].split()
    run = quick(*overrides, f"hydra.run.dir={tmp_path_factory.mktemp('policy')}")
    assert main(["export", f"run={run}"]) == 0
    return run, make_env(settings_for(*overrides).env).observation_space


@pytest.fixture(params=["", "policy.onnx"], ids=["checkpoint", "onnx"])
def policy(request, exported):
    return rtd3.load(exported[0] / request.param)


@pytest.fixture
def space(exported):
    exported[1].seed(0)
    return exported[1]


@pytest.mark.parametrize("as_list", [False, True])
def test_each_row_of_a_batch_acts_as_a_policy_of_its_own(policy, space, as_list):
    fleet, singles, rng = (
        policy.batch(4),
        [copy.copy(policy) for _ in range(4)],
        np.random.default_rng(0),
    )
    for step in range(12):
        if step % 4 == 3:
            ended = rng.random(4) < 0.5
            fleet.reset(ended if step == 3 else np.flatnonzero(ended).tolist())
            for row in np.flatnonzero(ended):
                singles[row].reset()
        each, rewards = [space.sample() for _ in range(4)], rng.normal(size=4)
        given = each if as_list else concatenate(space, each, create_empty_array(space, 4))
        actions = fleet.act(given, rewards)
        expected = np.array([x.act(*row) for x, *row in zip(singles, each, rewards, strict=True)])
        assert (actions.dtype, actions.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(actions, expected, atol=1e-5)
    np.testing.assert_allclose(fleet.state, [x.state for x in singles], atol=1e-4)
    fleet.reset()
    assert not fleet.state.any()


@pytest.mark.parametrize("how", ["state", "pickle", "copy", "deepcopy", "other file"])
def test_a_policy_goes_on_elsewhere_from_where_it_was(policy, space, exported, how):
    for _ in range(3):
        policy.act(space.sample(), 1.0)
    if how in ("state", "other file"):
        twin = rtd3.load(exported[0] / ("" if how == "state" else "policy.onnx"))
        twin.state = saved = policy.state
        assert (saved.dtype, saved.ndim) == (np.float32, 1)
        saved[:] = 7  # Neither holds on to the array.
    else:
        twin = pickle.loads(pickle.dumps(policy)) if how == "pickle" else getattr(copy, how)(policy)
    future = [space.sample() for _ in range(4)]
    expected = [policy.act(obs, 1.0) for obs in future]
    np.testing.assert_allclose([twin.act(obs, 1.0) for obs in future], expected, atol=1e-5)


def test_a_batch_pickles_with_its_state(policy, space):
    fleet, observations = policy.batch(2), [space.sample(), space.sample()]
    fleet.act(observations)
    twin = pickle.loads(pickle.dumps(fleet))
    np.testing.assert_array_equal(twin.act(observations, [1, 2]), fleet.act(observations, [1, 2]))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda policy: policy.batch(0), "1 or more"),
        (lambda policy: policy.batch(10**12), "too large"),
        (lambda policy: policy.batch(3).act(np.zeros((4, 2))), "leading axis of 3"),
        (lambda policy: policy.batch(2).act(np.zeros(2)), "has the shape"),
        (lambda policy: policy.batch(2).act([[0, 0], [0, np.nan]]), r"obs\[1\] is nan"),
        (lambda policy: policy.batch(3).reset([3]), "on a batch of 3"),
        (lambda policy: setattr(policy, "state", np.zeros(3)), "has the shape"),
        (lambda policy: setattr(policy, "state", policy.state + 0.5), "no state of a policy"),
    ],
)
def test_a_mistake_is_explained(trained, mistake, message):
    with pytest.raises(rtd3.Rtd3Error, match=message):
        mistake(rtd3.load(trained))
