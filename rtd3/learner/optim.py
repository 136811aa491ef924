"""Adam and Polyak averaging. Kernels take their steps on the CPU, and torch anywhere else."""

import contextlib
import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.swa_utils import get_ema_multi_avg_fn

from rtd3.kernels import optimiser as kernels
from rtd3.nets.compiled import Addressed, addresses

Module = TypeVar("Module", bound=nn.Module)


class _Loss(torch.autograd.Function):
    """Stands for a loss whose gradients are given. If `autograd.grad` were given them, it would
    import SymPy, which takes half a second."""

    @staticmethod
    def forward(ctx: Any, gradients: tuple[Tensor, ...], *tensors: Tensor) -> Tensor:
        ctx.gradients = gradients
        return tensors[0].new_empty(())

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> Any:
        return None, *ctx.gradients


class Adam:
    """`torch.optim.Adam` imports torch's compiler, which takes as long as importing torch."""

    def __init__(
        self, parameters: Iterable[nn.Parameter], lr: float, epsilon: float = 1e-8
    ) -> None:
        self.parameters: list[Tensor] = [p for p in parameters if p.requires_grad]
        self.lr, self.epsilon, self.steps = lr, epsilon, 0
        self._means, self._squares = (
            Addressed(p.new_zeros(p.shape) for p in self.parameters) for _ in range(2)
        )
        self._moved, self._gradients = Addressed(map(self._moves, self.parameters)), list[Tensor]()

    def _moves(self, weight: Tensor) -> Tensor:
        """What Adam's step is added to."""
        return weight

    def minimise(self, *terms: tuple[Tensor, Tensor]) -> None:
        """One step down a loss, given as some tensors with its gradient with respect to each."""
        tensors, given = zip(*terms, strict=True)
        loss = _Loss.apply(given, *tensors)
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        self._gradients, self.steps = [x.contiguous() for x in gradients], self.steps + 1
        self._descend(self._gradients)

    def _descend(self, gradients: list[Tensor]) -> None:
        if (moved := self._moved.table) is not None and (given := addresses(gradients)) is not None:
            moments = self._means.table, self._squares.table
            kernels.adam(moved, given, *moments, self.steps, self.lr, self.epsilon)
            return
        adam(
            [x.detach() for x in self._moved.tensors],
            [x.resolve_conj() for x in gradients],
            self._means.tensors,
            self._squares.tensors,
            [],
            [torch.tensor(self.steps - 1.0) for _ in gradients],
            has_complex=True,
            amsgrad=False,
            beta1=kernels.BETAS[0],
            beta2=kernels.BETAS[1],
            lr=self.lr,
            weight_decay=0.0,
            eps=self.epsilon,
            maximize=False,
        )

    def gradient_norm(self) -> Tensor:
        """Of the latest step."""
        return nn.utils.get_total_norm(self._gradients)

    def state_dict(self) -> dict[str, Any]:
        means, squares = self._means.tensors, self._squares.tensors
        return {"means": means, "squares": squares, "step": torch.tensor(self.steps)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        saved, self.steps = [*state["means"], *state["squares"]], int(state["step"])
        for own, value in zip([*self._means.tensors, *self._squares.tensors], saved, strict=True):
            own.copy_(value)


@contextlib.contextmanager
def slowed(shares: Sequence[tuple[Tensor, Any]]) -> Iterator[None]:
    """Of an optimiser's step within it, each weight keeps only its share, a number or a tensor."""
    moves = [(x.detach(), x.detach().clone(), share) for x, share in shares]
    yield
    for weight, before, share in moves:
        torch.lerp(before, weight, share, out=weight)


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
            Addressed(
                x
                for x in (*net.parameters(), *net.buffers())
                if x.is_floating_point() or x.is_complex()
            )
            for net in (online, target)
        )

    def step(self) -> None:
        target, online = self._target.table, self._online.table
        if target is not None and online is not None:
            kernels.lerp(target, online, self.tau)
        else:
            get_ema_multi_avg_fn(1 - self.tau)(self._target.tensors, self._online.tensors, None)


def multiply(weights: Addressed, factor: float) -> None:
    if (table := weights.table) is not None:
        kernels.multiply(table, factor)
    else:
        for weight in weights.tensors:
            weight.detach().mul_(factor)
