"""From a history of inputs to features. The caller carries the state; no module keeps one."""

import torch
from torch import Tensor, nn

from rtd3.nets.cores import HybridCore, make_core, reads_inputs, step_core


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
        self.feature_size = outputs + input_size
        self.state_size = len(self.core.initial_state())
        offset = torch.zeros(self.state_size)
        self.initial_offset = nn.Parameter(offset) if learn_initial_state else nn.Buffer(offset)

    def initial_state(self) -> Tensor:
        """`[S]`: what the core declares, plus an offset that is zero unless it is learned."""
        declared: Tensor = self.core.initial_state()
        return declared.to(self.initial_offset.device) + self.initial_offset

    def _embedded(self, inputs: Tensor) -> Tensor:
        embedded: Tensor = self.embedding(inputs).relu()
        return torch.cat([inputs, embedded], dim=-1) if self.wide else embedded

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """`[T, B, I]` and `[B, S]` to the features `[T, B, F]` and the state after them."""
        outputs, state = self.core(self._embedded(inputs), state)
        return torch.cat([outputs, inputs], dim=-1), state

    def step(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """`forward` for one step, `[B, I]`."""
        output, state = step_core(self.core, self._embedded(inputs), state)
        return torch.cat([output, inputs], dim=-1), state


class NoMemory(nn.Module):
    """The encoder of `model.lstm=false`: the features are the input, and the state is empty."""

    state_size = 0

    def __init__(self, input_size: int) -> None:
        super().__init__()
        self.feature_size = input_size

    def initial_state(self) -> Tensor:
        return torch.zeros(0)

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return inputs, state

    step = forward


AnyEncoder = Encoder | NoMemory
