"""Cores as users might write them, right and wrong."""

import torch
from torch import nn


class Elman(nn.Module):
    """Declares a state that is not zero, and larger than its output: the last number counts."""

    def __init__(self, input_size, hidden_size, layers):
        super().__init__()
        self.mix = nn.Linear(input_size + hidden_size, hidden_size)

    def initial_state(self):
        return torch.cat([torch.full([self.mix.out_features], 0.5), torch.tensor([7.0])])

    def forward(self, inputs, state):
        h, count, outputs = state[:, :-1], state[:, -1:], []
        for x in inputs:
            count = count + 1
            h = torch.tanh(self.mix(torch.cat([x, h], dim=1)) + 1 / count)
            outputs.append(h)
        return torch.stack(outputs), torch.cat([h, count], dim=1)


class Dropping(Elman):
    def forward(self, inputs, state):
        return super().forward(nn.functional.dropout(inputs, 0.2, self.training), state)


class WrappedLSTM(nn.Module):
    def __init__(self, input_size, hidden_size, layers):
        super().__init__()
        self.rnn = nn.LSTM(input_size, hidden_size)

    def initial_state(self):
        return torch.zeros(2 * self.rnn.hidden_size)

    def forward(self, inputs, state):
        outputs, (h, c) = self.rnn(inputs, [x[None].contiguous() for x in state.chunk(2, dim=1)])
        return outputs, torch.cat([h[0], c[0]], dim=1)


class Branching(Elman):
    def forward(self, inputs, state):
        return super().forward(inputs if state.sum() < 1e9 else -inputs, state)


class NoArguments(Elman):
    def __init__(self):
        super().__init__(1, 1, 1)


class TupleState(WrappedLSTM):
    def forward(self, inputs, state):
        return self.rnn(inputs)


class BatchFirst(Elman):
    def forward(self, inputs, state):
        return super().forward(inputs.transpose(0, 1), state)


class KeepsItsOwnState(Elman):
    calls = 0

    def forward(self, inputs, state):
        self.calls += 1
        return super().forward(inputs + self.calls, state)


class Turning(nn.Module):
    """Its recurrent weight is complex, and stored by columns."""

    def __init__(self, input_size, hidden_size, layers):
        super().__init__()
        self.feed = nn.Linear(input_size, hidden_size)
        random = torch.randn(hidden_size, hidden_size, dtype=torch.complex64)
        self.turn = nn.Parameter(torch.linalg.qr(random)[0])

    def initial_state(self):
        return torch.zeros(len(self.turn))

    def forward(self, inputs, state):
        turn = (self.turn @ self.turn).real
        states = [state := torch.tanh(x + state @ turn) for x in self.feed(inputs)]
        return torch.stack(states), state
