"""Holding a policy near the actions in its replay, where its values have been tested.

TD3+BC weighs its pull by the size of the values. Here their slope does,
so that the leash is a distance, whatever the task.
"""

import torch
from torch import Tensor

from rtd3.envs.choices import Choices
from rtd3.nets.choices import legal, log_chances

_LEAST_SLOPE = 0.02  # Critics that know nothing yet must not let go.
# For options: the gap in value that makes one e times as likely, and the pull of a leash of 1.
SOFTNESS, _PULL = 0.05, 0.02


def pull(action: Tensor, taken: Tensor, value: Tensor, weight: Tensor, leash: float) -> Tensor:
    """A loss that balances a typical slope of `value` where `action` is `leash` from `taken`."""
    (slopes,) = torch.autograd.grad(value.sum(), action, retain_graph=True)
    slope = (slopes.abs().mean(dim=1) * weight).sum().clamp(min=_LEAST_SLOPE)
    return slope / (2 * leash) * (action - taken).square().sum(dim=1)


def surprise(choices: Choices, scores: Tensor, taken: Tensor, mask: Tensor | None) -> Tensor:
    return -(log_chances(choices, legal(scores, mask)) * taken).sum(dim=1)


def conservative(
    choices: Choices, q: Tensor, taken: Tensor, mask: Tensor | None, leash: float
) -> Tensor:
    """For values of options: CQL's loss, which lowers those not taken."""
    return _PULL / leash * SOFTNESS * surprise(choices, q / SOFTNESS, taken, mask)
