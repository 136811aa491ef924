"""Telling copies that share a plant from those that are only noisy."""

import pytest

from rtd3.envs.copies import share_state
from rtd3.spaces.layout import Layout
from tests.support.plants import Alternating, Coin, Vessel
from tests.support.runs import settings_for


def verdicts(kind, count, **kwargs):
    pairs = [[kind(rng=2 * n + i, **kwargs) for i in (0, 1)] for n in range(count)]
    settings, layout = settings_for(), Layout.of(pairs[0][0], None)
    return [share_state(*pair, layout, settings) for pair in pairs]


@pytest.mark.parametrize(
    "kwargs",
    [
        {},
        {"noise": 0},
        {"noise": 1, "static": 20},
        {"clock": False, "static": 3},
        {"clock": False, "start": "fixed"},
        {"clock": False, "start": "unseeded"},
    ],
    ids=str,
)
def test_a_shared_plant_is_recognised_and_separate_ones_are_not(kwargs):
    assert all(verdicts(Vessel, 10, shared=True, **kwargs))
    assert not any(verdicts(Vessel, 30, **kwargs))


@pytest.mark.parametrize("kind", [Coin, Alternating])
def test_neither_chance_nor_a_cycle_passes_for_sharing(kind):
    assert not any(verdicts(kind, 50, noise=0))
