"""One array of an action, and the numbers that stand for it inside."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rtd3.envs.choices import Choices
from rtd3.errors import Rtd3Error

# People write the largest float for "no bound".
_PRACTICALLY_INFINITE = 1e30


class Part(NamedTuple):
    suffix: str  # of its name in an ONNX file
    leaf: "ActionLeaf"
    columns: slice  # inside


class BaseActions:
    """Actions have a leading axis, until `rows` gives each as an environment takes it."""

    @cached_property
    def continuous(self: Any) -> int:
        """The number of leading columns that are no choice's."""
        return int(self.size - self.choices.size)

    @cached_property
    def parts(self: Any) -> list[Part]:
        return [Part("", self, slice(0, self.size))]

    def split(self, action: Any) -> list[Any]:
        """The array of each of the `parts`."""
        return [action]

    def join(self, values: list[Any]) -> Any:
        return values[0]

    def greedy(self: Any, output: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        """The inner action that a head's output stands for."""
        numbers = output[:, : self.continuous]
        if not self.choices:
            return numbers
        picked: np.ndarray = self.choices.best(output[:, self.continuous :], mask)
        return np.concatenate((numbers, picked), axis=1) if self.continuous else picked

    def single(self: Any, inner: np.ndarray) -> Any:
        """The environment's action for `[1, size]`."""
        return self.rows(self.apply(inner)[0])[0]

    def rows(self, actions: Any) -> Any:
        return actions


@dataclass(frozen=True)
class BoxActions(BaseActions):
    """Inside, an action has a number in [-1, 1] for each dimension whose bounds differ."""

    shape: list[int]
    dtype: str
    low: list[float]
    high: list[float]
    choices = Choices(())

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.low, np.float64), np.array(self.high, np.float64)

    @cached_property
    def free(self) -> np.ndarray:
        return np.flatnonzero(np.less(*self.bounds))

    @cached_property
    def centre(self) -> np.ndarray:
        return (self.bounds[0] + self.bounds[1]) / 2

    @cached_property
    def radius(self) -> np.ndarray:
        return (self.bounds[1] - self.bounds[0]) / 2

    @cached_property
    def source(self) -> np.ndarray:
        """The inner index of each dimension. A fixed one has no radius, so any index serves."""
        source = np.zeros(len(self.low), np.int64)
        source[self.free] = np.arange(self.size)
        return source

    @cached_property
    def whole_numbers(self) -> bool:
        return np.dtype(self.dtype).kind != "f"

    @cached_property
    def coarse(self) -> bool:
        """Whether the cast to the space's dtype changes an action noticeably."""
        if self.whole_numbers:
            return True
        step = np.finfo(self.dtype).eps * (np.abs(self.centre) + self.radius)
        return bool((step > 1e-6 * self.radius)[self.free].any())

    @property
    def size(self) -> int:
        return len(self.free)

    def apply(self, inner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The environment's actions for `[B, size]`, and the inner ones that these really are."""
        low, high = self.bounds
        spread = inner if self.size == len(low) else inner.take(self.source, axis=1)
        action = spread * self.radius + self.centre
        if self.whole_numbers:
            action = np.rint(action)
        with np.errstate(under="ignore"):
            action = np.minimum(np.maximum(action, low), high).astype(self.dtype)
        return action.reshape(-1, *self.shape), self.inner(action) if self.coarse else inner

    def inner(self, action: np.ndarray) -> np.ndarray:
        offset = action.reshape(len(action), -1) - self.centre
        return np.asarray(offset[:, self.free] / self.radius[self.free], np.float32)

    def rows(self, actions: np.ndarray) -> Any:
        return actions if self.shape else [x[..., 0] for x in actions[:, None]]


@dataclass(frozen=True)
class DiscreteActions(BaseActions):
    """Inside, an action is one-hot."""

    size: int
    start: int
    dtype: str

    @cached_property
    def choices(self) -> Choices:
        return Choices((self.size,))

    @property
    def shape(self) -> list[int]:
        return []

    @property
    def starts(self) -> list[int]:
        return [self.start]

    def greedy(self, output: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        if mask is not None:
            return self.choices.best(output, mask)
        return np.equal(output.argmax(axis=1, keepdims=True), self._indices).astype(np.float32)

    def apply(self, inner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (self.start + inner.argmax(axis=1)).astype(self.dtype), inner

    def inner(self, action: np.ndarray) -> np.ndarray:
        return np.equal(action[:, None], self.start + self._indices).astype(np.float32)

    @cached_property
    def _indices(self) -> np.ndarray:
        return np.arange(self.size)


@dataclass(frozen=True)
class MultiActions(BaseActions):
    """MultiDiscrete or MultiBinary. Inside, each element has a one-hot code of its own."""

    shape: list[int]
    counts: list[int]
    starts: list[int]
    dtype: str

    @cached_property
    def choices(self) -> Choices:
        return Choices(tuple(self.counts))

    @property
    def size(self) -> int:
        return self.choices.size

    def apply(self, inner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        action = (self.choices.picks(inner) + self.starts).astype(self.dtype)
        return action.reshape(-1, *self.shape), inner

    def inner(self, action: np.ndarray) -> np.ndarray:
        return self.choices.code(action.reshape(len(action), -1).astype(int) - self.starts)


ActionLeaf = BoxActions | DiscreteActions | MultiActions


def leaf_of(space: spaces.Space[Any]) -> ActionLeaf:
    if isinstance(space, spaces.Discrete):
        return DiscreteActions(int(space.n), int(space.start), str(space.dtype))
    if isinstance(space, spaces.MultiBinary):
        space = spaces.MultiDiscrete(np.full(space.shape, 2), np.int8)
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.size:
        counts, starts = space.nvec.ravel().tolist(), space.start.ravel().tolist()
        return MultiActions([int(n) for n in space.shape], counts, starts, str(space.dtype))
    if not isinstance(space, spaces.Box):
        raise Rtd3Error(
            f"The action space {space} is not supported. Use Box, Discrete, MultiDiscrete, "
            "MultiBinary, or a Dict or a Tuple of them, or map one of these onto yours with a "
            "gymnasium.ActionWrapper in env.wrappers."
        )
    low, high = (bound.astype(np.float64).ravel() for bound in (space.low, space.high))
    if not (np.abs([low, high]) < _PRACTICALLY_INFINITE).all():
        raise Rtd3Error(
            f"The action space {space} has infinite bounds, and the actor needs finite ones. "
            "In the environment or a wrapper, set the range that makes sense, such as "
            f"self.action_space = gymnasium.spaces.Box(-1.0, 1.0, {space.shape})."
        )
    if not (low < high).any():
        raise Rtd3Error(f"The action space {space} leaves nothing to choose. Widen its bounds.")
    return BoxActions([int(n) for n in space.shape], str(space.dtype), low.tolist(), high.tolist())


def leaf_from_dict(values: dict[str, Any]) -> ActionLeaf:
    kind = (
        BoxActions if "low" in values else MultiActions if "counts" in values else DiscreteActions
    )
    return kind(**values)
