"""The discount follows the episodes that the replay has seen."""

import numpy as np
import pytest

from rtd3.replay.horizon import Horizon
from tests.support.runs import PROBES, collect, trainer_for


def horizon_after(*episodes, steps=2_000_000):
    """Each is a length, and whether it ends by itself."""
    horizon = Horizon()
    horizon.steps = steps - sum(length for length, _ in episodes)
    for length, ends in episodes:
        numbers = np.arange(1, length + 1)
        horizon.add(numbers, (numbers == length) & ends)
    return 1 / (1 - horizon.gamma)


@pytest.mark.parametrize(
    ("episodes", "expected"),
    [
        ([(600, False)], 100),
        ([(600, False), (250, True)], 250),
        ([(200, False), (190, True)], 100),  # no farther than the steps that are left on average
        ([(5, True)], 20),
        ([(100_000, False)], 300),
    ],
)
def test_it_reaches_an_end_that_can_come_and_is_short_otherwise(episodes, expected):
    assert horizon_after(*episodes) == pytest.approx(expected)


def test_it_starts_short():
    assert horizon_after((1000, True), steps=10_000) == pytest.approx(70)


@pytest.mark.parametrize(("given", "gamma"), [("null", 1 - 1 / 25), (0.5, 0.5)])
def test_updates_take_it_unless_a_discount_is_given(given, gamma):
    endless = f"env={PROBES}:ConstantReward", "env.kwargs.length=150", "env.kwargs.terminates=false"
    collect(trainer := trainer_for(*endless, f"algo.gamma={given}"), 200)
    trainer.learn()
    assert trainer.learner.gamma == pytest.approx(gamma)
    np.testing.assert_allclose(trainer.replay.sample()[0].discount, gamma, rtol=1e-6)
