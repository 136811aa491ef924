"""SOAP (Vyas et al., 2024): Adam along the principal axes of each weight matrix's gradients.

A body's readings, and a layer's units, move together. Adam scales each weight on its own, and so
is slow along the directions in which they differ, which is where what is hidden shows.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from rtd3.learner.optim import Adam

# Finding the axes takes the cube of a side in time, so a longer side keeps the plain ones.
LONGEST_SIDE = 1024
OBSERVE_EVERY, TURN_EVERY = 4, 200  # steps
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

    def into(self, x: Tensor) -> Tensor:
        return self.left.mT @ x @ self.right

    def out_of(self, x: Tensor) -> Tensor:
        return self.left @ x @ self.right.mT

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
        self._taken = 0  # Reading Adam's own count would make a GPU wait.

    def _descend(self, weights: list[Tensor], gradients: list[Tensor]) -> None:
        self._taken += 1
        moved, turned = list(weights), list(gradients)
        for i, axes in self._axes.items():
            if self._taken % OBSERVE_EVERY == 0:
                axes.observe(gradients[i])
            if self._taken % TURN_EVERY == 0:
                axes.turn(self._means[i], self._squares[i])
            turned[i] = axes.into(gradients[i])
            moved[i] = torch.zeros_like(turned[i])
        super()._descend(moved, turned)
        for i, axes in self._axes.items():
            weights[i].mul_(1 - self.lr * DECAY).add_(axes.out_of(moved[i]))

    def _axes_tensors(self) -> list[Tensor]:
        return [x for axes in self._axes.values() for x in axes.tensors()]

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"axes": self._axes_tensors()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._taken = int(self._step)
        for own, saved in zip(self._axes_tensors(), state["axes"], strict=True):
            own.copy_(saved)
