"""The edge between the environment's actions and the vectors that the agent uses inside."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from rtd3.errors import Rtd3Error

# People write the largest float for "no bound".
_PRACTICALLY_INFINITE = 1e30


class _Batched:
    """Actions have a leading axis, until `rows` gives each as an environment takes it."""

    def single(self: Any, inner: np.ndarray) -> Any:
        """The environment's action for `[1, size]`."""
        return self.rows(self.apply(inner)[0])[0]


@dataclass(frozen=True)
class BoxActions(_Batched):
    """Inside, an action has a number in [-1, 1] for each dimension whose bounds differ."""

    shape: list[int]
    dtype: str
    low: list[float]
    high: list[float]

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

    def greedy(self, output: np.ndarray) -> np.ndarray:
        return output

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
class DiscreteActions(_Batched):
    """Inside, an action is one-hot."""

    size: int
    start: int
    dtype: str

    def greedy(self, output: np.ndarray) -> np.ndarray:
        return np.equal(output.argmax(axis=1, keepdims=True), self._indices).astype(np.float32)

    def apply(self, inner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (self.start + inner.argmax(axis=1)).astype(self.dtype), inner

    def inner(self, action: np.ndarray) -> np.ndarray:
        return np.equal(action[:, None], self.start + self._indices).astype(np.float32)

    def rows(self, actions: np.ndarray) -> Any:
        return actions

    @cached_property
    def _indices(self) -> np.ndarray:
        return np.arange(self.size)


Actions = BoxActions | DiscreteActions


def actions_of(space: spaces.Space[Any]) -> Actions:
    if isinstance(space, spaces.Discrete):
        return DiscreteActions(int(space.n), int(space.start), str(space.dtype))
    if not isinstance(space, spaces.Box):
        raise Rtd3Error(
            f"The action space {space} is not supported. Use a Box or a Discrete space, "
            "or map one onto yours with a gymnasium.ActionWrapper in env.wrappers."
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


def actions_from_dict(values: dict[str, Any]) -> Actions:
    return BoxActions(**values) if "low" in values else DiscreteActions(**values)
