"""Policies whose true mean is known, against a limit of 0.001."""

import numpy as np
import pytest

from rtd3.evaluation.comparison import Contender
from rtd3.evaluation.compliance import Compliance, affordable


def breaching(mean, seed=0):
    """A bad episode comes to 0.02, and the others to 0."""
    costs = 0.02 * (np.random.default_rng(seed).random(1000) < mean / 0.02)
    return Contender(0, [], lambda numbers: [[0.0, 0.0, costs[n]] for n in numbers])


def compliance(deviation=0.004, limit=0.001):
    return Compliance({"hot": limit}, {"hot": deviation}, least=20, most=250)


@pytest.mark.parametrize(("mean", "low", "high"), [(0.002, 0, 0), (0.001, 0, 0.1), (1e-4, 0.8, 1)])
def test_a_rare_breach_is_seen(mean, low, high):
    passed = [not any(compliance().of(breaching(mean, seed))) for seed in range(200)]
    assert low <= np.mean(passed) <= high


@pytest.mark.parametrize(
    ("mean", "test"),
    [(0.02, compliance()), (0, compliance(deviation=0)), (0.002, compliance(limit=0.5))],
    ids=["far beyond", "never near in training", "far within"],
)
def test_a_clear_case_takes_no_further_episode(mean, test):
    test.of(who := breaching(mean))
    assert len(who.results) == 20


def test_a_limit_of_zero_can_be_kept():
    assert compliance(limit=0).of(breaching(0)) == (0, 0)


def test_a_policy_plays_at_most_half_of_the_steps_trained():
    assert [affordable(steps, 200) for steps in (300, 20_000, 10**7)] == [0, 50, 250]
