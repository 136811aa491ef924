"""Random nested spaces, with images and masks, from training to the ONNX file."""

import contextlib
import io

import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import rtd3
from rtd3.cli.main import main
from tests.support.masked import ACTIONS, SIGHTS, Legal, leaves
from tests.support.runs import quick
from tests.support.spaces import action_spaces, observation_spaces


def numbers(space, action):
    return np.concatenate([np.ravel(value) for _, value in leaves(space, action)], dtype=float)


@pytest.mark.long
@settings(max_examples=2, phases=[Phase.explicit, Phase.generate])  # Shrinking would take minutes.
@given(
    observation_spaces.map(lambda x: spaces.Tuple([x, SIGHTS["vector"]])),
    st.lists(action_spaces, min_size=1, max_size=2).map(spaces.Tuple),
    st.sampled_from(["info", "method", "obs", ""]),
    st.just("auto"),
)
@example(SIGHTS["all"], ACTIONS["mixed"], "method", "auto")
@example(SIGHTS["camera"], ACTIONS["box"], "", "sac")
def test_the_file_acts_as_the_policy_does_alone_and_in_a_batch(observations, actions, where, algo):
    env = Legal(observations, actions, where)
    env = env if env.counts else Legal(observations, actions, where := "")
    run = quick(f"algo={algo}", "train.steps=120", env=lambda: Legal(observations, actions, where))
    with contextlib.redirect_stdout(io.StringIO()):
        assert main(["export", f"run={run}"]) == 0
    session = onnxruntime.InferenceSession(run / "policy.onnx")
    assert ("action_mask" in [x.name for x in session.get_inputs()]) == bool(where)
    if actions == ACTIONS["mixed"]:
        names = ["action.gear", "action.pair.0", "action.pair.1", "next_state"]
        assert [x.name for x in session.get_outputs()] == names

    policy, fleet = rtd3.load(run), rtd3.load(run / "policy.onnx").batch(1)
    (obs, _), space = env.reset(seed=0), env.observation_space
    for _ in range(4):
        mask = env.mask if where in ("info", "method") else None
        batched = concatenate(space, [obs], create_empty_array(space, 1))
        action = policy.act(obs, mask=mask)
        theirs = fleet.act(batched, mask=None if mask is None else mask[None])
        np.testing.assert_allclose(numbers(actions, theirs), numbers(actions, action), 2e-3, 1e-2)
        obs, *_ = env.step(action)
