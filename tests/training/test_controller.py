"""A controller in the warm-up, and the action that was really applied."""

import numpy as np
import pytest
import torch
from gymnasium import spaces

import rtd3
from rtd3.settings.pace import step_of, updates_due
from rtd3.spaces.actions import actions_of
from rtd3.spaces.given_actions import read_actions
from tests.support.envs import Walk
from tests.support.guides import Halving, Summing
from tests.support.runs import (
    ENVS,
    checkpoint,
    collect,
    quick,
    rows,
    same_weights,
    settings_for,
    summary,
    trainer_for,
)

GUIDES = "tests.support.guides"
GUIDED = f"env={ENVS}:Walk", f"data.controller={GUIDES}:Summing", "train.warmup_updates=10"
FILTERED = f"env={GUIDES}:Halving", "env.applied_action=done"


def departures(run, lane=0):
    """For each stored step, how far its action lay from the controller's. `Walk` has 9 steps."""
    store, controller, found = checkpoint(run)["training"]["replay"]["store"], Summing(), []
    obs, actions, steps = (store[name][lane].numpy() for name in ("vector", "action", "step"))
    for row in range(len(steps) - 1):
        if steps[row] == 0:
            controller.reset()
        if steps[row + 1]:
            found.append(actions[row + 1, 0] - np.clip(controller.act(obs[row]), -1, 1))
    return np.abs(found)


def test_its_noise_has_the_given_deviation():
    apart = departures(quick(*GUIDED, "data.noise=0.02"))[:100]
    assert np.sqrt(np.mean(apart**2)) == pytest.approx(0.02, rel=0.3)


@pytest.mark.long
def test_its_return_is_the_mark_and_a_resume_is_exact(capsys):
    task = *GUIDED, "env.num_envs=2", "eval.every=40"
    parts = quick(*task, "train.steps=53")
    rtd3.train(f"resume={parts}", "train.steps=200")
    assert same_weights(parts, whole := quick(*task))
    env, controller, total = Walk(), Summing(), 0
    for seed in 10_000, 10_001:
        (obs, _), _ = env.reset(seed=seed), controller.reset()
        for _ in range(9):
            obs, reward, *_ = env.step(np.clip([controller.act(obs)], -1, 1))
            total += reward
    assert summary(whole)["controller_return"] == pytest.approx(total / 2, rel=1e-5)
    assert (
        f"and the controller's {summary(whole)['controller_return']:.5g}" in capsys.readouterr().out
    )
    assert rows(whole / "eval.csv")[0]["step"] == "100"  # Not while it learns from the controller.


def test_no_random_action_reaches_the_plant_before_training():
    sent = []

    class Plant(Walk):
        def step(self, action):
            sent.append(action[0])
            return super().step(action)

    still = f"data.controller={GUIDES}:stubborn", "data.noise=0", "env.single_instance=true"
    quick(*still, "train.warmup_steps=200", "train.warmup_updates=4", env=Plant)
    assert sent == [0] * 200


def test_a_discrete_one_keeps_to_the_masks_with_its_noise():
    env = "env=tests.support.masked:legal", "env.kwargs.where=obs", "train.warmup_updates=4"
    assert (
        summary(quick(*env, f"data.controller={GUIDES}:first_legal", "data.noise=0.5"))["updates"]
        == 29
    )
    with pytest.raises(rtd3.Rtd3Error, match="chose 0, which the action mask forbids"):
        quick(*env, f"data.controller={GUIDES}:stubborn")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        (f"{GUIDES}:broken", r"step 3 of its episode.*its action is \[nan\]"),
        (f"{GUIDES}:Halving", r"needs the methods reset\(\) and act"),
        ("pid", "Write module:function"),
    ],
)
def test_a_faulty_one_is_explained(name, words):
    with pytest.raises(rtd3.Rtd3Error, match=words):
        quick(f"env={ENVS}:Walk", f"data.controller={name}")


def test_the_warm_ups_updates_are_all_made_within_it():
    train = settings_for("train.warmup_steps=41", "train.warmup_updates=70").train
    due = [updates_due(train, steps) for steps in range(60)]
    assert (due[10], due[41], due[45]) == (0, 70, 72)
    assert all(due[step_of(train, n) - 1] < n <= due[step_of(train, n)] for n in range(1, 75))


def test_the_history_has_the_applied_action_and_the_critics_judge_the_chosen_one():
    trainer = trainer_for(*FILTERED)
    actors, given = trainer.source._actors, []
    step = actors._step
    actors._step = lambda *inputs: given.append(inputs[1][0, 0]) or step(*inputs)
    chunk = collect(trainer, 40)
    np.testing.assert_allclose(given * ~chunk.is_first, chunk.columns["vector"][:, 1], atol=1e-6)
    batch, _ = trainer.replay.sample()
    torch.testing.assert_close(batch.prev_action[..., 0], batch.obs["vector"][..., 1])
    after = batch.prev_action[batch.burn_in + 1 :].flatten(0, 1)[batch.places]
    torch.testing.assert_close(batch.action, 2 * after)


def test_a_policy_that_is_told_the_applied_action_gets_the_evaluations_return(cli):
    parts = quick(*FILTERED, "train.steps=133")
    rtd3.train(f"resume={parts}", "train.steps=200")
    run = quick(*FILTERED, "eval.every=200", "eval.episodes=1")
    assert same_weights(parts, run)

    def total(tell):
        env, policy, fleet, paid = Halving(), rtd3.load(run), rtd3.load(run).batch(1), 0
        (obs, _), done = env.reset(seed=10_000), None
        for _ in range(9):
            action = policy.act(obs, applied=done)
            assert fleet.act([obs], applied=None if done is None else done[None])[0] == action
            obs, reward, *_, info = env.step(action)
            paid, done = paid + reward, info["done"] if tell else None
        return paid

    assert total(True) == pytest.approx(summary(run)["final_return"], abs=1e-9)
    assert total(False) != pytest.approx(total(True), abs=1e-9)
    code, output = cli("check", FILTERED[0], "env.applied_action=did")
    assert (code, "info has only ['done']" in output) == (1, True)


def test_a_tuples_rows_are_read_alike_from_a_vector_environment_and_from_minari():
    dial, rows = spaces.Box(-1, 1, (1,)), np.empty(2, object)
    rows[0], rows[1] = ([0.1], [0.2]), ([0.3], [0.4])
    pair, parts = spaces.Tuple([dial, dial]), (np.array([[0.1], [0.3]]), np.array([[0.2], [0.4]]))
    for given in rows, list(rows), parts, {"_index_0": parts[0], "_index_1": parts[1]}:
        found = [read_actions(actions_of(pair), given, 2)]
        if not isinstance(given, list):
            found.append(read_actions(actions_of(spaces.Dict(x=pair)), {"x": given}, 2))
        np.testing.assert_allclose(found, [[[0.1, 0.2], [0.3, 0.4]]] * len(found), rtol=1e-6)


def test_another_controller_sets_its_own_mark():
    run = quick(*GUIDED, "eval.every=100")
    before, other = summary(run)["controller_return"], f"data.controller={GUIDES}:stubborn"
    rtd3.train(f"resume={run}", "train.steps=210", other)
    expected = summary(quick(*GUIDED, "eval.every=100", other))["controller_return"]
    assert summary(run)["controller_return"] == expected != before
