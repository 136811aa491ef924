"""The leaves of an observation that a stem reads."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from gymnasium import spaces

from rtd3.spaces import trees
from rtd3.spaces.leaves import Leaf

# A grid up to this long whose values stay this low holds symbols, and no brightness.
_LONGEST_GRID, _SYMBOLS = 32, 32
_BRIGHTNESS = ((0, 1), (0, 255), (-1, 1))  # the ranges in which float pictures come
_LEAST_SIDE, _MOST_CHANNELS = 16, 4  # of a float picture
_ALIKE = 0.4  # the correlation of neighbours in a picture; a dot of 2 by 2 has 0.5


@dataclass
class Image(Leaf):
    """Two axes, or three with the channels at one end, or a stack of those with three."""

    symbols: bool = False
    unbounded: bool = False  # Its space allows far values, as a depth map has for the sky.

    def __post_init__(self) -> None:
        super().__post_init__()
        self.stored_dtype = "uint8" if self.dtype == "uint8" else "float32"
        # With four axes, of which the first counts the frames.
        self.stacked_shape = self.shape if len(self.shape) == 4 else [1, *self.shape, 1][:4]
        # Of those axes: the height, the width, the frames and each frame's channels.
        channels_first = self.stacked_shape[1] < self.stacked_shape[3]
        self.order = (2, 3, 0, 1) if channels_first else (1, 2, 0, 3)
        height, width, frames, channels = (self.stacked_shape[axis] for axis in self.order)
        self.sides = height, width, frames * channels

    def judged_by(self, values: np.ndarray) -> "Image":
        """The space does not tell: MiniGrid declares values up to 255, and uses eleven."""
        is_grid = self.dtype == "uint8" and max(self.sides[:2]) <= _LONGEST_GRID
        return dataclasses.replace(self, symbols=bool(is_grid and values.max() < _SYMBOLS))

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Values as read, `[..., elements]`, to `[..., *shape]` in the stored dtype."""
        if self.dtype != "uint8":
            values = super().encode(values)
        elif values.dtype != np.uint8:
            values = self.cast(values)
        return values.reshape(*values.shape[:-1], *self.shape)


def _candidate(leaf: Leaf) -> Image | None:
    whole = leaf.kept is None and leaf.categories is None and not leaf.is_base
    fits = whole and len(leaf.shape) in (2, 3, 4) and 0 not in leaf.shape
    return Image(leaf.path, leaf.shape, leaf.dtype) if fits else None


def declared_image(leaf: Leaf, observations: spaces.Space) -> Image | None:
    """The leaf as an image, if its space says that it is one."""
    image, space = _candidate(leaf), trees.at(observations, leaf.path)
    if not image or leaf.dtype == "uint8":
        return image
    if not (isinstance(space, spaces.Box) and leaf.dtype.startswith("float")):
        return None
    ranged = any((space.low == a).all() and (space.high == b).all() for a, b in _BRIGHTNESS)
    coloured = len(leaf.shape) > 2 and image.stacked_shape[image.order[3]] <= _MOST_CHANNELS
    return image if ranged and coloured and min(image.sides[:2]) >= _LEAST_SIDE else None


def evident_image(leaf: Leaf, values: np.ndarray) -> Image | None:
    """The leaf as an image, if it is large, and in `[N, elements]` neighbours are alike along both
    sides. In a table they are so along one at most."""
    image = _candidate(leaf)
    if not image or min(image.sides[:2]) < 2 * _LEAST_SIDE:
        return None
    x = np.moveaxis(values.reshape(-1, *image.stacked_shape), 0, -1).transpose(*image.order, 4)
    x = x - x.mean(axis=(0, 1), dtype=float)
    alike = min((x[1:] * x[:-1]).mean(), (x[:, 1:] * x[:, :-1]).mean())
    return dataclasses.replace(image, unbounded=True) if alike > _ALIKE * (x * x).mean() else None
