"""Each step's share of an update."""

import torch
from torch import Tensor

from rtd3.algos.running import RunningMeans


def by_value(q: Tensor, running: RunningMeans) -> Tensor:
    """`[N]`, at most 1, for the values `[critics, N]`.

    Where the plant is badly upset, values and their errors are many times those near its set point,
    and would take all the networks' precision. So a step counts for less, the farther its value
    lies below the median. That weight ignores what followed the step, and so biases no value.
    """
    values = q.detach().view(-1, q.shape[-1]).mean(dim=0)
    ordered = values.sort().values
    median = running("median value", ordered[len(ordered) // 2])
    spread = running("high value", ordered[len(ordered) * 9 // 10]) - median + 1e-3
    return torch.reciprocal(1 + (median - values).relu() / spread)
