"""The sizes of an LRU's steps.

Adam moves each weight about as far. But a slow unit adds its input up over hundreds of steps, so
such a move changes it many times as much as a quick one, and wipes out the level that it held.
"""

import torch
from torch import Tensor

from rtd3.algos.running import RunningMeans
from rtd3.nets.encoder import AnyEncoder
from rtd3.nets.lru import LRUCore, LRULayer

_LEAST_SQUARE = 0.04  # of a unit
_SLOWEST, _RINGING = 0.04, 0.3  # shares of a step of its feed, for a unit of size 1


class LruSteps:
    def __init__(self, encoder: AnyEncoder, running: RunningMeans) -> None:
        cores = [x for x in encoder.modules() if type(x) is LRUCore and encoder.branches]
        self._layers: list[LRULayer] = [layer for core in cores for layer in core.layers]
        self._running = running

    def shares(self, states: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each weight, and the share of the optimiser's step that it keeps. Each unit then changes,
        and is read, by a like share of its own size in `states`, which end with the LRU's."""
        shares, stop = list[tuple[Tensor, Tensor]](), states.shape[1]
        for i, layer in enumerate(reversed(self._layers)):
            units, stop = states[:, stop - layer.size : stop].detach(), stop - layer.size - 1
            size = (self._running(f"lru{i}", units.square().mean(dim=0)) + _LEAST_SQUARE).sqrt()
            level = (layer.pace / 6).sqrt().clamp(min=_SLOWEST)
            response = torch.where(layer.frequency == 0, level, _RINGING).repeat_interleave(2)
            fed = (size * response).clamp(max=1)
            heard, read = fed[:, None] * layer.hears, 1 / size
            shares += (layer.feed, heard), (layer.bias, fed), (layer.readout.weight, read)
        return shares
