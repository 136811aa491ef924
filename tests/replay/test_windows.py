"""What a batch holds: a window's parts, truncation against termination, the running episode."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rtd3.replay.samplers import Sampler, Windows
from rtd3.replay.store import EpisodeStore
from rtd3.replay.windows import gather
from rtd3.spaces.columns import Column, Role
from tests.support import replays


def window(store, row, length, burn_in=2, n_step=2):
    return gather(
        store, Windows(np.array([row]), np.array([length]), np.ones(1)), burn_in, n_step, 0.5
    )


def test_a_window_is_burn_in_then_trained_steps_then_a_tail():
    store = replays.store()
    replays.write(store, 0, 20)
    batch = window(store, row=5, length=3)
    assert batch.obs["vector"].flatten().tolist() == [3, 4, 5, 6, 7, 8, 9]
    assert batch.prev_action.flatten().tolist() == [2.25, 3.25, 4.25, 5.25, 6.25, 7.25, 8.25]
    assert batch.action.flatten().tolist() == [5.25, 6.25, 7.25]
    assert batch.state.item() == 3.5
    assert batch.returns.flatten().tolist() == [6 + 7 / 2, 7 + 8 / 2, 8 + 9 / 2]
    assert batch.bootstrap.flatten().tolist() == [2, 3, 4]
    assert not batch.from_start.item()


def test_a_window_at_an_episodes_start_trains_step_zero_and_sees_no_other_episode():
    store = replays.store()
    replays.write(store, 0, 4)
    replays.write(store, 1, 20)
    batch = window(store, row=5, length=2)
    assert batch.obs["vector"].flatten().tolist() == [1000, 1000, 1000, 1001, 1002, 1003]
    assert (batch.begin.item(), batch.from_start.item()) == (2, True)
    assert (
        batch.prev_obs["vector"][2].item(),
        batch.prev_action[2].item(),
        batch.prev_reward[2].item(),
    ) == (
        1000,
        0,
        0,
    )


@pytest.mark.parametrize(
    ("end", "discounts"),
    [("terminated", [0.25, 0, 0]), ("truncated", [0.25, 0.25, 0.5]), (None, [0.25, 0.25, 0.5])],
)
def test_only_termination_stops_bootstrapping(end, discounts):
    store = replays.store()
    replays.write(store, 0, 3, end)
    replays.write(store, 1, 3)
    batch = window(store, row=0, length=3, burn_in=0)
    assert batch.discount.flatten().tolist() == discounts
    assert batch.returns.flatten().tolist() == [1 + 2 / 2, 2 + 3 / 2, 3]
    assert batch.obs["vector"][batch.bootstrap.flatten()].flatten().tolist() == [2, 3, 3]


@settings(max_examples=60)
@given(
    episodes=st.lists(
        st.tuples(st.integers(1, 40), st.sampled_from(["terminated", "truncated", None])),
        min_size=1,
        max_size=8,
    ),
    lane_size=st.integers(16, 70),
    lanes=st.integers(1, 3),
    shape=st.tuples(st.integers(0, 5), st.integers(1, 6), st.integers(1, 4)),
)
def test_every_sampled_step_matches_what_was_written_however_the_ring_has_wrapped(
    episodes, lane_size, lanes, shape
):
    burn_in, length, n_step = shape
    store = replays.store(lane_size * lanes, lanes)
    sampler = Sampler(store, length, seed=0)
    for number, (steps, end) in enumerate(episodes):
        replays.write(store, number, steps, end, lane=number % lanes)
        batch = gather(store, windows := sampler.sample(8), burn_in, n_step, 0.5)
        assert batch.weight.sum().item() == pytest.approx(1)
        for b in range(8):
            first = int(batch.obs["vector"][burn_in, b])
            total, ending = episodes[first // 1000]
            assert windows.lengths[b] >= 1
            assert batch.from_start[b] == (first % 1000 == burn_in - batch.begin[b])
            assert batch.state[b] == first - (burn_in - batch.begin[b]) + 0.5
            for i in range(batch.begin[b], burn_in + windows.lengths[b]):
                code = first + i - burn_in
                t = code % 1000
                assert t < total
                assert batch.obs["vector"][i, b] == code
                assert (batch.prev_obs["vector"][i, b], batch.prev_reward[i, b]) == (
                    code - (t > 0),
                    t,
                )
                if i >= burn_in:
                    at, n = windows.lengths[:b].sum() + i - burn_in, min(n_step, total - t)
                    seen = batch.obs["vector"][burn_in:].flatten()
                    assert seen[batch.places[at]] == code
                    assert batch.action[at] == code + 0.25
                    assert batch.returns[at] == sum((t + 1 + k) / 2**k for k in range(n))
                    assert seen[batch.bootstrap[at]] == code + n
                    assert batch.discount[at] == (
                        0 if t + n == total and ending == "terminated" else 0.5**n
                    )


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.integers(1, 30), st.integers(0, 1), st.booleans()), min_size=1, max_size=6
    )
)
def test_the_store_is_the_same_however_the_steps_come_in_chunks(episodes):
    at_once, singly, steps = replays.store(20, 2), replays.store(20, 2), []
    for number, (length, lane, ends) in enumerate(episodes):
        for t in range(length):
            end = "terminated" if ends and t + 1 == length else None
            steps.append(replays.coded(number, t + 1, end, lane, first=t))
            singly.add(steps[-1])
    at_once.add(replays.joined(steps))
    torch.testing.assert_close(at_once.state_dict(), singly.state_dict())


def test_a_new_column_reaches_the_batch_in_its_own_type():
    columns = replays.store().columns | {"camera": Column("uint8", (2, 2), Role.SEEN)}
    store, frames = EpisodeStore(10, 1, columns), np.arange(16, dtype=np.uint8).reshape(4, 2, 2)
    numbers = np.zeros((4, 1), np.float32)
    store.add(
        replays.chunk(
            {"vector": numbers, "camera": frames}, numbers[1:], numbers[1:], [0] * 3, None
        )
    )
    batch = window(store, row=1, length=2, burn_in=0, n_step=1)
    torch.testing.assert_close(batch.obs["camera"][:, 0], torch.tensor(frames[1:]))
