"""Where steps are collected: stored states, the true last observation, units and statistics."""

import cProfile
import pstats

import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy import signal, stats

import rtd3
from rtd3.acting.exploration import EpsilonGreedy, Noise
from rtd3.algos.unroll import read_window
from rtd3.spaces.choices import Choices
from tests.support.runs import (
    CORES,
    ENVS,
    checkpoint,
    collect,
    quick,
    same_weights,
    settings_for,
    trainer_for,
)


def collected(steps, *overrides):
    trainer = trainer_for(*overrides)
    collect(trainer, steps)
    return trainer.replay.store


@pytest.mark.parametrize("shared", ["true", "false"])
def test_each_copy_stores_the_state_from_before_a_step_and_resets_on_its_own(shared):
    trainer = trainer_for(
        f"env={ENVS}:Walk",
        f"model.core={CORES}:Elman",
        "env.num_envs=2",
        f"model.shared_encoder={shared}",
    )
    trainer.envs[0].length, trainer.envs[1].length = 2, 5
    collect(trainer, 12)
    store = trainer.replay.store
    for column in [8] if shared == "true" else [8, 17]:
        counts = [lane[:, column].tolist() for lane in store.held(store.states)]
        # An episode's last observation is never read, so it has no state.
        assert counts == [[7, 8, 0, 7, 8, 0, 7, 8, 0], [7, 8, 9, 10, 11, 0, 7, 0]]


def test_averages_start_at_each_episodes_first_observation_and_are_stored_with_every_step():
    overrides = f"env={ENVS}:Walk", "env.kwargs.length=6", "env.num_envs=2"
    store = collected(24, *overrides, "model.obs_averages=[2,10]")
    columns = (
        torch.cat(store.held(store.data[x])).numpy().reshape(4, 7, -1)
        for x in ("vector", "averages")
    )
    for obs, averages in zip(*columns, strict=True):
        for stored, span in ((averages[:, :2], 2), (averages[:, 2:], 10)):
            change = signal.lfilter([1 / span], [1, 1 / span - 1], obs - obs[0], axis=0)
            np.testing.assert_allclose(stored, obs[0] + change, atol=1e-5)


def test_a_batch_gives_the_inputs_that_the_policy_acted_on():
    overrides = "model.obs_averages=[2,10]", "model.prev_reward=true", "env.kwargs.length=6"
    trainer = trainer_for(f"env={ENVS}:Walk", *overrides)
    actors, acted_on = trainer.source._actors, []
    step = actors._step
    actors._step = lambda *given: acted_on.append(step(*given)) or acted_on[-1]
    collect(trainer, 6, scaling=False)
    batch = trainer.replay.sample()[0]
    read = read_window(trainer.learner.net, batch)[batch.burn_in : batch.burn_in + 6, 0]
    np.testing.assert_allclose(read, [read[0] for *_, read in acted_on], atol=1e-5)


def test_all_copies_act_in_one_step_of_the_policy():
    trainer, sizes = trainer_for(f"model.core={CORES}:Elman", "env.num_envs=5"), []
    trainer.learner.net.encoder.core.register_forward_pre_hook(lambda _, x: sizes.append(len(x[1])))
    assert collect(trainer, 13).copy.tolist() == [0, 1, 2, 3, 4] * 2 + [0, 1, 2]
    assert sizes == [5, 5, 5]


@pytest.mark.long
@pytest.mark.parametrize("env", [f"{ENVS}:SeedLengths", "point_goal", "CartPole-v1"])
def test_where_chunks_end_changes_no_weight(env):
    common = f"env={env}", "env.num_envs=7", "train.updates_per_step=0.05"
    assert same_weights(quick(*common), quick(*common, "train.log_every=1", "checkpoint.every=13"))


def test_a_fault_in_one_copy_is_placed_at_its_own_step():
    trainer = trainer_for(f"env={ENVS}:Walk", "env.num_envs=4")
    trainer.envs[2].fault, trainer.envs[2].at = "nan_obs", 8
    with pytest.raises(rtd3.Rtd3Error, match=r"At step 31 \(step 8 of its episode\).*obs\[1\]"):
        collect(trainer, 40)


def test_the_true_last_observation_is_stored_and_truncation_is_not_termination():
    store = collected(5, f"env={ENVS}:Walk", "env.kwargs.length=3")
    assert store.data["vector"][:7, 1].tolist() == [0, 1, 2, 3, 0, 1, 2]
    assert not store.terminated.any()


def test_actions_and_noise_are_in_unit_range_inside_and_bounds_apply_at_the_edge():
    trainer = trainer_for("env=pendulum", "train.warmup_steps=0", "algo.noise=0.1")
    with torch.no_grad():
        trainer.learner.net.head.layers[-1].weight.zero_()
        trainer.learner.net.head.layers[-1].bias.fill_(np.arctanh(0.25))
    applied = []
    for _ in range(199):
        collect(trainer, 1)
        applied.append(trainer.envs[0].unwrapped.last_u)
    inner = trainer.replay.store.data["action"][1:200, 0].numpy()
    assert (inner.mean(), inner.std()) == pytest.approx((0.25, 0.1), abs=0.025)
    np.testing.assert_allclose(applied, 2 * inner, atol=1e-6)  # The pendulum's bounds are +-2.


def test_observation_statistics_are_in_the_checkpoint():
    saved = checkpoint(quick(f"env={ENVS}:Walk", "env.kwargs.length=9", "train.steps=144"))
    saved = saved["policy"]
    # The second channel counts from 0 to 9, with the last observation.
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


def test_noise_has_its_deviation_and_is_new_at_each_step():
    algo = settings_for("algo.noise=0.1", "algo.calm_episodes=0").algo
    noise, pairs, across, previous = Noise(algo, 1, [0]), [], [], 0
    for _ in range(4000):
        noise.reset(0)
        pairs.append([noise.explore(np.zeros((1, 1)), 0, 0, 0)[0, 0] for _ in range(2)])
        across.append([previous, pairs[-1][0]])
        previous = pairs[-1][1]
    assert np.std(pairs, axis=0) == pytest.approx([0.1, 0.1], rel=0.05)
    assert np.corrcoef(np.transpose(pairs))[0, 1] == pytest.approx(0, abs=0.05)
    assert np.corrcoef(np.transpose(across))[0, 1] == pytest.approx(0, abs=0.05)


def test_every_second_episode_has_a_tenth_of_the_noise():
    noise, deviations = Noise(settings_for().algo, 4000, [0]), []
    for _ in range(4):
        noise.reset(0)
        deviations.append(noise.explore(np.zeros((1, 4000)), 0, 0, 0).std())
    assert deviations == pytest.approx([0.3, 0.03] * 2, rel=0.05)


def test_warm_up_actions_are_uniform():
    noise = Noise(settings_for().algo, 2000, [0, 1])
    noise.reset(0), noise.reset(1)
    random, learnt = noise.explore(np.zeros((2, 2000)), first=0, random=1, steps=0)
    assert stats.kstest(random, "uniform", (-1, 2)).pvalue > 0.01
    assert learnt.std() == pytest.approx(0.3, rel=0.05)


def test_the_ladder_of_epsilons_spans_the_copies():
    algo = settings_for("algo.epsilon=0.5", "algo.epsilon_ladder=7").algo
    assert EpsilonGreedy(algo, Choices((2,)), range(8)).rungs == [[0.5**n] for n in range(1, 9)]
    assert EpsilonGreedy(algo, Choices((2,)), range(2)).rungs[1] == [0.5**2, 0.5**4, 0.5**6, 0.5**8]
    greedy = EpsilonGreedy(algo, Choices((2,)), [0])
    greedy.rungs = [[0.4, 0.0]]
    for expected in (0.2, 0.0, 0.2):  # Half of the random picks are the greedy action anyway.
        greedy.reset(0)
        picks = [greedy.explore(np.array([[1.0, 0.0]]), 0, 0, 0)[0, 1] for _ in range(3000)]
        assert np.mean(picks) == pytest.approx(expected, abs=0.025)


def test_a_stochastic_actor_explores_with_its_own_deviations():
    noise = Noise(settings_for().algo, 2000, [0])
    noise.reset(0)
    (actions,) = noise.explore(np.repeat([[np.tanh(0.5), 0.7]], 2000, axis=1), 0, 0, 0)
    assert stats.kstest(np.arctanh(actions), "norm", (0.5, 0.7)).pvalue > 0.01


def test_each_choice_strays_on_its_own_and_evenly_among_its_legal_options():
    greedy, mask = (
        EpsilonGreedy(settings_for().algo, Choices((3, 2)), [0]),
        np.array([[1, 0, 1, 1, 1]], bool),
    )
    greedy.rungs = [[0.5]]
    picks = np.vstack(
        [greedy.explore(np.array([[1.0, 0, 0, 1, 0]]), 0, 0, 0, mask) for _ in range(4000)]
    )
    np.testing.assert_allclose(picks.mean(axis=0), [0.75, 0, 0.25, 0.75, 0.25], atol=0.025)
    assert (picks[:, 2] * picks[:, 4]).mean() == pytest.approx(0.25**2, abs=0.015)


def test_a_step_takes_no_more_work_among_many_copies():
    def calls_per_step(copies):
        overrides = f"env={ENVS}:Walk", f"env.num_envs={copies}", "replay.capacity=30000"
        trainer = trainer_for(*overrides)
        with cProfile.Profile() as profile:
            while trainer.steps < 1200:
                collect(trainer, 20, scaling=False)
                trainer.replay.draw()
        return pstats.Stats(profile).total_calls / 1200

    assert calls_per_step(300) < 1.1 * calls_per_step(10)
