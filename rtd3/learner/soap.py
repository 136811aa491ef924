"""SOAP (Vyas et al., 2024): Adam along the principal axes of each weight matrix's gradients.

A body's readings, and a layer's units, move together. Adam scales each weight on its own, and so
is slow along the directions in which they differ, which is where what is hidden shows.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rtd3.kernels.optimiser import turn
from rtd3.learner.optim import Adam, multiply
from rtd3.nets.compiled import Addressed, addresses

# Finding the axes takes the cube of a side in time, so a longer side keeps the plain ones.
LONGEST_SIDE = 256
OBSERVE_EVERY, TURN_EVERY, FIRST_TURNS = 4, 200, (20, 60)  # steps
RATE = 0.02  # the newest gradient's share in the covariances
DECAY = 0.02  # of the matrices, times the learning rate. Else they grow, and steps count for less.


class Axes:
    """Of a matrix `[..., rows, columns]`: a covariance for each side, and its eigenvectors."""

    def __init__(self, matrix: Tensor) -> None:
        *stack, rows, columns = matrix.shape
        self.covariances = [matrix.new_zeros(*stack, n, n) for n in (rows, columns)]
        self.left, self.right = (
            torch.diag_embed(matrix.new_ones(*stack, n)) for n in (rows, columns)
        )

    def observe(self, gradient: Tensor) -> None:
        for covariance, x in zip(self.covariances, (gradient, gradient.mT), strict=True):
            covariance.lerp_(x @ x.mT, RATE)

    def turn(self, mean: Tensor, squares: Tensor) -> None:
        """Find the axes anew, and carry Adam's moments over to them."""
        # A run that has diverged is told so by its loss, and not by an error in here.
        left, right = (
            torch.linalg.eigh(x.double().nan_to_num(0, 0, 0)).eigenvectors.to(x.dtype)
            for x in self.covariances
        )
        rows, columns = left.mT @ self.left, self.right.mT @ right
        mean.copy_(rows @ mean @ columns)
        squares.copy_(rows.square() @ squares @ columns.square())
        self.left.copy_(left)
        self.right.copy_(right)

    def tensors(self) -> list[Tensor]:
        return [*self.covariances, self.left, self.right]


def _is_matrix(x: Tensor) -> bool:
    """Or a stack of them, as the critics have."""
    return (
        x.ndim in (2, 3)
        and not x.is_complex()
        and all(1 < side <= LONGEST_SIDE for side in x.shape[-2:])
    )


class Soap(Adam):
    """All that is no matrix takes Adam's plain step."""

    def __init__(
        self, parameters: Iterable[nn.Parameter], lr: float, epsilon: float = 1e-8
    ) -> None:
        super().__init__(parameters, lr, epsilon)
        self._axes = {i: Axes(x) for i, x in enumerate(self.parameters) if _is_matrix(x)}
        self._matrices = Addressed(self.parameters[i] for i in self._axes)
        self._shapes = np.array([(1, *x.shape)[-3:] for x in self._matrices.tensors], np.int64)
        self._turned = Addressed(x.new_empty(x.shape) for x in self._matrices.tensors)
        self._moves_along = Addressed(self._moved.tensors[i] for i in self._axes)
        self._lefts = Addressed(axes.left for axes in self._axes.values())
        self._rights = Addressed(axes.right for axes in self._axes.values())

    def _moves(self, weight: Tensor) -> Tensor:
        """A matrix takes its step along its axes, and that is then turned back."""
        return weight.new_zeros(weight.shape) if _is_matrix(weight) else weight

    def _descend(self, gradients: list[Tensor]) -> None:
        for i, axes in self._axes.items():
            if self.steps % OBSERVE_EVERY == 0:
                axes.observe(gradients[i])
            if self.steps % TURN_EVERY == 0 or self.steps in FIRST_TURNS:
                axes.turn(self._means.tensors[i], self._squares.tensors[i])
            self._moved.tensors[i].zero_()
        self._into_axes([gradients[i] for i in self._axes])
        turned = dict(zip(self._axes, self._turned.tensors, strict=True))
        super()._descend([turned.get(i, x) for i, x in enumerate(gradients)])
        multiply(self._matrices, 1 - self.lr * DECAY)
        self._step_out_of_axes()

    def _sides(self) -> tuple[Any, Any, np.ndarray] | None:
        """As the kernel takes them, if it can."""
        fits = self._axes and self._matrices.table is not None
        return (self._lefts.table, self._rights.table, self._shapes) if fits else None

    def _into_axes(self, gradients: list[Tensor]) -> None:
        if (sides := self._sides()) and (given := addresses(gradients)) is not None:
            turn(self._turned.table, given, *sides, False)
            return
        for out, axes, x in zip(self._turned.tensors, self._axes.values(), gradients, strict=True):
            torch.matmul(axes.left.mT @ x, axes.right, out=out)

    def _step_out_of_axes(self) -> None:
        if sides := self._sides():
            turn(self._matrices.table, self._moves_along.table, *sides, True)
            return
        for i, axes in self._axes.items():
            self.parameters[i].detach().add_(axes.left @ self._moved.tensors[i] @ axes.right.mT)

    def _axes_tensors(self) -> list[Tensor]:
        return [x for axes in self._axes.values() for x in axes.tensors()]

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"axes": self._axes_tensors()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        for own, saved in zip(self._axes_tensors(), state["axes"], strict=True):
            own.copy_(saved)
