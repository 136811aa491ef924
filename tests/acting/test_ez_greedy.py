"""Random actions that are held for a while."""

import itertools

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from rtd3.acting.ez_greedy import EzGreedy
from rtd3.spaces.actions import actions_of
from tests.support.runs import collect, trainer_for


def pushed(share, steps, discrete=False, warming_up=False):
    """The policy's own action is NaN."""
    pushes, own = (
        EzGreedy(actions_of(Discrete(3) if discrete else Box(-1, 1, (3,))), range(20)),
        np.full((20, 3), np.nan),
    )
    return np.stack([pushes.explore(own, 0, share, warming_up) for _ in range(steps)], axis=1)


@pytest.mark.parametrize("share", [0.05, 0.12, 0.6])
def test_they_take_their_share_of_the_steps(share):
    assert np.isfinite(pushed(share, 10_000)).mean() == pytest.approx(share, rel=0.2)


def test_most_episodes_have_none_but_in_the_warm_up():
    def free(**options):
        return np.isnan(pushed(0.12, 400, **options)).all(axis=(1, 2)).mean()

    assert free() > 0.5
    assert free(warming_up=True) == 0


def test_a_push_is_short_or_long_and_within_the_bounds():
    actions = pushed(1.0, 3000)
    lengths = [len(list(x)) for row in actions for _, x in itertools.groupby(map(tuple, row))]
    assert np.mean(np.array(lengths) >= 8) == pytest.approx(0.5, abs=0.05)
    assert (actions.min(), actions.max()) == (-1, 1)


def test_a_discrete_push_is_one_of_the_actions():
    assert np.unique(pushed(1.0, 100, discrete=True).reshape(-1, 3), axis=0).tolist() == [
        [0, 0, 1],
        [0, 1, 0],
        [1, 0, 0],
    ]


@pytest.mark.long
@pytest.mark.parametrize(("pushes", "arrives"), [(0.12, True), (0, False)])
def test_chance_gets_a_weak_car_up_the_hill_only_with_them(pushes, arrives):
    warm_up = "train.warmup_steps=8000", "train.steps=9000"
    trainer = trainer_for("env=mountaincar", f"algo.pushes={pushes}", *warm_up)
    assert collect(trainer, 8000, scaling=False).terminated.any() == arrives
