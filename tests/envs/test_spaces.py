import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import rtd3
from rtd3.spaces.actions import actions_of
from rtd3.spaces.observations import ObservationLayout
from tests.support.envs import nested
from tests.support.masked import Legal
from tests.support.runs import quick, summary
from tests.support.spaces import action_spaces, observation_spaces


@pytest.mark.long
@settings(max_examples=20)
@given(observation_spaces, action_spaces, st.sampled_from(["info", ""]))
def test_any_spaces_train_and_get_only_valid_actions(observations, actions, where):
    short = "train.steps=40", "train.warmup_steps=20", "algo.noise=3"
    run = quick(*short, env=lambda: Legal(observations, actions, where))
    assert summary(run)["updates"] == 5
    env = Legal(observations, actions, where)
    obs, _ = env.reset(seed=0)
    env.step(rtd3.load(run).act(obs, mask=env.mask if where and env.counts else None))


@given(observation_spaces)
def test_flattening_agrees_with_gymnasium(space):
    space.seed(0)
    obs = space.sample()
    layout = ObservationLayout.of(space)
    assume(not layout.images)
    np.testing.assert_allclose(layout.encoded(obs)["vector"], spaces.flatten(space, obs), rtol=1e-6)


@pytest.mark.parametrize(
    ("keep", "expected"),
    [
        (["pixels"], [7, 8, 9]),
        (["arm.1", "pixels.2"], [0, 0, 1, 9]),
        (["arm.0.3", "arm.0.0"], [4, 1]),
        (["gears.1"], [0, 1, 0]),
    ],
)
def test_keep_takes_keys_paths_and_elements(keep, expected):
    obs = {"arm": ([[1, 2], [3, 4]], 1), "pixels": [7, 8, 9], "gears": [1, 6], "switches": [0, 1]}
    assert (
        ObservationLayout.of(nested().observation_space, keep).encoded(obs)["vector"].tolist()
        == expected
    )


def test_a_policy_takes_the_whole_observation_or_the_kept_part():
    layout = ObservationLayout.of(spaces.Box(0, 9, (4,)), [3, 1])
    assert (
        layout.encoded(np.array([5, 6, 7, 8]))["vector"].tolist()
        == layout.encoded([8, 6])["vector"].tolist()
        == [8, 6]
    )


def test_unit_actions_map_onto_lopsided_bounds_and_fixed_dimensions_stay_fixed():
    actions = actions_of(nested().action_space)
    assert actions.single(np.array([[-1, 1, 0]], np.float32)).tolist() == [[0, 3], [0.5, -4.5]]


def test_history_holds_the_rounded_action_that_really_happened():
    action, inner = actions_of(spaces.Box(0, 4, (1,), np.int64)).apply(
        np.array([[0.4]], np.float32)
    )
    assert (action.tolist(), inner.tolist()) == ([[3]], [[0.5]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_one_action_is_mapped_exactly_as_it_is_among_others(dtype):
    low, high = np.array([[-0.1, 0, 1e-30], [0.3, 1e-3, 7]], dtype)
    actions = actions_of(spaces.Box(low, high, dtype=dtype))
    inner = np.float32([[-1, 1, 0.3], [1, -1, -1], [2, -2, np.nan], [1e-40, 0.123, 1]])
    with np.errstate(all="raise"):
        alone = np.concatenate([actions.apply(row[None])[0] for row in inner])
    np.testing.assert_array_equal(alone, actions.apply(inner)[0], strict=True)
