"""From images to a few features each, which the encoder reads beside the other inputs."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rtd3.nets.inputs import Tensors, squash
from rtd3.spaces.images import Image

_PATCHES = 12  # along each side, so that the cost grows with the pixels and no faster
_PER_PATCH, _PER_FIELD, _PER_CELL = 16, 32, 16  # channels
# The features move little from frame to frame, and no statistics could follow them as they learn.
CHANGE_GAIN = 3.0


class Pixels(nn.Module):
    """Two convolutions. What stays the same in all frames is taken off before them."""

    mean: Tensor
    scale: Tensor

    def __init__(self, height: int, width: int, channels: int, unbounded: bool) -> None:
        super().__init__()
        self.unbounded = unbounded
        self.register_buffer("mean", torch.full((height, width, channels), 128.0))
        self.register_buffer("scale", torch.tensor(1 / 64))
        patch = math.ceil(height / _PATCHES), math.ceil(width / _PATCHES)
        padding = (-height % patch[0] + 1) // 2, (-width % patch[1] + 1) // 2
        self.patches = nn.Conv2d(channels, _PER_PATCH, patch, patch, padding)
        self.fields = nn.Conv2d(_PER_PATCH, _PER_FIELD, 3, 2, 1)
        with torch.no_grad():
            self.size = self(self.mean[None]).shape[1]

    def fit(self, mean: Tensor, deviation: float) -> None:
        self.mean.copy_(mean)
        self.scale.fill_(1 / deviation)

    def forward(self, frames: Tensor) -> Tensor:
        x = frames.float().sub(self.mean).mul_(self.scale)
        x = (squash(x) if self.unbounded else x).permute(0, 3, 1, 2)
        x = self.fields(self.patches(x).relu_()).relu_()
        return x.permute(0, 2, 3, 1).flatten(1)


class Symbols(nn.Module):
    """A learnt code for each cell: all of them in their places, and what is anywhere in view."""

    offsets: Tensor

    def __init__(self, height: int, width: int, channels: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(channels * 256, _PER_CELL) / math.sqrt(channels))
        self.register_buffer("offsets", 256 * torch.arange(channels), persistent=False)
        self.size = (height * width + 1) * _PER_CELL

    def forward(self, frames: Tensor) -> Tensor:
        symbols = frames.flatten(1, 2).long() + self.offsets
        codes = self.table.index_select(0, symbols.flatten()).view(*symbols.shape, -1)
        cells = codes.sum(dim=2).relu_()
        anywhere = cells.amax(dim=1) * math.sqrt(cells.shape[1])
        return torch.cat([cells.flatten(1), anywhere], dim=1)


class Stem(nn.Module):
    def __init__(self, image: Image, features: int) -> None:
        super().__init__()
        self.image = image
        self.body = (
            Symbols(*image.sides) if image.symbols else Pixels(*image.sides, image.unbounded)
        )
        self.out = nn.Linear(self.body.size, features)

    def upright(self, frames: Tensor) -> Tensor:
        """`[N, height, width, channels]`"""
        frames = frames.reshape(-1, *self.image.stacked_shape)
        return frames.permute(0, *(1 + axis for axis in self.image.order)).flatten(3)

    def forward(self, frames: Tensor) -> Tensor:
        leading = frames.shape[: -len(self.image.shape)]
        if self.image.symbols and len(leading) > 1 and frames.is_cpu:
            # The windows of a batch show the same few grids again and again.
            rows = frames.reshape(-1, self.image.size).numpy().view(f"V{self.image.size}")[:, 0]
            _, first, which = np.unique(rows, return_index=True, return_inverse=True)
            distinct = self(frames.flatten(0, len(leading) - 1)[torch.from_numpy(first)])
            return torch.unflatten(distinct.index_select(0, torch.from_numpy(which)), 0, leading)
        x = self.out(self.body(self.upright(frames)))
        return F.layer_norm(x, x.shape[-1:]).reshape(*leading, x.shape[-1])


class Stems(nn.Module):
    def __init__(self, images: Sequence[Image], features: int) -> None:
        super().__init__()
        self.each = nn.ModuleList(Stem(image, features) for image in images)
        self.names, self.size = [image.name for image in images], len(images) * features

    def forward(self, obs: Tensors) -> Tensor:
        pairs = zip(self.each, self.names, strict=True)
        return torch.cat([stem(obs[name]) for stem, name in pairs], dim=-1)
