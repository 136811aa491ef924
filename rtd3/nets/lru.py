"""A linear recurrent unit (Orvieto et al., 2023): complex numbers that each turn and fade.

The recurrence is linear, so a window is one scan, and its gradient reaches the window's start.
"""

import math
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rtd3.kernels.encoder import Branches, Layer

LONGEST, _SHORTEST = 2000, 3  # steps: the time constants of the units that hold a level
_DRIFTS = 100  # a time constant from which on a unit would add up an action's drift
_RINGING = 8, 64  # those of the units that oscillate


def scan(inputs: Tensor, factor: Tensor, state: Tensor) -> Tensor:
    """`y[t] = factor * y[t - 1] + inputs[t]` for `[T, B, Z]`, in about 2 sqrt(T) operations."""
    size = len(inputs) if len(inputs) <= 16 else math.isqrt(len(inputs))
    blocks = inputs.new_zeros(-(-len(inputs) // size), size, *inputs.shape[1:])
    flat = blocks.flatten(0, 1)[: len(inputs)].copy_(inputs)
    flat[0].addcmul_(state, factor)
    for before, after in pairwise(blocks.unbind(1)):  # within all blocks at once
        after.addcmul_(before, factor)
    if len(blocks) > 1:
        powers = factor.expand(size, 1, -1).cumprod(0)
        for before, after in pairwise(blocks[:, -1].unbind()):  # from block to block
            after.addcmul_(before, powers[-1])
        blocks[1:, :-1].addcmul_(blocks[:-1, -1:], powers[:-1])
    return flat


class _Scan(torch.autograd.Function):
    """Its gradient is the same scan backwards."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, factor: Tensor, state: Tensor) -> Tensor:
        outputs = scan(inputs, factor, state)
        ctx.save_for_backward(outputs, factor, state)
        return outputs

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outputs, factor, state = ctx.saved_tensors
        factor = factor.conj().resolve_conj()
        total = scan(gradient.flip(0), factor, torch.zeros_like(state)).flip(0)
        by_factor = (total[1:] * outputs[:-1].conj()).sum((0, 1)) + (total[0] * state.conj()).sum(0)
        return total, by_factor, total[0] * factor


class LRULayer(nn.Module):
    """A third of the units start by holding a level, and the others by ringing at all frequencies,
    which tells how long ago something was.

    The state is a flag for having started, then each unit's real and imaginary part.
    """

    pace: Tensor
    frequency: Tensor
    hears: Tensor  # 0 for each weight of `feed` that is not to learn

    def __init__(self, input_size: int, output_size: int) -> None:
        super().__init__()
        slow, ringing = -(-output_size // 2), output_size
        self.size = size = 2 * (slow + ringing)
        spans = torch.cat(
            [
                torch.linspace(math.log(LONGEST), math.log(_SHORTEST), slow),
                torch.empty(ringing).uniform_(*map(math.log, _RINGING)),
            ]
        )
        self.log_span, self.detuning = nn.Parameter(spans), nn.Parameter(torch.zeros_like(spans))
        turns = (torch.arange(ringing) + 0.5) * math.pi / ringing
        self.register_buffer("frequency", torch.cat([torch.zeros(slow), turns]))
        # A change of frequency adds up over a unit's span, so a slow one must learn it slowly.
        self.register_buffer("pace", (3 / spans.exp()).clamp(max=1))
        feed = torch.randn(size, input_size) * 0.1 / math.sqrt(input_size)
        self.feed, self.bias = nn.Parameter(feed), nn.Parameter(torch.zeros(size))
        self.register_buffer("hears", torch.ones_like(feed), persistent=False)
        # A slow unit takes in little of any one step. This lets the first set where it starts from.
        lasts = (spans > math.log(30)) & (self.frequency == 0)
        first = torch.randn(size, input_size) * 0.5 / math.sqrt(input_size)
        self.first = nn.Parameter(first * lasts.repeat_interleave(2)[:, None])
        self.readout = nn.Linear(size, output_size)
        self.readout.weight.data *= 0.1

    def listen_to(self, count: int) -> None:
        """Start each unit off on one of the first `count` inputs. A slow unit adds up all
        the others for long, so it hears less of them."""
        self.feed.data *= self.pace.sqrt().repeat_interleave(2)[:, None]
        self.feed.data[torch.arange(self.size), torch.arange(self.size) % count] += 1

    def deafen(self, columns: slice) -> None:
        """Keep those inputs from the slowest units."""
        slowest = (self.log_span.data > math.log(_DRIFTS)) & (self.frequency == 0)
        self.hears[slowest.repeat_interleave(2), columns] = 0
        self.feed.data *= self.hears

    def coefficients(self) -> tuple[Tensor, Tensor]:
        """Each unit's factor as `[Z, 2]`, and the gain on what feeds each of its parts."""
        rate, angle = (-self.log_span).exp(), self.frequency + self.detuning * self.pace
        fade, tanh = (-rate).exp(), rate.tanh()
        # sqrt(1 - fade ** 2), without its cancellation. White noise then gives all one variance.
        gain = (2 * tanh / (1 + tanh)).sqrt()
        gain = torch.stack([gain, gain], dim=1).flatten()
        factor = torch.stack([fade * angle.cos(), fade * angle.sin()], dim=1)
        return factor, gain

    def _before(self, x: Tensor, state: Tensor) -> Tensor:
        return (state[:, 1:] + (x * (1 - state[:, :1])) @ self.first.T).unflatten(1, (-1, 2))

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        factor, gain = self.coefficients()
        fed = F.linear(inputs, self.feed * gain[:, None], self.bias * gain).unflatten(2, (-1, 2))
        given = (torch.view_as_complex(x) for x in (fed, factor, self._before(inputs[0], state)))
        units = torch.view_as_real(_Scan.apply(*given)).flatten(2)
        return self.readout(units), torch.cat([torch.ones_like(state[:, :1]), units[-1]], dim=1)

    def step(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """In real numbers, as ONNX has no others."""
        factor, gain = self.coefficients()
        (a, b), (real, imaginary) = factor.unbind(1), self._before(x, state).unbind(2)
        turned = torch.stack([a * real - b * imaginary, b * real + a * imaginary], dim=2)
        units = turned.flatten(1) + (x @ self.feed.T + self.bias) * gain
        return self.readout(units), torch.cat([torch.ones_like(state[:, :1]), units], dim=1)


class LRUCore(nn.Module):
    """Layers of that, with a ReLU between them."""

    def __init__(self, input_size: int, hidden_size: int, layers: int) -> None:
        super().__init__()
        stack = [LRULayer(hidden_size if i else input_size, hidden_size) for i in range(layers)]
        for layer in stack[1:]:
            layer.listen_to(hidden_size)
        self.layers: Any = nn.ModuleList(stack)
        self.state_slices = {"lru": (0, layers * (1 + stack[0].size))}

    def initial_state(self) -> Tensor:
        return torch.zeros(self.state_slices["lru"][1])

    def _through(self, method: str, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        after = list(state.chunk(len(self.layers), dim=1))
        for i, layer in enumerate(self.layers):
            x, after[i] = getattr(layer, method)(x.relu() if i else x, after[i])
        return x, torch.cat(after, dim=1)

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return self._through("forward", inputs, state)

    def step(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return self._through("step", x, state)

    def branches(self, at: int = 0) -> Branches:
        """Its state begins at column `at`."""
        stack = []
        for i, x in enumerate(self.layers):
            flag, width = at + i * (1 + x.size), x.readout.out_features
            state = [slice(flag, flag + 1), slice(flag + 1, flag + 1 + x.size)]
            names = "log_span", "detuning", "pace", "frequency", "feed", "bias", "first"
            weights = [*((x, name) for name in names), (x.readout, "weight"), (x.readout, "bias")]
            stack.append(Layer("lru", width, state, weights, after_relu=i > 0))
        return [stack]
