"""Whole updates on the kernels, against those in plain torch."""

import copy

import cloudpickle
import numpy as np
import pytest
import torch

from rtd3.acting.compiled_step import step_function
from rtd3.learner.optim import Adam
from rtd3.nets.compiled import plain_torch
from rtd3.nets.heads import MLP
from tests.support.runs import CORES, ENVS, collect, trainer_for


@pytest.mark.parametrize(
    "overrides",
    [
        "recipe=default",
        "recipe=large",
        "env=CartPole-v1",
        "algo=sac model.shared_encoder=false model.initial_state=learned",
        "model.core=gru model.layers=2",
        "env=point_goal",
        f"model.core={CORES}:Elman",
    ],
)
def test_a_few_updates_give_the_same_weights(overrides):
    trainer = trainer_for(*overrides.split(), "algo.lr=1e-3", "algo.averaging=0.5")
    collect(trainer, 100)
    ours, plain = trainer.learner, copy.deepcopy(trainer.learner)
    for learner in ours, plain:
        for optimiser in learner.optimisers.values():
            optimiser.epsilon = 1e-3  # Else the sign of a gradient near zero would decide a step.
    for _ in range(6):
        batch, _ = trainer.replay.sample()
        found = ours.update(batch, report=True, steps=100)
        with plain_torch():
            expected = plain.update(batch, report=True, steps=100)
        torch.testing.assert_close(found.errors, expected.errors, rtol=1e-3, atol=1e-4)
        torch.testing.assert_close(found.metrics, expected.metrics, rtol=1e-3, atol=1e-4)
        held = batch.has_end_state
        torch.testing.assert_close(
            found.end_states[held], expected.end_states[held], rtol=1e-3, atol=1e-4
        )
    weights = (x.modules.state_dict() | x.policy().state_dict() for x in (ours, plain))
    torch.testing.assert_close(*weights, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("size", [0, 1e-30, 1e-10, 1, 1e18])
def test_adam_is_torchs_for_gradients_of_any_size(size):
    ours, theirs = (torch.nn.Parameter(torch.zeros(37)) for _ in range(2))
    adam, expected = Adam([ours], 0.1), torch.optim.Adam([theirs], 0.1, (0.9, 0.99))
    for gradient in size * torch.randn(5, 37):
        adam.minimise((ours, gradient))
        theirs.grad = gradient
        expected.step()
    torch.testing.assert_close(ours, theirs)


def test_an_optimiser_follows_a_weight_whose_memory_is_replaced():
    adam = Adam([weight := torch.nn.Parameter(torch.zeros(3))], 0.5)
    adam.minimise((weight, torch.ones(3)))
    weight.data = weight.data.clamp(min=2)
    adam.minimise((weight, torch.ones(3)))
    assert weight.tolist() == pytest.approx([1.5] * 3)


def test_the_weights_do_not_depend_on_where_memory_happens_to_lie():
    def trained(ballast):
        torch.manual_seed(0)
        trainer, held = trainer_for(f"env={ENVS}:Walk", "model.core=lstm+lru", "recipe=large"), []
        collect(trainer, 50)
        for i in range(30):
            held.append(torch.empty(ballast * i))
            trainer.learner.update(trainer.replay.sample()[0])
        return trainer.learner.modules.state_dict()

    torch.testing.assert_close(trained(0), trained(7), rtol=0, atol=0)


def test_a_network_that_has_run_goes_to_another_process_without_its_kernels():
    trainer = trainer_for("model.core=lstm+lru")
    collect(trainer, 30)
    trainer.learner.update(trainer.replay.sample()[0])
    assert b"numba" not in cloudpickle.dumps(trainer.acting)


def test_a_row_acts_the_same_to_the_bit_among_any_others():
    net = trainer_for("model.core=lstm+lru", "model.layer_norm=true").learner.net
    step, rng = step_function(net), np.random.default_rng(0)
    shapes = (9, 2), (9, 1), 9, (9, net.state_size)
    obs, *rest = (rng.random(shape, np.float32) for shape in shapes)
    together = step({"vector": obs}, *rest)
    alone = step({"vector": obs[4:5]}, *(x[4:5] for x in rest))
    assert [x[4].tolist() for x in together] == [x[0].tolist() for x in alone]


def test_with_several_threads_torch_takes_over_a_wide_head(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    outputs = (MLP([3, n, n, 1])(torch.ones(2, 3)) for n in (64, 256))
    assert [x.grad_fn.name() == "_KernelBackward" for x in outputs] == [True, False]
