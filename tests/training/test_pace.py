"""A falling replay ratio, and the average of the weights."""

import dataclasses

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.utils import parameters_to_vector

import rtd3
from rtd3.settings.pace import step_of, updates_due
from tests.support.runs import checkpoint, collect, quick, settings_for, summary, trainer_for

TRAIN = settings_for("train.warmup_steps=100", "train.slow_after=1000").train


@pytest.mark.parametrize(("steps", "ratio"), [(500, 0.5), (4000, 0.25), (100_000, 0.05)])
def test_the_ratio_halves_for_four_times_the_steps(steps, ratio):
    updates = updates_due(TRAIN, 100 + steps + 200) - updates_due(TRAIN, 100 + steps - 200)
    assert updates / 400 == pytest.approx(ratio, abs=0.003)


@given(
    st.integers(1, 10**4), st.sampled_from([0.03, 0.5, 2.5]), st.sampled_from([None, 3000, 30_000])
)
def test_an_update_is_due_at_the_step_that_earns_it(update, ratio, knee):
    train = dataclasses.replace(TRAIN, updates_per_step=ratio, slow_after=knee)
    step = step_of(train, update)
    assert updates_due(train, step - 1) < update
    assert updates_due(train, step + step // 10**6) >= update


def test_a_run_makes_that_many_updates():
    # 25 steps at the full ratio, and 75 that count as 2 * sqrt(25 * 100) - 2 * 25.
    assert summary(quick("train.slow_after=25", "train.updates_per_step=0.4"))["updates"] == 30


def test_with_all_updates_averaged_the_policy_is_their_plain_mean():
    trainer, seen = trainer_for("algo.averaging=1", "train.updates_per_step=1"), []
    collect(trainer, 100)
    for _ in range(12):
        collect(trainer, 1)
        trainer.learn()
        seen.append(parameters_to_vector(trainer.learner.net.parameters()).detach())
    policy = trainer.learner.policy()
    torch.testing.assert_close(parameters_to_vector(policy.parameters()), torch.stack(seen).mean(0))
    for own, latest in zip(policy.buffers(), trainer.learner.net.buffers(), strict=True):
        assert torch.equal(own, latest)


def test_the_average_is_what_is_saved_and_it_changes_no_learning():
    plain, averaged = (checkpoint(quick(f"algo.averaging={x}")) for x in (0, 0.5))
    a, b = (x["training"]["algorithm"]["modules"] for x in (plain, averaged))
    assert all(torch.equal(a[name], b[name]) for name in a)
    assert not all(torch.equal(x, averaged["policy"][name]) for name, x in plain["policy"].items())


def test_an_average_survives_a_resume():
    whole, half = (quick("algo.averaging=0.5", f"train.steps={n}") for n in (200, 150))
    resumed = checkpoint(rtd3.train(f"resume={half}", "train.steps=200"))["policy"]
    assert all(torch.equal(x, resumed[name]) for name, x in checkpoint(whole)["policy"].items())
