"""The leaves of an observation that stay uint8, and that a stem reads."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from rtd3.envs.leaves import Leaf

# A grid up to this long whose values stay this low holds symbols, and no brightness.
_LONGEST_GRID, _SYMBOLS = 32, 32


def is_image(leaf: Leaf) -> bool:
    whole = leaf.kept is None and leaf.categories is None
    return whole and leaf.dtype == "uint8" and len(leaf.shape) in (2, 3) and 0 not in leaf.shape


@dataclass(frozen=True)
class Image(Leaf):
    symbols: bool = False

    @property
    def channels_first(self) -> bool:
        return len(self.shape) == 3 and self.shape[0] < self.shape[2]

    @property
    def sides(self) -> tuple[int, int, int]:
        """The height, the width and the channels."""
        a, b, c = [*self.shape, 1][:3]
        return (b, c, a) if self.channels_first else (a, b, c)

    def judged_by(self, values: np.ndarray) -> "Image":
        """The space does not tell: MiniGrid declares values up to 255, and uses eleven."""
        symbols = max(self.sides[:2]) <= _LONGEST_GRID and values.max() < _SYMBOLS
        return dataclasses.replace(self, symbols=bool(symbols))

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Values as read, `[..., elements]`, to uint8 `[..., *shape]`."""
        if values.dtype != np.uint8:
            return self.cast(values).reshape(*values.shape[:-1], *self.shape)
        return values.reshape(*values.shape[:-1], *self.shape)
