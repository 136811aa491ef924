"""A copy of the networks that act, for whoever acts apart from the learner."""

import pickle

import numpy as np
import torch
from torch import nn

from rtd3.nets.policy_net import PolicyNet, Sizes
from rtd3.settings import ModelSettings
from rtd3.spaces.layout import Layout


def acting_nets(nets: list[nn.Module]) -> nn.ModuleList:
    """The policy's `freedom` travels with their weights."""
    together = nn.ModuleList(nets)
    together.register_buffer("freedom", torch.ones((), dtype=torch.float64))
    return together


class Replica:
    def __init__(self, model: ModelSettings, layout: Layout, count: int) -> None:
        """Of so many networks: the policy, and the other encoders whose states are stored."""
        net = PolicyNet(Sizes.of(layout), model)
        others = [net.new_encoder() for _ in range(count - 1)]
        self.nets = acting_nets([net, *others])
        self._weights = _views(self.nets)

    def take(self, weights: bytes) -> None:
        for own, new in zip(self._weights, pickle.loads(weights), strict=True):
            own[...] = new


def _views(nets: nn.Module) -> list[np.ndarray]:
    return [x.cpu().numpy() for x in nets.state_dict().values()]


def weights_of(nets: nn.Module) -> bytes:
    """Packed once, for all replicas."""
    return pickle.dumps(_views(nets))
