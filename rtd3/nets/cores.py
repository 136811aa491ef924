"""Recurrent cores. Each takes and returns one flat state, so no other code knows its parts."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rtd3.errors import Rtd3Error, describe, suggest
from rtd3.kernels.encoder import Branches, Layer
from rtd3.nets.lru import LONGEST, LRUCore
from rtd3.system.imports import import_callable

_WEIGHTS = "weight_ih", "weight_hh", "bias_ih", "bias_hh"  # of each of torch's recurrent layers
INTERFACE = """A core looks like this:

class MyCore(torch.nn.Module):
    def __init__(self, input_size, hidden_size, layers): ...

    def initial_state(self):
        ...  # returns the state at an episode's start: [S]

    def forward(self, inputs, state):  # [T, B, input_size], [B, S]
        ...  # returns (outputs, next_state): [T, B, hidden_size], [B, S]"""


class LSTMCore(nn.Module):
    """The state is every layer's `h`, then every layer's `c`."""

    def __init__(self, input_size: int, hidden_size: int, layers: int) -> None:
        super().__init__()
        self.rnn = nn.LSTM(input_size, hidden_size, layers)
        size = layers * hidden_size
        self.state_slices = {"h": (0, size), "c": (size, 2 * size)}

    def initial_state(self) -> Tensor:
        return torch.zeros(self.state_slices["c"][1])

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        h, c = _by_layer(state, self.rnn.hidden_size).chunk(2)
        outputs, (h, c) = self.rnn(inputs, (h, c))
        return outputs, _flat(torch.cat([h, c]))

    def step(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        parts = list(state.split(self.rnn.hidden_size, dim=1))
        for h, (w_x, w_h, b_x, b_h) in enumerate(layer_weights(self.rnn)):
            c = h + self.rnn.num_layers
            i, f, g, o = (F.linear(x, w_x, b_x) + F.linear(parts[h], w_h, b_h)).chunk(4, dim=1)
            parts[c] = f.sigmoid() * parts[c] + i.sigmoid() * g.tanh()
            x = parts[h] = o.sigmoid() * parts[c].tanh()
        return x, torch.cat(parts, dim=1)

    def branches(self) -> Branches:
        return [_stack("lstm", self.rnn, parts=2)]

    def spread_gates(self, longest: int) -> None:
        """Start with time constants of every length up to that (Tallec and Ollivier, 2018)."""
        spans = torch.linspace(0, math.log(longest), self.rnn.hidden_size)
        for _, _, bias, other_bias in layer_weights(self.rnn):
            bias.data.copy_(torch.cat([-spans / 2, spans, 0 * spans, 0 * spans]))
            other_bias.data.zero_()


def chrono(input_size: int, hidden_size: int, layers: int) -> LSTMCore:
    """An LSTM that from its first update holds on to a motion for about as long as a stride."""
    core = LSTMCore(input_size, hidden_size, layers)
    core.spread_gates(20)
    return core


class GRUCore(nn.Module):
    """The state is every layer's `h`."""

    def __init__(self, input_size: int, hidden_size: int, layers: int) -> None:
        super().__init__()
        self.rnn = nn.GRU(input_size, hidden_size, layers)
        self.state_slices = {"h": (0, layers * hidden_size)}

    def initial_state(self) -> Tensor:
        return torch.zeros(self.state_slices["h"][1])

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        outputs, h = self.rnn(inputs, _by_layer(state, self.rnn.hidden_size))
        return outputs, _flat(h)

    def step(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        parts = list(state.split(self.rnn.hidden_size, dim=1))
        for h, (w_x, w_h, b_x, b_h) in enumerate(layer_weights(self.rnn)):
            r_x, z_x, n_x = F.linear(x, w_x, b_x).chunk(3, dim=1)
            r_h, z_h, n_h = F.linear(parts[h], w_h, b_h).chunk(3, dim=1)
            new = (n_x + (r_x + r_h).sigmoid() * n_h).tanh()
            x = parts[h] = new + (z_x + z_h).sigmoid() * (parts[h] - new)
        return x, torch.cat(parts, dim=1)

    def branches(self) -> Branches:
        return [_stack("gru", self.rnn, parts=1)]


class HybridCore(nn.Module):
    """An LRU, and beside it an LSTM of half its size. The LSTM chooses what to keep, and the LRU
    keeps some of everything, with when it came."""

    def __init__(self, input_size: int, hidden_size: int, layers: int) -> None:
        super().__init__()
        self.lstm = LSTMCore(input_size, half := -(-hidden_size // 2), layers)
        self.lru = LRUCore(input_size, hidden_size, layers)
        self.output_size = half + hidden_size
        self.split = size = len(self.lstm.initial_state())
        self.state_slices = self.lstm.state_slices | {
            "lru": (size, size + len(self.lru.initial_state()))
        }
        self.lstm.spread_gates(LONGEST)

    def initial_state(self) -> Tensor:
        return torch.cat([self.lstm.initial_state(), self.lru.initial_state()])

    def _both(self, method: str, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        left = getattr(self.lstm, method)(x, state[:, : self.split])
        right = getattr(self.lru, method)(x, state[:, self.split :])
        return torch.cat([left[0], right[0]], dim=-1), torch.cat([left[1], right[1]], dim=1)

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return self._both("forward", inputs, state)

    def step(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return self._both("step", x, state)

    def branches(self) -> Branches:
        return self.lstm.branches() + self.lru.branches(self.split)


# Each tells the kernels its `branches`. A subclass may compute something else, and runs in torch.
COMPILED = LSTMCore, GRUCore, LRUCore, HybridCore


def _stack(kind: str, rnn: nn.RNNBase, parts: int) -> list[Layer]:
    n, count = rnn.hidden_size, rnn.num_layers
    columns = [slice(i * n, (i + 1) * n) for i in range(parts * count)]
    weights = [[(rnn, f"{name}_l{i}") for name in _WEIGHTS] for i in range(count)]
    return [Layer(kind, n, columns[i::count], weights[i]) for i in range(count)]


def _by_layer(state: Tensor, hidden_size: int) -> Tensor:
    return state.unflatten(1, (-1, hidden_size)).transpose(0, 1).contiguous()


def _flat(by_layer: Tensor) -> Tensor:
    return by_layer.transpose(0, 1).flatten(1)


def layer_weights(rnn: nn.RNNBase) -> list[list[Tensor]]:
    return [[getattr(rnn, f"{name}_l{i}") for name in _WEIGHTS] for i in range(rnn.num_layers)]


def step_core(core: Any, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """One step, `[B, input_size]`, through the core's own `step` if it has one."""
    if hasattr(core, "step"):
        output, state = core.step(x, state)
        return output, state
    outputs, state = core(x.unsqueeze(0), state)
    return outputs[0], state


_BUILT_IN: dict[str, Callable[[int, int, int], nn.Module]] = {
    "lstm": LSTMCore,
    "chrono": chrono,
    "gru": GRUCore,
    "lru": LRUCore,
    "lstm+lru": HybridCore,
}


def reads_inputs(name: str) -> bool:
    """Whether a core gets the inputs beside their embedding, which a linear one cannot undo."""
    return _BUILT_IN.get(name) in (LRUCore, HybridCore)


def make_core(name: str, input_size: int, hidden_size: int, layers: int) -> Any:
    if name in _BUILT_IN:
        return _BUILT_IN[name](input_size, hidden_size, layers)
    label = f"model.core={name}"
    if ":" not in name:
        raise Rtd3Error(
            f"{label} is unknown.{suggest(name, _BUILT_IN)} "
            f"Use {', '.join(_BUILT_IN)} or module:Class."
        )
    kind = import_callable(name, label)
    try:
        inspect.signature(kind).bind(input_size, hidden_size, layers)
    except TypeError as error:
        raise Rtd3Error(f"{label} cannot be constructed: {error}. {INTERFACE}") from None
    core = kind(input_size, hidden_size, layers)
    fault = _fault(core, input_size, hidden_size)
    if fault:
        raise Rtd3Error(f"{label} {fault}. {INTERFACE}")
    return core


def _fault(core: Any, input_size: int, hidden_size: int) -> str | None:
    """Try the core on a small batch, and say how it breaks the interface, if it does."""
    if not isinstance(core, nn.Module):
        return "is not a torch.nn.Module"
    if not callable(getattr(core, "initial_state", None)):
        return "has no method initial_state"
    core.eval()
    try:
        with torch.no_grad():
            return _behaviour_fault(core, input_size, hidden_size)
    except Exception as error:
        return f"failed on inputs [5, 3, {input_size}] and a state [3, S] ({describe(error)})"
    finally:
        core.train()


def _behaviour_fault(core: Any, input_size: int, hidden_size: int) -> str | None:
    initial = core.initial_state()
    if not (isinstance(initial, Tensor) and initial.ndim == 1 and initial.dtype == torch.float32):
        return "must return one flat float32 tensor from initial_state"
    inputs = torch.randn(5, 3, input_size, generator=torch.Generator().manual_seed(0))
    state = initial.repeat(3, 1)
    result = core(inputs, state.clone())
    expected = [(5, 3, hidden_size), tuple(state.shape)]
    parts = result if isinstance(result, tuple | list) else [result]
    shapes = [tuple(x.shape) if isinstance(x, Tensor) else type(x).__name__ for x in parts]
    if shapes != expected:
        return f"returned {shapes} from forward, where {expected} was expected"
    state = state[1:2]
    for t in range(len(inputs)):
        output, state = step_core(core, inputs[t, 1:2], state)
    stepped, unrolled = torch.cat([output[0], state[0]]), torch.cat([parts[0][-1, 1], parts[1][1]])
    if not torch.allclose(stepped, unrolled, atol=1e-4, rtol=1e-3):
        return (
            "gives other results step by step than on a whole batch of sequences; "
            "time must come first, and all that it remembers must be in the state"
        )
    return None
