"""The unit of the values, and the size of the predictor."""

import dataclasses

import numpy as np
import pytest
import torch

from rtd3.learner.scale import RewardScale
from rtd3.nets.policy_net import Sizes
from rtd3.replay.outliers import Tail
from rtd3.spaces.choices import Choices
from tests.support import reference
from tests.support.runs import HABITS, checkpoint, learner_for, quick

BATCH = reference.batch_of(reference.episodes(16, discrete=False))


def paying(rewards):
    rewards = np.zeros_like(BATCH.reward) + rewards
    sizes = [float(np.mean(rewards.astype(float) ** n)) for n in (1, 2, 2)]
    return dataclasses.replace(BATCH, reward=rewards, returns=torch.tensor(rewards), moments=sizes)


def test_the_scale_is_that_of_all_batches_so_far():
    scale = RewardScale()
    for reward in (1, 2, 6):
        unit, (mean, deviation) = scale(paying(reward))
    assert unit == pytest.approx(3 * np.sqrt((1 + 4 + 36) / 3))
    assert (mean, deviation) == pytest.approx((3, np.std([1, 2, 6])), rel=1e-4)


@pytest.mark.parametrize("usual", [0, -1e-3, -1])
def test_a_reward_that_comes_late_is_no_shock(usual):
    scale, prize = RewardScale(), np.full_like(BATCH.reward, usual)
    for _ in range(2000):
        scale(paying(usual))
    prize[0] = 100
    unit, (mean, deviation) = scale(paying(prize))
    assert 0.1 < np.mean((prize / unit) ** 2) < 1.2
    assert 1 < np.mean(((prize - mean) / deviation) ** 2) < 11


def test_a_reward_that_proves_wrong_after_it_was_trained_on_leaves_the_scale():
    scale = RewardScale()
    scale(paying(1e6))
    unit, _ = scale(dataclasses.replace(paying(2), tail=Tail(60)))
    assert unit == 6


@pytest.mark.parametrize("options", [0, 2, 3])
def test_the_values_stay_what_they_were_when_their_unit_changes(options):
    sizes = Sizes(reference.OBS, 3, choices=Choices((options,) * bool(options)))
    learner = learner_for(sizes, "model.reward_head=true", "algo.lr=1e-12")
    features, action = torch.randn(5, learner.net.encoder.feature_size), torch.rand(5, 3)

    def values():
        both = learner.online, learner.target
        return [x.value(features, action) * learner.scale.unit for x in both]

    learner.update(paying(1))
    before, unit = values(), learner.scale.unit
    learner.update(paying(100))
    assert learner.scale.unit > 50 * unit
    torch.testing.assert_close(values(), before)


def test_a_checkpoint_grows_in_proportion_to_the_observation():
    def size(numbers):
        run = quick(f"env={HABITS}:Wide", f"env.kwargs.size={numbers}", "train.steps=108")
        saved = checkpoint(run)["training"]["algorithm"]
        assert all(x.any() for x in saved["optimisers"]["critic"]["means"])  # All of it trains.
        return (run / "checkpoints/last.pt").stat().st_size

    assert size(1200) < 4.05 * size(300)
