"""Rules 1, 2, 8, 11 and 12, where steps are collected."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy import signal, stats

import rtd3
from rtd3.training.exploration import EpsilonGreedy, Noise, epsilon_rungs
from tests.support.runs import CORES, ENVS, agent_for, checkpoint, quick, same_weights


def collect(steps, *overrides):
    agent = agent_for(*overrides)
    for _ in range(steps):
        agent.collect()
    return agent, agent.replay.store


@pytest.mark.parametrize("shared", ["true", "false"])
def test_each_copy_stores_the_state_from_before_a_step_and_resets_on_its_own(shared):
    agent = agent_for(
        f"env={ENVS}:Walk",
        f"model.core={CORES}:Elman",
        "env.num_envs=2",
        f"model.shared_encoder={shared}",
    )
    agent.envs[0].length, agent.envs[1].length = 2, 5
    for _ in range(12):
        agent.collect()
    store = agent.replay.store
    for column in [8] if shared == "true" else [8, 17]:
        counts = [lane[:, column].tolist() for lane in store.held(store.states)]
        # An episode's last observation is never read, so it has no state.
        assert counts == [[7, 8, 0, 7, 8, 0, 7, 8, 0], [7, 8, 9, 10, 11, 0, 7, 0]]


def test_averages_start_at_each_episodes_first_observation_and_are_stored_with_every_step():
    overrides = f"env={ENVS}:Walk", "env.kwargs.length=6", "env.num_envs=2"
    _, store = collect(24, *overrides, "model.obs_averages=[2,10]")
    for episode in torch.cat(store.held(store.inputs)).numpy().reshape(4, 7, -1):
        obs = episode[:, :2]
        for stored, span in ((episode[:, 2:4], 2), (episode[:, 4:6], 10)):
            change = signal.lfilter([1 / span], [1, 1 / span - 1], obs - obs[0], axis=0)
            np.testing.assert_allclose(stored, obs[0] + change, atol=1e-5)


def test_a_batch_gives_the_inputs_that_the_agent_acted_on():
    overrides = "model.obs_averages=[2,10]", "model.prev_reward=true", "env.kwargs.length=6"
    agent, acted_on = agent_for(f"env={ENVS}:Walk", *overrides), []
    for _ in range(6):
        acted_on.append(agent.collect()[0].memory.unscaled)
    batch, inputs = agent.replay.sample()[0], agent.net.inputs
    read = inputs(batch.obs, batch.prev_obs, batch.prev_action, batch.prev_reward)
    expected = inputs.scaler(torch.tensor(np.array(acted_on)))
    torch.testing.assert_close(read[batch.burn_in : batch.burn_in + 6, 0], expected)


def test_the_true_last_observation_is_stored_and_truncation_is_not_termination():
    _, store = collect(5, f"env={ENVS}:Walk", "env.kwargs.length=3")
    assert store.inputs[:7, 1].tolist() == [0, 1, 2, 3, 0, 1, 2]
    assert not store.terminated.any()


def test_actions_and_noise_are_in_unit_range_inside_and_bounds_apply_at_the_edge():
    agent = agent_for("env=pendulum", "train.warmup_steps=0", "algo.noise=0.1")
    with torch.no_grad():
        agent.net.head.layers[-1].weight.zero_()
        agent.net.head.layers[-1].bias.fill_(np.arctanh(0.25))
    applied = []
    for _ in range(199):
        agent.collect()
        applied.append(agent.envs[0].unwrapped.last_u)
    inner = agent.replay.store.inputs[1:200, 3].numpy()
    assert (inner.mean(), inner.std()) == pytest.approx((0.25, 0.1), abs=0.025)
    np.testing.assert_allclose(applied, 2 * inner, atol=1e-6)  # The pendulum's bounds are +-2.


def test_observation_statistics_are_in_the_checkpoint():
    saved = checkpoint(quick(f"env={ENVS}:Walk", "env.kwargs.length=10"))["policy"]
    # The second channel counts from 0 to 9.
    assert saved["inputs.scaler.mean"][1].item() == pytest.approx(4.5)
    assert saved["inputs.scaler.scale"][1].item() == pytest.approx(1 / np.sqrt(99 / 12))


def test_statistics_are_frozen_outside_training(trained):
    policy, obs = rtd3.load(trained), gym.make("Pendulum-v1").reset(seed=0)[0]
    first = policy.act(obs)
    for _ in range(100):
        policy.act(obs * 1000)
    policy.reset()
    assert policy.act(obs) == first
    assert same_weights(trained, quick())  # One was evaluated as it trained, and the other not.


def test_noise_has_its_deviation_and_correlation_and_starts_afresh_each_episode():
    noise, pairs, across, previous = Noise(1, 0.1, 0.9, seed=0), [], [], 0
    for _ in range(4000):
        noise.reset()
        pairs.append([noise.explore(np.zeros(1), False)[0] for _ in range(2)])
        across.append([previous, pairs[-1][0]])
        previous = pairs[-1][1]
    assert np.std(pairs, axis=0) == pytest.approx([0.1, 0.1], rel=0.05)
    assert np.corrcoef(np.transpose(pairs))[0, 1] == pytest.approx(0.9, abs=0.02)
    assert np.corrcoef(np.transpose(across))[0, 1] == pytest.approx(0, abs=0.05)


def test_warm_up_actions_are_uniform():
    noise = Noise(2000, 0.1, 0.0, seed=0)
    noise.reset()
    assert stats.kstest(noise.explore(np.ones(2000), True), "uniform", (-1, 2)).pvalue > 0.01


def test_the_ladder_of_epsilons_spans_the_copies():
    assert [epsilon_rungs(0.5, 7, i, 8) for i in range(8)] == [[0.5**n] for n in range(1, 9)]
    assert epsilon_rungs(0.5, 7, 1, 2) == [0.5**2, 0.5**4, 0.5**6, 0.5**8]
    greedy = EpsilonGreedy([0.4, 0.0], seed=0)
    for expected in (0.2, 0.0, 0.2):  # Half of the random picks are the greedy action anyway.
        greedy.reset()
        picks = [greedy.explore(np.array([1.0, 0.0]), False)[1] for _ in range(3000)]
        assert np.mean(picks) == pytest.approx(expected, abs=0.025)
