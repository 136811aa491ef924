"""Updates write their states back to the replay, and to no other row."""

import copy

import numpy as np
import pytest
import torch

from rtd3.learner import state_refresh
from rtd3.learner.state_refresh import refresh_states
from rtd3.replay import mixture
from rtd3.replay.samplers import Windows
from rtd3.replay.windows import gather
from tests.support.runs import PROBES, collect, trainer_for

# Episodes of 10 steps take 11 rows each.
CUE = (f"env={PROBES}:Cue", "+env.kwargs.delay=9", "algo.policy_delay=1", "algo.n_step=2")


def stale_agent(*overrides):
    """It has collected three episodes, and every stored state is wrong."""
    trainer = trainer_for(*CUE, *overrides)
    collect(trainer, 30, scaling=False)
    right = trainer.replay.store.states[:33].clone()
    trainer.replay.store.states[:33] = 7
    return trainer, right


def learn(trainer, rows, lengths):
    windows = Windows(np.array(rows), np.array(lengths), np.ones(len(rows)))
    batch = gather(trainer.replay.store, windows, 3, 2, 0.9)
    errors, end_states, _ = copy.deepcopy(trainer.learner).update(batch)  # The weights stay.
    mixture.learned(batch, [(trainer.replay, windows)], errors, end_states)


@pytest.mark.parametrize(
    "overrides", [[], ["model.shared_encoder=false"], ["+env.kwargs.discrete=true"]]
)
def test_refreshed_states_are_those_that_acting_had(overrides):
    trainer, right = stale_agent("replay.refresh_state=true", *overrides)
    # From an episode's start, twice; soon after one; and two that reach their episode's end.
    learn(trainer, [0, 0, 13, 28, 30], [4, 4, 4, 4, 2])
    states = trainer.replay.store.states[:33]
    assert (states != 7).any(dim=1).nonzero().flatten().tolist() == [4, 17]
    torch.testing.assert_close(states[[4, 17]], right[[4, 17]])
    # The next window's burn-in begins at a refreshed state, and so carries it on.
    learn(trainer, [7], [2])
    torch.testing.assert_close(states[9], right[9])


def test_the_actors_own_state_stays_in_an_update_that_leaves_the_actor_out():
    trainer, right = stale_agent(
        "replay.refresh_state=true", "model.shared_encoder=false", "algo.policy_delay=2"
    )
    learn(trainer, [0], [4])
    actors, critics = trainer.replay.store.states[4].chunk(2)
    assert (actors == 7).all()
    torch.testing.assert_close(critics, right[4].chunk(2)[1])


def test_states_stay_as_stored_without_it():
    trainer, _ = stale_agent("replay.refresh_state=false")
    learn(trainer, [0], [4])
    assert (trainer.replay.store.states[:33] == 7).all()


@pytest.mark.parametrize("at_once", [2, 100])
@pytest.mark.parametrize(
    "overrides",
    [
        [],
        ["model.shared_encoder=false", "model.initial_state=learned"],
        ["env.num_envs=3", "model.prev_reward=true", "model.core=lstm+lru"],
    ],
)
def test_rereading_gives_back_every_state_that_acting_had(overrides, at_once):
    trainer = trainer_for(*CUE, *overrides)
    collect(trainer, 45, scaling=False)  # The last episodes are still running.
    store = trainer.replay.store
    right, rows = store.states.clone(), np.concatenate(store.held(np.arange(store.capacity)))
    episodes = store.episodes(rows)
    store.states[rows[(episodes.step > 0) & (episodes.ahead > 0)]] = 7
    refresh_states(trainer.replay, trainer.learner, at_once)
    torch.testing.assert_close(store.states, right)


def test_each_rereading_gets_one_stretch_further_into_a_half_overwritten_episode(monkeypatch):
    monkeypatch.setattr(state_refresh, "STRETCH", 8)
    trainer = trainer_for("replay.capacity=30")
    collect(trainer, 40, scaling=False)
    states, held = trainer.replay.store.states, np.arange(11, 40)  # by step, without the latest
    right = states.clone()
    states[held[2:] % 30] = 7
    for reached in (16, 24, 32, 39):
        refresh_states(trainer.replay, trainer.learner, at_once=100)
        mended = torch.isclose(states, right, atol=1e-5).all(dim=1)[held % 30]
        assert mended.tolist() == (held <= reached).tolist()


def test_training_rereads_when_it_is_due():
    pace = "train.warmup_steps=29", "train.updates_per_step=1"
    trainer, _ = stale_agent("replay.reread_every=3", *pace)
    stale = []
    for _ in range(3):
        trainer.learn()
        stale.append(bool((trainer.replay.store.states[1:10] == 7).any()))
    assert stale == [True, True, False]
