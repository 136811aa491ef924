"""The learning rate, the discount and the noise move in a line, and then stay."""

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rtd3.acting.exploration import Noise
from rtd3.learner.schedules import curiosity_at
from tests.support.runs import collect, quick, settings_for, trainer_for

STEPS_AND_SHARES = [(1, 0), (26, 0.25), (101, 1), (150, 1)]


def after(steps, *overrides):
    """The latest step has earned one update."""
    pace = f"train.warmup_steps={steps - 1}", "train.updates_per_step=1"
    trainer = trainer_for("recipe=plain", "algo.anneal_steps=100", *pace, *overrides)
    collect(trainer, steps)
    return trainer


@pytest.mark.parametrize(("steps", "share"), STEPS_AND_SHARES)
@pytest.mark.parametrize("env", ["pendulum_p", "CartPole-v1"])
def test_the_size_of_every_networks_step_follows_the_learning_rate(env, steps, share):
    def first_step(*overrides):
        trainer = after(steps, f"env={env}", "algo.policy_delay=1", "algo.lr=0.01", *overrides)
        learning = [x for x in trainer.learner.modules.parameters() if x.requires_grad]
        before = torch.nn.utils.parameters_to_vector(learning)
        trainer.learn()
        return torch.nn.utils.parameters_to_vector(learning) - before

    moved = first_step("algo.final_lr=0.002")
    rate = 0.01 - 0.008 * share
    constant = first_step("algo.anneal_steps=null", f"algo.lr={rate}")
    assert moved.abs().max() > rate / 2
    torch.testing.assert_close(moved, constant)


@pytest.mark.parametrize(("steps", "share"), STEPS_AND_SHARES)
def test_a_batch_is_discounted_by_the_current_gamma(steps, share):
    trainer = after(steps, "algo.gamma=0.5", "algo.final_gamma=0.9", "algo.n_step=1")
    trainer.learn()
    batch, _ = trainer.replay.sample()
    np.testing.assert_allclose(batch.discount, 0.5 + 0.4 * share, rtol=1e-6)


@pytest.mark.parametrize(("steps", "share"), STEPS_AND_SHARES)
def test_the_noise_has_the_current_deviation(steps, share):
    algo = settings_for("algo.anneal_steps=100", "algo.noise=0.25", "algo.final_noise=0.05").algo
    noise = Noise(algo, 3000, [0])
    noise.reset(0)
    actions = noise.explore(np.zeros((1, 3000)), first=0, random=0, steps=steps - 1)
    assert np.std(actions) == pytest.approx(0.25 - 0.2 * share, rel=0.05)


def test_tensorboard_shows_the_values_that_move():
    run = quick(
        "recipe=plain",
        "algo.anneal_steps=100",
        "algo.gamma=0.98",
        "algo.final_gamma=0.9",
        "train.log_every=50",
    )
    events = EventAccumulator(str(run)).Reload()
    gammas = [point.value for point in events.Scalars("annealed/gamma")]
    assert gammas == pytest.approx([0.94, 0.9, 0.9, 0.9])
    assert [x for x in events.Tags()["scalars"] if x.startswith("annealed/")] == ["annealed/gamma"]


@pytest.mark.parametrize(("steps", "bonus"), [(50_000, 0.3), (200_000, 0), (300_000, 0)])
def test_curiosity_fades(steps, bonus):
    curious = "algo.dynamics_weight=1", "algo.curiosity=0.4"
    assert curiosity_at(settings_for(*curious).algo, steps) == pytest.approx(bonus)
