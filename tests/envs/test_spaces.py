import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import rtd3
from rtd3.envs.actions import actions_of
from rtd3.envs.observations import ObservationLayout
from tests.support.envs import Spaces, nested
from tests.support.runs import quick, summary

shapes = st.lists(st.integers(1, 3), max_size=3).map(tuple)
DTYPES = [np.float16, np.float32, np.float64, np.uint8, np.int16, np.int64, np.uint32]
discretes = st.builds(spaces.Discrete, st.integers(1, 5), start=st.integers(-3, 3))
leaves = st.one_of(
    st.builds(
        lambda shape, dtype: spaces.Box(0, 100, shape, dtype), shapes, st.sampled_from(DTYPES)
    ),
    st.builds(lambda shape: spaces.Box(-np.inf, np.inf, shape), shapes),
    st.builds(lambda shape: spaces.Box(0, 1, shape, bool), shapes),
    discretes,
    st.builds(lambda shape: spaces.MultiBinary([2, *shape]), shapes),
    st.builds(
        lambda n: spaces.MultiDiscrete([[2, n], [3, 1]], start=[[0, -1], [4, 2]]), st.integers(1, 4)
    ),
)
observation_spaces = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from(["a", "b c", "é", "0"]), inner, min_size=1).map(
            spaces.Dict
        )
    ),
    max_leaves=5,
)


@st.composite
def boxes(draw):
    shape, dtype = (
        draw(shapes),
        draw(st.sampled_from([np.float16, np.float32, np.float64, np.int32])),
    )
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    low, width = rng.uniform(-50, 50, shape), np.array(rng.choice([0, 0.3, 700], shape))
    width.flat[0] = 2.1
    return spaces.Box(np.array(low, dtype), np.array(low + width, dtype), shape, dtype)


@settings(max_examples=40)
@given(observation_spaces, boxes() | discretes)
def test_any_spaces_train_and_get_only_valid_actions(observations, actions):
    run = quick(
        "train.steps=40",
        "train.warmup_steps=20",
        "algo.noise=3",
        env=lambda: Spaces(observations, actions),
    )
    assert summary(run)["updates"] == 5
    env = Spaces(observations, actions)
    env.step(rtd3.load(run).act(env.reset(seed=0)[0]))


@given(observation_spaces)
def test_flattening_agrees_with_gymnasium(space):
    space.seed(0)
    obs = space.sample()
    np.testing.assert_allclose(
        ObservationLayout.of(space).vector(obs), spaces.flatten(space, obs), rtol=1e-6
    )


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
    assert ObservationLayout.of(nested().observation_space, keep).vector(obs).tolist() == expected


def test_a_policy_takes_the_whole_observation_or_the_kept_part():
    layout = ObservationLayout.of(spaces.Box(0, 9, (4,)), [3, 1])
    assert (
        layout.vector(np.array([5, 6, 7, 8])).tolist() == layout.vector([8, 6]).tolist() == [8, 6]
    )


def test_unit_actions_map_onto_lopsided_bounds_and_fixed_dimensions_stay_fixed():
    actions = actions_of(nested().action_space)
    assert actions.single(np.array([[-1, 1, 0]], np.float32)).tolist() == [[0, 3], [0.5, -4.5]]


def test_history_holds_the_rounded_action_that_really_happened():
    action, inner = actions_of(spaces.Box(0, 4, (1,), np.int64)).apply(
        np.array([[0.4]], np.float32)
    )
    assert (action.tolist(), inner.tolist()) == ([[3]], [[0.5]])
