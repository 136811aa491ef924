"""Running a layer on its kernel, as one operation of torch's autograd.

The layer's torch code stays its definition. That is what runs on a GPU and in an export, and what
gives a gradient that is to be differentiated again.
"""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rtd3.kernels.jit import prepare

Function = Callable[..., Any]
_enabled = ContextVar("kernels", default=True)


@contextlib.contextmanager
def plain_torch() -> Iterator[None]:
    """Within it, layers and optimisers run by their definitions."""
    before = _enabled.set(False)
    try:
        yield
    finally:
        _enabled.reset(before)


def _are_on() -> bool:
    return not torch.compiler.is_compiling() and _enabled.get()


def addresses(tensors: Sequence[Tensor]) -> np.ndarray | None:
    """As a kernel takes them, if it can take them all. They must outlive what is returned."""
    fit = (x.is_cpu and x.dtype is torch.float32 and x.is_contiguous() for x in tensors)
    if not (_are_on() and all(fit)):
        return None
    prepare()
    return _table(tensors)


class Addressed:
    """Tensors, with their `addresses` at hand for as long as their memory stays where it is."""

    def __init__(self, tensors: Iterable[Tensor] = ()) -> None:
        self.tensors = list(tensors)
        self._pointers: list[int] | None = None
        self._table: np.ndarray | None = None

    @property
    def table(self) -> Any:
        return self.table_of(self.tensors)

    def table_of(self, tensors: list[Tensor]) -> np.ndarray | None:
        if not _are_on():
            return None
        if (pointers := [x.data_ptr() for x in tensors]) != self._pointers:
            self._table, self._pointers = addresses(tensors), pointers
        return self._table


def _table(tensors: Sequence[Tensor]) -> np.ndarray:
    return np.array([n for x in tensors for n in (x.data_ptr(), x.numel())], np.int64)


class Weights:
    """Some modules' tensors, by name. It looks into their registries, as `getattr` would, but in a
    tenth of the time.

    From `wide` numbers in one of them on, torch's BLAS is quicker than a kernel if it has several
    threads, or the matrix unit of an Apple processor.
    """

    def __init__(self, named: Iterable[tuple[nn.Module, str]], wide: int = 2**16) -> None:
        self._named = [(x._buffers if k in x._buffers else x._parameters, x, k) for x, k in named]
        self._wide, self._addressed = wide, Addressed()

    def current(self) -> tuple[list[Any], np.ndarray | None]:
        """The tensors, and their `addresses` if a kernel is to run."""
        tensors: Any = [held[k] if k in held else getattr(x, k) for held, x, k in self._named]
        strong = sys.platform == "darwin" or torch.get_num_threads() > 1
        if strong and any(x.numel() >= self._wide for x in tensors):
            return tensors, None
        return tensors, self._addressed.table_of(tensors)


def array(x: Tensor) -> np.ndarray:
    """A view, unless it is not contiguous. No gradient may be due."""
    return np.ascontiguousarray(x.numpy())


def call(
    kernel: Function,
    definition: Function,
    inputs: Sequence[Tensor],
    named: Weights,
    frozen: bool = False,
) -> Any:
    """The tensors that `definition(*inputs, *weights)` returns. `frozen` weights get no gradient.

    `kernel` takes the weights' addresses and the inputs as arrays, and returns the same as arrays,
    and a pullback. That takes which gradients are wanted, a function that makes room for those of
    the weights, and those of the results, None where unused. It returns those of the inputs.
    """
    weights, table = named.current()
    if table is None or not inputs[0].numel():
        return definition(*inputs, *(x.detach() if frozen else x for x in weights))
    if not torch.is_grad_enabled():
        return [*map(torch.from_numpy, kernel(table, *map(array, inputs))[0])]
    layer = kernel, definition, weights, table, len(inputs)
    return _Kernel.apply(layer, *inputs, *(() if frozen else weights))


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, layer: Any, *tensors: Tensor) -> Any:
        kernel, *_, table, count = ctx.layer = layer
        arrays, ctx.pullback = kernel(table, *map(array, tensors[:count]))
        results = tuple(map(torch.from_numpy, arrays))
        ctx.save_for_backward(*tensors, *results)  # Torch then notices if one is overwritten.
        ctx.set_materialize_grads(False)
        return results

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> Any:
        (_, definition, weights, _, count), wanted = ctx.layer, ctx.needs_input_grad[1:]
        tensors, of_weights = ctx.saved_tensors[: len(wanted)], list[Tensor]()
        if torch.is_grad_enabled():
            frozen = [x.detach() for x in weights[len(tensors) - count :]]
            return None, *_differentiable(definition, [*tensors, *frozen], gradients)[: len(wanted)]

        def room() -> Any:
            of_weights[:] = map(torch.empty_like, weights)
            return _table(of_weights)

        found = ctx.pullback(wanted, room, *[x if x is None else array(x) for x in gradients])
        of_inputs = [x if x is None else torch.from_numpy(x) for x in found]
        return (
            None,
            *of_inputs,
            *(of_weights if any(wanted[count:]) else [None] * (len(wanted) - count)),
        )


def _differentiable(definition: Function, tensors: Any, gradients: Any) -> list[Tensor | None]:
    aliases = [x.view_as(x) for x in tensors]  # Else a path from one to another would count twice.
    pairs = zip(definition(*aliases), gradients, strict=True)
    results, given = zip(*((x, g) for x, g in pairs if g is not None), strict=True)
    wanted = [x for x in aliases if x.requires_grad]
    found = iter(torch.autograd.grad(results, wanted, given, create_graph=True, allow_unused=True))
    return [next(found) if x.requires_grad else None for x in aliases]
