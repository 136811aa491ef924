"""Random spaces."""

import numpy as np
from gymnasium import spaces
from hypothesis import strategies as st

shapes = st.lists(st.integers(1, 3), max_size=3).map(tuple)
DTYPES = [np.float16, np.float32, np.float64, np.uint8, np.int16, np.int64, np.uint32]
discretes = st.builds(spaces.Discrete, st.integers(1, 5), start=st.integers(-3, 3))
multis = st.builds(lambda shape: spaces.MultiBinary([2, *shape]), shapes) | st.builds(
    lambda n: spaces.MultiDiscrete([[2, n], [3, 1]], start=[[0, -1], [4, 2]]), st.integers(1, 4)
)
leaves = st.one_of(
    st.builds(
        lambda shape, dtype: spaces.Box(0, 100, shape, dtype), shapes, st.sampled_from(DTYPES)
    ),
    st.builds(lambda shape: spaces.Box(-np.inf, np.inf, shape), shapes),
    st.builds(lambda shape: spaces.Box(0, 1, shape, bool), shapes),
    discretes,
    multis,
)


def nesting(inner):
    keys = st.sampled_from(["a", "b c", "é", "0"])
    tuples = st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple)
    return tuples | st.dictionaries(keys, inner, min_size=1).map(spaces.Dict)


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


sides = st.lists(st.sampled_from([1, 3, 13, 25]), min_size=2, max_size=3)
images = st.builds(
    lambda high, x: spaces.Box(0, high, x, np.uint8), st.sampled_from([4, 255]), sides
)
observation_spaces = st.recursive(leaves | images, nesting, max_leaves=5)
action_spaces = st.recursive(boxes() | discretes | multis, nesting, max_leaves=4)
