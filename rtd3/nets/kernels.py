"""All that rtd3 uses of torch beyond its documented interface, each for its speed.

`tests/nets/test_kernels.py` holds each to the documented way.
"""

import functools
from typing import Any

import torch
from torch import Tensor


def adam(
    weights: list[Tensor], *others: list[Tensor], step: Tensor, lr: float, epsilon: float
) -> None:
    """Adam's step number `step`, in place. Every tensor must be real and contiguous."""
    gradients, means, squares = others
    torch._fused_adam_(
        weights,
        gradients,
        means,
        squares,
        [],
        [step] * len(weights),
        lr=lr,
        beta1=0.9,
        beta2=0.99,
        weight_decay=0.0,
        eps=epsilon,
        amsgrad=False,
        maximize=False,
    )


def lerp(tensors: list[Tensor], towards: list[Tensor], share: float) -> None:
    torch._foreach_lerp_(tensors, towards, share)


def multiply(tensors: list[Tensor], factor: float) -> None:
    torch._foreach_mul_(tensors, factor)


def lstm(
    inputs: Tensor, h: Tensor, c: Tensor, layers: list[list[Tensor]]
) -> tuple[Tensor, Tensor, Tensor]:
    """What calling an `nn.LSTM` ends in, without the checks that take a tenth of its time."""
    weights, training = [weight for layer in layers for weight in layer], torch.is_grad_enabled()
    return torch.lstm(inputs, (h, c), weights, True, len(layers), 0.0, training, False, False)


def lstm_cell(x: Tensor, h: Tensor, c: Tensor, weights: list[Tensor]) -> tuple[Tensor, Tensor]:
    return torch.lstm_cell(x, (h, c), *weights)


def gru_cell(x: Tensor, h: Tensor, weights: list[Tensor]) -> Tensor:
    return torch.gru_cell(x, h, *weights)


def has_onednn() -> bool:
    return hasattr(torch.ops.mkldnn, "_linear_pointwise")


@functools.cache
def mkl_is_slow() -> bool:
    """On AMD processors it leaves AVX-512 unused, where oneDNN does not."""
    features: Any = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(features.get("sse4a") and features.get("avx512_f")) and has_onednn()


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`, without a gradient."""
    result: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return result
