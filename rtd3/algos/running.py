"""Means over the latest updates. They stay on the device, and are saved with the learner."""

from typing import Any

import torch
from torch import Tensor

_RATE = 0.02  # the newest value's share


class RunningMeans:
    def __init__(self, device: torch.device) -> None:
        self._device, self._counts, self._means = device, dict[str, int](), dict[str, Tensor]()

    def __call__(self, name: str, value: Tensor) -> Tensor:
        """The mean of that name, once it has taken `value` in."""
        value, self._counts[name] = value.detach(), self._counts.get(name, 0) + 1
        rate = max(1 / self._counts[name], _RATE)
        self._means[name] = self._means.get(name, value).lerp(value, rate)
        return self._means[name]

    def state_dict(self) -> dict[str, Any]:
        return {name: [self._counts[name], x] for name, x in self._means.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._counts = {name: count for name, (count, _) in state.items()}
        self._means = {name: x.to(self._device, copy=True) for name, (_, x) in state.items()}
