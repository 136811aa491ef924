"""`Choices` on tensors."""

import torch
from torch import Tensor
from torch.nn import functional as F

from rtd3.spaces.choices import FORBIDDEN, Choices


def legal(scores: Tensor, mask: Tensor | None) -> Tensor:
    return scores if mask is None else torch.where(mask, scores, FORBIDDEN)


def best(choices: Choices, scores: Tensor) -> Tensor:
    """One-hot, choice by choice."""
    codes = [F.one_hot(run.argmax(dim=-1), run.shape[-1]) for run in choices.split(scores)]
    return _joined(codes).to(scores.dtype)


def means(choices: Choices, values: Tensor) -> Tensor:
    """For each option, the mean over those of its choice."""
    if len(choices) == 1:
        return values.mean(dim=-1, keepdim=True)
    return _joined([x.mean(dim=-1, keepdim=True).expand_as(x) for x in choices.split(values)])


def cross_entropy(choices: Choices, scores: Tensor, taken: Tensor, mask: Tensor | None) -> Tensor:
    """`[N]`: of the one-hot options `taken`, under a softmax over each choice's legal scores."""
    runs = [run.log_softmax(dim=-1) for run in choices.split(legal(scores, mask))]
    return -(_joined(runs) * taken).sum(dim=1)


def _joined(runs: list[Tensor]) -> Tensor:
    return torch.cat([run.flatten(-2) for run in runs], dim=-1)
