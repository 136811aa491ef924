"""Updates write their states back to the replay, and to no other row."""

import copy

import numpy as np
import pytest
import torch

from rtd3.replay.samplers import Windows
from rtd3.replay.windows import gather
from tests.support.runs import PROBES, agent_for

# Episodes of 10 steps take 11 rows each.
CUE = (f"env={PROBES}:Cue", "+env.kwargs.delay=9", "algo.policy_delay=1", "algo.n_step=2")


def stale_agent(*overrides):
    """It has collected three episodes, and every stored state is wrong."""
    agent = agent_for(*CUE, *overrides)
    for _ in range(30):
        agent.collectors[0].step(agent.envs[0], warming_up=True)  # This refits no scaler.
    right = agent.replay.store.states[:33].clone()
    agent.replay.store.states[:33] = 7
    return agent, right


def learn(agent, rows, lengths):
    windows = Windows(np.array(rows), np.array(lengths), np.ones(len(rows)))
    batch = gather(agent.replay.store, windows, 3, 2, 0.9)
    errors, end_states, _ = copy.deepcopy(agent.algorithm).update(batch)  # The weights stay.
    agent.replay.learned(batch, windows, errors, end_states)


@pytest.mark.parametrize(
    "overrides", [[], ["model.shared_encoder=false"], ["+env.kwargs.discrete=true"]]
)
def test_refreshed_states_are_those_that_acting_had(overrides):
    agent, right = stale_agent("replay.refresh_state=true", *overrides)
    # From an episode's start, twice; soon after one; and two that reach their episode's end.
    learn(agent, [0, 0, 13, 28, 30], [4, 4, 4, 4, 2])
    states = agent.replay.store.states[:33]
    assert (states != 7).any(dim=1).nonzero().flatten().tolist() == [4, 17]
    torch.testing.assert_close(states[[4, 17]], right[[4, 17]])
    # The next window's burn-in begins at a refreshed state, and so carries it on.
    learn(agent, [7], [2])
    torch.testing.assert_close(states[9], right[9])


def test_the_actors_own_state_stays_in_an_update_that_leaves_the_actor_out():
    agent, right = stale_agent(
        "replay.refresh_state=true", "model.shared_encoder=false", "algo.policy_delay=2"
    )
    learn(agent, [0], [4])
    actors, critics = agent.replay.store.states[4].chunk(2)
    assert (actors == 7).all()
    torch.testing.assert_close(critics, right[4].chunk(2)[1])


def test_states_stay_as_stored_by_default():
    agent, _ = stale_agent()
    learn(agent, [0], [4])
    assert (agent.replay.store.states[:33] == 7).all()
