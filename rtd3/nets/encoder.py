"""From a history of inputs to features. The caller carries the state; no module keeps one."""

from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn

from rtd3.kernels.encoder import Branches, encode
from rtd3.nets import compiled
from rtd3.nets.cores import COMPILED, HybridCore, make_core, reads_inputs, step_core


def at_places(places: np.ndarray, values: Tensor) -> Tensor:
    """`[N, ...]` from `[T, B, ...]`. The place of `values[t, b]` is t * B + b."""
    index = torch.from_numpy(places)
    return values.flatten(0, 1).index_select(0, index if values.is_cpu else index.to(values.device))


class Encoder(nn.Module):
    """A linear embedding and a core. The features are the core's output beside the input."""

    def __init__(
        self,
        input_size: int,
        embedding_size: int,
        core: str,
        hidden_size: int,
        layers: int,
        learn_initial_state: bool,
    ) -> None:
        super().__init__()
        self.embedding = nn.Linear(input_size, embedding_size)
        self.wide = reads_inputs(core)
        self.core = make_core(core, embedding_size + self.wide * input_size, hidden_size, layers)
        if self.wide:
            getattr(self.core, "lru", self.core).layers[0].listen_to(input_size)
        outputs = self.core.output_size if type(self.core) is HybridCore else hidden_size
        self.remembered, self.feature_size = outputs, outputs + input_size
        self.state_size = len(self.core.initial_state())
        offset = torch.zeros(self.state_size)
        self.initial_offset = nn.Parameter(offset) if learn_initial_state else nn.Buffer(offset)

    def initial_state(self) -> Tensor:
        """`[S]`: what the core declares, plus an offset that is zero unless it is learned."""
        if self.branches:  # Those cores declare zeros.
            return self.initial_offset
        declared: Tensor = self.core.initial_state()
        return declared.to(self.initial_offset.device) + self.initial_offset

    def _embedded(self, inputs: Tensor) -> Tensor:
        embedded: Tensor = self.embedding(inputs).relu()
        return torch.cat([inputs, embedded], dim=-1) if self.wide else embedded

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """`[T, B, I]` and `[B, S]` to the features `[T, B, F]` and the state after them."""
        outputs, state = self.core(self._embedded(inputs), state)
        return torch.cat([outputs, inputs], dim=-1), state

    def at(self, places: np.ndarray, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """`forward`, with the features `[N, F]` of some places only. A window need not be read
        beyond its last one, so its state counts only if that is at the last step."""
        if not (branches := self.branches) or state.shape != (inputs.shape[1], self.state_size):
            features, state = self(inputs, state)
            return at_places(places, features), state
        kernel, definition = (
            partial(encode, branches, self.wide, places),
            partial(self._at, places),
        )
        features, state = compiled.call(kernel, definition, [inputs, state], self._weights)
        return features, state

    def _at(self, places: np.ndarray, *tensors: Tensor) -> tuple[Tensor, Tensor]:
        """From the inputs, the state, and the tensors that take the weights' place."""
        pairs = zip(self._weights.current()[0], tensors[2:], strict=True)
        if others := {own: other for own, other in pairs if other is not own}:
            named = (*self.named_parameters(), *self.named_buffers())
            given = {name: others[x] for name, x in named if x in others}
            features, state = torch.func.functional_call(self, given, tensors[:2])
        else:
            features, state = self(*tensors[:2])
        return at_places(places, features), state

    @property
    def branches(self) -> Branches:
        """Its core's layers, if the kernels know all its parts."""
        return self._branches if type(self) is Encoder and type(self.core) in COMPILED else []

    @cached_property
    def _branches(self) -> Branches:
        branches: Branches = self.core.branches()
        return branches

    @cached_property
    def _weights(self) -> compiled.Weights:
        of_core = [x for layers in self.branches for layer in layers for x in layer.weights]
        embedding = (self.embedding, "weight"), (self.embedding, "bias")
        return compiled.Weights([*embedding, *of_core], wide=2**18)

    def step(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """`forward` for one step, `[B, I]`."""
        output, state = step_core(self.core, self._embedded(inputs), state)
        return torch.cat([output, inputs], dim=-1), state


class NoMemory(nn.Module):
    """The encoder of `model.lstm=false`: the features are the input, and the state is empty."""

    remembered = state_size = 0

    def __init__(self, input_size: int) -> None:
        super().__init__()
        self.feature_size = input_size

    def initial_state(self) -> Tensor:
        return torch.zeros(0)

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return inputs, state

    def at(self, places: np.ndarray, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return at_places(places, inputs), state

    step = forward


AnyEncoder = Encoder | NoMemory
