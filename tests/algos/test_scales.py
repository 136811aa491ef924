"""The unit of the values, and the size of the predictor."""

import dataclasses

import numpy as np
import pytest
import torch

from rtd3.algos.scale import RewardScale
from rtd3.replay.returns import moments
from tests.support import reference
from tests.support.runs import HABITS, checkpoint, quick

BATCH = reference.batch_of(reference.episodes(16, discrete=False))


def paying(rewards):
    rewards = torch.as_tensor(rewards, dtype=torch.float32).expand_as(BATCH.reward)
    sizes = moments(rewards.numpy(), rewards.numpy(), BATCH.mask.numpy() > 0)
    return dataclasses.replace(BATCH, reward=rewards, returns=rewards, moments=sizes)


def test_the_scale_is_that_of_all_batches_so_far():
    scale = RewardScale()
    for reward in (1, 2, 6):
        unit, standardised = scale(paying(reward))
    assert unit == pytest.approx(3 * np.sqrt((1 + 4 + 36) / 3))
    assert standardised[0, 0].item() == pytest.approx(3 / np.std([1, 2, 6]), rel=1e-4)


@pytest.mark.parametrize("usual", [0, -1e-3, -1])
def test_a_reward_that_comes_late_is_no_shock(usual):
    scale, prize = RewardScale(), torch.full_like(BATCH.reward, usual)
    for _ in range(2000):
        scale(paying(usual))
    prize[0, 0] = 100
    unit, standardised = scale(paying(prize))
    assert 0.1 < ((prize / unit).square() * BATCH.mask).sum() / BATCH.mask.sum() < 1.2
    assert 1 < standardised.square().sum() / BATCH.mask.sum() < 11


def test_a_reward_that_proves_wrong_after_it_was_trained_on_leaves_the_scale():
    scale = RewardScale()
    scale(paying(1e6))
    unit, _ = scale(dataclasses.replace(paying(2), reward_limit=60))
    assert unit == 6


def test_a_checkpoint_grows_in_proportion_to_the_observation():
    def size(numbers):
        run = quick(f"env={HABITS}:Wide", f"env.kwargs.size={numbers}", "train.steps=108")
        saved = checkpoint(run)["training"]["algorithm"]
        assert all(x.any() for x in saved["optimisers"]["critic"]["means"])  # All of it trains.
        return (run / "checkpoints/last.pt").stat().st_size

    assert size(1200) < 4.05 * size(300)
