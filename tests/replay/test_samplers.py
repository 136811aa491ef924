from collections import Counter

import numpy as np
import pytest

from rtd3.replay.samplers import Priorities, Sampler, Windows
from rtd3.replay.sum_tree import SumTree
from tests.support import replays


def trained_counts(store, sampler, draws):
    windows = sampler.sample(draws)
    codes = store.data["vector"][windows.rows, 0].int().tolist()
    return Counter(
        code + t for code, n in zip(codes, windows.lengths, strict=True) for t in range(n)
    )


def test_first_middle_and_last_steps_are_trained_equally_often():
    store, lengths = replays.store(), [1, 3, 8, 9, 30, 12]
    sampler = Sampler(store, 8, seed=0)
    for episode, length in enumerate(lengths):
        for t in range(length):  # Drawing in between, as training does.
            replays.write(
                store,
                episode,
                t + 1,
                "terminated" if t + 1 == length and episode < 5 else None,
                first=t,
            )
            sampler.sample(1)
    counts = trained_counts(store, sampler, 100_000)
    assert set(counts) == {1000 * e + t for e, length in enumerate(lengths) for t in range(length)}
    assert max(counts.values()) < 1.1 * min(counts.values())


def test_an_episode_that_fits_in_a_window_is_trained_whole():
    store = replays.store()
    replays.write(store, 0, 5)
    windows = Sampler(store, 8, seed=0).sample(50)
    assert (set(windows.rows), set(windows.lengths)) == ({0}, {5})


def test_an_episode_that_never_ends_and_outgrows_the_store_is_sampled():
    store = replays.store(capacity=50)
    replays.write(store, 0, 500, end=None)
    # Rows 451 to 500 are held. The first is only a previous observation; the last has no action.
    assert set(trained_counts(store, Sampler(store, 4, seed=0), 5000)) == set(range(452, 500))


def test_the_tree_draws_in_proportion_and_never_a_zero():
    tree, indices, weights = (
        SumTree(40_000),
        np.array([0, 31, 32, 1024, 39_999]),
        np.array([1.0, 2, 3, 4, 10]),
    )
    tree.set(np.arange(40_000), np.full(40_000, 1e12))
    tree.set(np.arange(40_000), np.zeros(40_000))
    tree.set(indices, weights)
    drawn, counts = np.unique(tree.sample(40_000, np.random.default_rng(0)), return_counts=True)
    assert drawn.tolist() == indices.tolist()
    assert counts / 40_000 == pytest.approx(weights / 20, abs=0.008)


def prioritised(capacity=1000):
    store = replays.store(capacity)
    sampler = Sampler(store, 2, 0, Priorities(capacity, exponent=0.5, importance=0.6))
    for episode in range(3):
        replays.write(store, episode, 2)
    sampler.sample(1)
    errors = np.array([1.0, 1, 10, 0, 100, 20])
    sampler.reprioritise(Windows(np.array([0, 3, 6]), np.array([2, 2, 2]), np.ones(3)), errors)
    return store, sampler


def test_frequencies_and_weights_follow_the_mix_of_largest_and_mean_error():
    _, sampler = prioritised()
    chances = np.sqrt([1, 0.9 * 10 + 0.1 * 5, 0.9 * 100 + 0.1 * 60])
    windows = sampler.sample(50_000)
    assert np.bincount(windows.rows)[::3] / 50_000 == pytest.approx(
        chances / chances.sum(), abs=0.008
    )
    assert windows.weights == pytest.approx(chances[windows.rows // 3] ** -0.6, rel=1e-4)


def test_overwritten_steps_lose_their_priority():
    store, sampler = prioritised(capacity=9)
    for episode in range(3, 6):
        replays.write(store, episode, 2)
    shares = np.bincount(sampler.sample(30_000).rows)[::3] / 30_000
    assert shares == pytest.approx([1 / 3] * 3, abs=0.01)


@pytest.mark.parametrize(("length", "windows"), [(3, 10), (8, 4), (20, 4)])
def test_more_windows_join_only_where_whole_episodes_span_too_few_steps(length, windows):
    store = replays.store()
    for episode in range(10):
        replays.write(store, episode, length)
    drawn = Sampler(store, 8, seed=0).sample(4)
    assert [len(x) for x in drawn] == [windows] * 3
