"""Adam and Polyak averaging, each one fused call over all of its tensors."""

import copy
from collections.abc import Iterable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from rtd3.nets import kernels

Module = TypeVar("Module", bound=nn.Module)


def _real(tensors: list[Tensor]) -> list[Tensor]:
    return [torch.view_as_real(x.resolve_conj()) if x.is_complex() else x for x in tensors]


class Adam:
    """The kernel of `torch.optim.Adam(fused=True)`, called directly.

    That class imports torch's compiler, which takes as long as importing torch, and its
    bookkeeping costs twice as much per step as the kernel.
    """

    def __init__(
        self, parameters: Iterable[nn.Parameter], lr: float, epsilon: float = 1e-8
    ) -> None:
        self.parameters: list[Tensor] = [p for p in parameters if p.requires_grad]
        self.lr, self.epsilon = lr, epsilon
        self._means = [p.new_zeros(p.shape) for p in self.parameters]
        self._squares = [p.new_zeros(p.shape) for p in self.parameters]
        self._step = torch.zeros((), device=self.parameters[0].device)
        self._plain = all(x.is_contiguous() and not x.is_complex() for x in self.parameters)
        self._gradients: list[Tensor] = []

    def minimise(self, loss: Tensor) -> None:
        """One step down the gradient of `loss`, which is computed for these parameters alone."""
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        self._gradients = [gradient.contiguous() for gradient in gradients]
        self._step += 1
        with torch.no_grad():
            self._descend(self.parameters, self._gradients)

    def _descend(self, weights: list[Tensor], gradients: list[Tensor]) -> None:
        stepped, *others = weights, gradients, self._means, self._squares
        if not self._plain:  # The kernel walks through real numbers, and ignores strides.
            stepped = [x.contiguous() for x in weights]
            others = [_real(tensors) for tensors in others]
        real = stepped if self._plain else _real(stepped)
        kernels.adam(real, *others, step=self._step, lr=self.lr, epsilon=self.epsilon)
        for weight, new in zip(weights, stepped, strict=True):
            if new is not weight:
                weight.copy_(new)

    def gradient_norm(self) -> Tensor:
        """Of the latest step."""
        return nn.utils.get_total_norm(self._gradients)

    def state_dict(self) -> dict[str, Any]:
        return {"means": self._means, "squares": self._squares, "step": self._step}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        saved = [*state["means"], *state["squares"], state["step"]]
        for own, value in zip([*self._means, *self._squares, self._step], saved, strict=True):
            own.copy_(value)


def frozen_copy(module: Module) -> Module:
    target = copy.deepcopy(module).requires_grad_(False).eval()
    for part in target.modules():
        if isinstance(part, nn.RNNBase):
            part.flatten_parameters()  # A copy loses the single block that cuDNN wants.
    return target


class Polyak:
    """Moves a target's weights and running statistics towards the online network's."""

    def __init__(self, online: nn.Module, target: nn.Module, tau: float) -> None:
        self.tau = tau
        self._online, self._target = (
            [
                x.detach()
                for x in (*net.parameters(), *net.buffers())
                if x.is_floating_point() or x.is_complex()
            ]
            for net in (online, target)
        )

    def step(self) -> None:
        kernels.lerp(self._target, self._online, self.tau)
