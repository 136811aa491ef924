"""What an update gives back to the replay, and what a checkpoint keeps of it."""

import copy

import numpy as np
import pytest
import torch

from rtd3.replay import mixture
from rtd3.replay.buffer import Replay
from rtd3.replay.outliers import Tail
from rtd3.replay.samplers import Priorities, Sampler, Windows
from rtd3.replay.windows import gather
from rtd3.runs import checkpoints
from tests.support import replays
from tests.support.runs import ENVS, PROBES, collect, trainer_for


def prioritised():
    store = replays.store()
    sampler = Sampler(store, 2, 0, Priorities(1000, exponent=1, importance=1))
    return Replay(store, sampler, batch_size=4, burn_in=0, n_step=1, gamma=0.5)


def filled():
    replay = prioritised()
    for episode, length in enumerate([2, 1]):
        replays.write(replay.store, episode, length)
    replay.sample()
    windows = Windows(np.array([0, 3]), np.array([2, 1]), np.ones(2))
    errors = torch.tensor([[-1.0, 3, 8], [3, -5, -10]])  # critic, step
    mixture.learned(replay.gather(windows), [(replay, windows)], errors, None)
    return replay


def shares(replay):
    rows, counts = np.unique(replay.sampler.sample(40_000).rows, return_counts=True)
    return dict(zip(rows.tolist(), counts / 40_000, strict=True))


def test_priorities_follow_the_size_of_all_critics_errors_on_the_trained_steps():
    # The first window's steps have 2 and 4, so 0.9 of their largest and 0.1 of their mean is 3.9.
    assert shares(filled()) == pytest.approx({0: 3.9 / 12.9, 3: 9 / 12.9}, abs=0.01)


def test_a_new_step_gets_the_largest_recent_priority():
    replay = filled()
    replays.write(replay.store, 2, 1)
    assert shares(replay)[5] == pytest.approx(9 / 21.9, abs=0.01)


def test_a_saved_replay_gives_the_same_batches(tmp_path):
    replay, twin = filled(), prioritised()
    checkpoints.save(tmp_path / "a.pt", {"policy": replay.state_dict()})
    twin.load_state_dict(checkpoints.load(tmp_path / "a.pt")["policy"])
    for each in (replay, twin):
        replays.write(each.store, 2, 1)
    assert shares(replay) == shares(twin)


@pytest.mark.parametrize("env", ["pendulum_p", "CartPole-v1"])
def test_training_hands_each_updates_errors_to_the_priorities(env):
    trainer = trainer_for(f"env={env}", "replay.prioritized=true")
    collect(trainer, 104)
    batch, windows = copy.deepcopy(trainer.replay).sample()
    errors = copy.deepcopy(trainer.learner).update(batch, steps=104).errors
    trainer.learn(report=False)
    by_window = errors.abs().mean(dim=0).split(windows.lengths.tolist())
    expected = [0.9 * x.max() + 0.1 * x.mean() for x in by_window]
    np.testing.assert_allclose(
        trainer.replay.sampler.priorities.values[windows.rows], expected, atol=1e-5
    )


def test_a_rare_reward_is_bounded_in_a_batchs_moments_and_nowhere_else():
    store = replays.store()
    replays.write(store, 0, 4)
    windows = Windows(np.array([0]), np.array([3]), np.ones(1))
    batch = gather(store, windows, 0, 2, 0.5, None, Tail(rare=2.5))
    assert batch.reward.flatten().tolist() == [1, 2, 3]
    assert batch.returns.flatten().tolist() == [1 + 2 / 2, 2 + 3 / 2, 3 + 4 / 2]
    bounded = np.array([1 + 2 / 2, 2 + 2.5 / 2, 2.5 + 2.5 / 2])
    assert batch.moments == pytest.approx([5.5 / 3, 11.25 / 3, np.mean(bounded**2)])


def test_the_priority_of_new_steps_fades_when_errors_shrink():
    priorities = Priorities(4, exponent=1, importance=1)
    for error in (100, 1, 1):
        priorities.update(np.array([0]), np.full(1, error), np.ones(1, int))
    assert priorities.newest == pytest.approx(100 * 0.99**2)


def test_errors_that_are_not_finite_change_no_priority():
    replay = filled()
    replay.sampler.reprioritise(Windows(np.array([0]), np.ones(1), None), np.full(1, np.nan))
    assert shares(replay) == shares(filled())


@pytest.mark.parametrize("name", [f"{PROBES}:PointGoal", f"{ENVS}:ReadsInfo"])
def test_a_saved_replay_with_hindsight_gives_the_same_batches(tmp_path, name):
    overrides = f"env={name}", "replay.her=true", "replay.her_focus=5", "replay.batch_size=50"
    trainer, twin = trainer_for(*overrides), trainer_for(*overrides).replay
    collect(trainer, 100)
    trainer.replay.sample()
    checkpoints.save(tmp_path / "a.pt", {"policy": trainer.replay.state_dict()})
    twin.load_state_dict(checkpoints.load(tmp_path / "a.pt")["policy"])
    torch.testing.assert_close(vars(twin.sample()[0]), vars(trainer.replay.sample()[0]))


def test_the_largest_importance_weight_of_a_batch_is_one():
    windows = filled().sampler.sample(100)
    assert windows.weights == pytest.approx(np.where(windows.rows == 0, 1, 3.9 / 9))
