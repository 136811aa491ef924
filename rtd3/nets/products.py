"""The heads' matrix products, by the quickest route.

On AMD processors MKL, which torch multiplies with, leaves AVX-512 unused. oneDNN, which torch
also ships, uses it, and is twice as quick once a layer is wide enough to pay for the call. The
route depends on the machine and the shapes alone, never on a timing, so runs stay repeatable.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from rtd3.nets import kernels

_WIDE = 128
# A narrower layer pays too, from this width on, if it has enough rows for so many products.
_NARROW, _PRODUCTS = 44, 2_400_000


def _use_onednn(x: Tensor, weight: Tensor) -> bool:
    a, b = weight.shape[-2:]
    if min(a, b) < _NARROW or not x.is_cpu or torch.compiler.is_compiling():
        return False
    return (min(a, b) >= _WIDE or x.shape[-2] * a * b >= _PRODUCTS) and kernels.mkl_is_slow()


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return kernels.onednn_linear(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), wanted = ctx.saved_tensors, ctx.needs_input_grad
        return (
            kernels.onednn_linear(gradient, weight.T) if wanted[0] else None,
            kernels.onednn_linear(gradient.T, x.T) if wanted[1] else None,
            gradient.sum(dim=0) if wanted[2] else None,
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`[..., I]`, `[O, I]` and `[O]` to `[..., O]`."""
    if x.ndim == 2 and _use_onednn(x, weight):
        result: Tensor = _OneDnnLinear.apply(x, weight, bias)
        return result
    return F.linear(x, weight, bias)


def batched_linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`[C, N, I]`, `[C, I, O]` and `[C, 1, O]` to `[C, N, O]`."""
    if weight.shape[2] == 1:  # For one output, a batched product is five times slower than this.
        return (x * weight.mT).sum(dim=-1, keepdim=True) + bias
    if _use_onednn(x, weight):
        layers = zip(x, weight.mT, bias.squeeze(1), strict=True)
        return torch.stack([linear(*layer) for layer in layers])
    return torch.baddbmm(bias, x, weight)
