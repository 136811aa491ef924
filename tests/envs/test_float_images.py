"""Float pictures and stacks of frames get a stem, and a table does not."""

import numpy as np
import pytest
from gymnasium import spaces

import rtd3
from rtd3.spaces.observations import ObservationLayout
from tests.support.rare import Picture, stacked
from tests.support.runs import checkpoint, quick, same_weights, summary

RNG = np.random.default_rng(0)
BLOB = np.exp(-np.square(np.mgrid[-20:20, -20:20]).sum(axis=0) / 50)
SERIES = RNG.normal(size=(64, 40)).cumsum(axis=0)  # smooth in time, a column for each sensor


@pytest.mark.parametrize(
    ("bounds", "reading", "sides"),
    [
        ((0, 1), np.zeros((48, 40, 3)), (48, 40, 3)),
        ((0, 255), np.zeros((3, 48, 40)), (48, 40, 3)),
        ((0, 1), np.zeros((4, 84, 84)), (84, 84, 4)),
        ((0, 1), np.zeros((4, 48, 40, 3)), (48, 40, 12)),
        ((0, 255), np.zeros((4, 3, 48, 40), np.uint8), (48, 40, 12)),
        ((0, np.inf), 5 + BLOB, (40, 40, 1)),
        ((-np.inf, np.inf), np.stack([BLOB] * 8), (40, 40, 8)),
        ((-np.inf, np.inf), SERIES, None),
        ((-np.inf, np.inf), np.stack([SERIES] * 3, axis=-1), None),
        ((0, 1), RNG.random((40, 40)), None),
        ((0, 1), np.eye(40), None),
        ((0, 1), np.zeros((40, 40)), None),
        ((0, 1), np.ones((4, 17)), None),
        ((0, 1), RNG.random((5, 30, 3)), None),
    ],
)
def test_what_is_an_image(bounds, reading, sides):
    space = spaces.Box(*bounds, reading.shape, reading.dtype.type)
    layout = ObservationLayout.of(space).fitted_to([reading])
    assert [image.sides for image in layout.images] == ([sides] if sides else [])
    assert layout.size == (0 if sides else reading.size)


@pytest.mark.long
@pytest.mark.parametrize("make", [Picture, stacked, lambda: Picture((32, 32), "float64", np.inf)])
def test_the_frames_are_stored_unrounded_resumed_and_exported(make, cli):
    run = quick("train.steps=120", env=make)
    saved, (obs, _) = checkpoint(run), make().reset(seed=0)
    assert saved["training"]["replay"]["store"]["obs"][0].unique().tolist() == [0, 1]
    parts = rtd3.train(f"resume={quick('train.steps=111', env=make)}", "train.steps=120", env=make)
    assert same_weights(parts, run)
    assert cli("export", f"run={run}", "out=policy.onnx")[0] == 0
    own, exported = (rtd3.load(x).act(0.3 * obs) for x in (run, "policy.onnx"))
    np.testing.assert_allclose(exported, own, atol=1e-4)
    with pytest.raises(rtd3.Rtd3Error, match="must be finite"):
        rtd3.load(run).act(np.nan * obs)


@pytest.mark.long
def test_a_float_camera_is_learnt():
    """Doing nothing earns -6, and the best about -1."""
    goal = "train.steps=4000", "train.target_return=-1.8", "eval.every=250", "eval.episodes=20"
    assert summary(rtd3.train(*goal, env=Picture))["final_return"] > -1.8
