import numpy as np
import pytest
import torch

from rtd3.learner import soap
from rtd3.learner.soap import Soap
from tests.algos.test_optim import WEIGHTS


def by_hand(weight, gradients, lr, turn_every):
    """In NumPy, on the flattened matrix, where both sides' axes are one Kronecker product."""
    shape, weight, basis = weight.shape, weight.ravel(), np.eye(weight.size)
    rows = columns = 0
    mean = squares = np.zeros(weight.size)
    for step, g in enumerate(gradients, 1):
        if step % 4 == 0:
            rows, columns = 0.98 * rows + 0.02 * g @ g.T, 0.98 * columns + 0.02 * g.T @ g
        if step % turn_every == 0:
            old, basis = basis, np.kron(np.linalg.svd(rows)[0], np.linalg.svd(columns)[0])
            mean, squares = basis.T @ old @ mean, (basis.T @ old) ** 2 @ squares
        g = basis.T @ g.ravel()
        mean, squares = 0.9 * mean + 0.1 * g, 0.99 * squares + 0.01 * g**2
        move = mean / (1 - 0.9**step) / (np.sqrt(squares / (1 - 0.99**step)) + 1e-8)
        weight = (1 - 0.02 * lr) * weight - lr * basis @ move
    return weight.reshape(shape)


@pytest.mark.parametrize("shape", [(4, 3), (2, 3, 5)])
def test_each_matrix_takes_the_steps_that_a_calculation_by_hand_gives(shape, monkeypatch):
    monkeypatch.setattr(soap, "TURN_EVERY", 10)
    start, *gradients = np.random.default_rng(0).normal(size=(36, *shape))
    weight = torch.nn.Parameter(torch.tensor(start))
    optimiser = Soap([weight], 0.1)
    for gradient in gradients:
        optimiser.minimise(((weight * torch.tensor(gradient)).sum(), torch.ones(())))
    for i in np.ndindex(shape[:-2]):
        expected = by_hand(start[i], [g[i] for g in gradients], 0.1, 10)
        np.testing.assert_allclose(weight.detach()[i], expected, atol=1e-6)


@pytest.mark.parametrize("kind", WEIGHTS)
def test_any_weight_reaches_its_goal(kind, monkeypatch):
    monkeypatch.setattr(soap, "TURN_EVERY", 10)
    weights = [torch.nn.Parameter(WEIGHTS[name]()) for name in ("plain", kind)]
    optimiser = Soap(weights, 0.05)
    for _ in range(200):
        optimiser.minimise((sum((x - 1).abs().square().sum() for x in weights), torch.ones(())))
    assert max((x - 1).abs().max() for x in weights) < 0.1


def test_a_side_that_is_too_long_costs_nothing():
    assert Soap([torch.nn.Parameter(torch.zeros(2, 100_000))], 0.1).state_dict()["axes"] == []


def test_gradients_that_are_not_finite_end_in_the_weights_and_raise_nothing(monkeypatch):
    monkeypatch.setattr(soap, "TURN_EVERY", 4)
    optimiser = Soap([weight := torch.nn.Parameter(torch.ones(3, 3))], 0.1)
    for _ in range(4):
        optimiser.minimise((weight.sum() * torch.nan, torch.ones(())))
    assert weight.isnan().all()
