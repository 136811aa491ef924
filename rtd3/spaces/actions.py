"""The edge between the environment's actions and the vectors that the agent uses inside.

There, the continuous numbers come first, and then a one-hot code for each discrete choice.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rtd3.errors import Rtd3Error
from rtd3.spaces import trees
from rtd3.spaces.choices import Choices, one_hot_columns

# People write the largest float for "no bound".
_PRACTICALLY_INFINITE = 1e30
_FEW = 8  # numbers, which Python computes quicker than NumPy
_MOST_COMBINATIONS = 150  # Each must be tried on its own, so more would be learnt too slowly.


class Part(NamedTuple):
    path: trees.Path
    leaf: Any  # the `Actions` of one array, with its `shape` and `dtype`
    columns: slice  # inside

    @property
    def suffix(self) -> str:
        """Of its name in an ONNX file."""
        return "".join(f".{key}" for key in self.path)


class Actions(ABC):
    """Actions have a leading axis, until `rows` gives each as an environment takes it.

    The kinds are dataclasses, whose fields are what a checkpoint or an ONNX file stores.
    """

    def __init__(self, continuous: int, counts: list[int]) -> None:
        """`continuous` counts the leading columns, which are no choice's."""
        self.continuous, self.choices = continuous, Choices(tuple(counts))
        self.size = continuous + self.choices.size
        self.parts = [Part([], self, slice(0, self.size))]

    @abstractmethod
    def apply(self, inner: np.ndarray) -> tuple[Any, np.ndarray]:
        """The environment's actions for `[B, size]`, and the inner ones that these really are."""

    @abstractmethod
    def inner(self, action: Any) -> np.ndarray:
        """The inverse of `apply`."""

    @property
    def apart(self) -> "Actions":
        """With a code for each of the environment's choices, to which the `parts` refer."""
        return self

    def from_apart(self, inner: np.ndarray) -> np.ndarray:
        return inner

    def split(self, action: Any) -> list[Any]:
        """The array of each of the `parts`."""
        return [trees.at(action, part.path) for part in self.parts]

    def join(self, values: Any) -> Any:
        return trees.nested([(x.path, y) for x, y in zip(self.parts, values, strict=True)])

    def greedy(self, output: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        """The inner action that a head's output stands for."""
        n = self.continuous
        if not self.choices:
            return output[:, :n]  # A Gaussian actor's deviations follow.
        picked = self.choices.best(output[:, n:], mask)
        return np.concatenate((output[:, :n], picked), axis=1) if n else picked

    def single(self, inner: np.ndarray) -> Any:
        """The environment's action for `[1, size]`."""
        return self.rows(self.apply(inner)[0])[0]

    def rows(self, actions: Any) -> Any:
        return actions


@dataclass
class BoxActions(Actions):
    """Inside, an action has a number in [-1, 1] for each dimension whose bounds differ."""

    shape: list[int]
    dtype: str
    low: list[float]
    high: list[float]

    def __post_init__(self) -> None:
        self.bounds = low, high = np.array(self.low, np.float64), np.array(self.high, np.float64)
        self.centre, self.radius = (low + high) / 2, (high - low) / 2
        self.free = np.flatnonzero(low < high)
        super().__init__(len(self.free), [])
        # The inner index of each dimension. A fixed one has no radius, so any index serves.
        self.source = np.zeros(len(low), np.int64)
        self.source[self.free] = np.arange(self.size)
        self.whole_numbers = np.dtype(self.dtype).kind != "f"
        # Whether the cast to the space's dtype changes an action noticeably.
        self.coarse = self.whole_numbers or self._rounds()
        self._one_row = (1, len(low)) if len(low) <= _FEW and not self.coarse else None
        self._ranges = np.stack([self.radius, self.centre, low, high], axis=1)[:_FEW].tolist()

    def _rounds(self) -> bool:
        step = np.finfo(self.dtype).eps * (np.abs(self.centre) + self.radius)
        return bool((step > 1e-6 * self.radius)[self.free].any())

    def apply(self, inner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if inner.shape == self._one_row:
            numbers = inner.tolist()[0]
            for i, (radius, centre, least, most) in enumerate(self._ranges):
                x = numbers[i] * radius + centre
                numbers[i] = least if x < least else most if x > most else x
            return np.array(numbers, self.dtype).reshape(1, *self.shape), inner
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


class ChoiceActions(Actions):
    """Inside, each element has a one-hot code of its own."""

    shape: list[int]
    counts: list[int]
    starts: list[int]
    dtype: str

    @cached_property
    def one_hot(self) -> tuple[np.ndarray, np.ndarray]:
        return one_hot_columns(self.starts, self.counts)

    def apply(self, inner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        action = (self.choices.picks(inner) + self.starts).astype(self.dtype)
        return action.reshape(-1, *self.shape), inner

    def inner(self, action: np.ndarray) -> np.ndarray:
        elements, values = self.one_hot
        code = np.equal(action.reshape(len(action), -1).take(elements, axis=1), values)
        return code.astype(np.float32)


@dataclass
class DiscreteActions(ChoiceActions):
    size: int
    start: int
    dtype: str

    def __post_init__(self) -> None:
        self.shape, self.counts, self.starts = [], [self.size], [self.start]
        super().__init__(0, self.counts)

    def apply(self, inner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The usual case, kept quick."""
        return (self.start + inner.argmax(axis=1)).astype(self.dtype), inner


@dataclass
class MultiActions(ChoiceActions):
    """MultiDiscrete or MultiBinary."""

    shape: list[int]
    counts: list[int]
    starts: list[int]
    dtype: str

    def __post_init__(self) -> None:
        super().__init__(0, self.counts)


@dataclass
class NestedActions(Actions):
    """A Dict, whose keys are text, or a Tuple."""

    paths: list[trees.Path]
    leaves: list[Actions]

    def __post_init__(self) -> None:
        counts = [count for leaf in self.leaves for count in leaf.choices.counts]
        super().__init__(sum(leaf.continuous for leaf in self.leaves), counts)
        self.parts, starts = [], [0, self.continuous]
        for path, leaf in zip(self.paths, self.leaves, strict=True):
            start = starts[kind := bool(leaf.choices)]
            starts[kind] += leaf.size
            self.parts.append(Part(path, leaf, slice(start, starts[kind])))

    def apply(self, inner: np.ndarray) -> tuple[Any, np.ndarray]:
        actions, whole = [], np.empty(inner.shape, np.float32)
        for _, leaf, columns in self.parts:
            action, whole[:, columns] = leaf.apply(inner[:, columns])
            actions.append(action)
        return self.join(actions), whole

    def inner(self, action: Any) -> np.ndarray:
        inside = sorted(self.parts, key=lambda part: part.columns.start)
        return np.hstack([leaf.inner(trees.at(action, path)) for path, leaf, _ in inside])

    def rows(self, actions: Any) -> Any:
        by_leaf = [leaf.rows(trees.at(actions, path)) for path, leaf, _ in self.parts]
        return [self.join(row) for row in zip(*by_leaf, strict=True)]


@dataclass
class JointActions(Actions):
    """Several choices as one among their combinations, since they may count only together."""

    joined: Actions

    def __post_init__(self) -> None:
        choices = self.joined.choices
        super().__init__(self.joined.continuous, [len(choices.combinations)])
        self.parts = self.joined.parts
        # Each combination's code, as the choices have it apart.
        self.codes = np.eye(choices.size, dtype=np.float32)[choices.combinations].sum(axis=1)

    @property
    def apart(self) -> Actions:
        return self.joined

    def from_apart(self, inner: np.ndarray) -> np.ndarray:
        n = self.continuous
        return np.hstack([inner[:, :n], self.joined.choices.combined(inner[:, n:])])

    def apply(self, inner: np.ndarray) -> tuple[Any, np.ndarray]:
        n = self.continuous
        code = self.codes[inner[:, n:].argmax(axis=1)]
        action, whole = self.joined.apply(np.hstack([inner[:, :n], code]))
        return action, self.from_apart(whole)

    def inner(self, action: Any) -> np.ndarray:
        return self.from_apart(self.joined.inner(action))

    def rows(self, actions: Any) -> Any:
        return self.joined.rows(actions)


def joined_if_few(actions: Actions) -> Actions:
    counts = actions.choices.counts
    is_few = len(counts) > 1 and math.prod(counts) <= _MOST_COMBINATIONS
    return JointActions(actions) if is_few else actions


def actions_of(space: spaces.Space[Any]) -> Actions:
    if not isinstance(space, trees.NESTED):
        return _leaf_of(space)
    for _, part in trees.walk(space):
        if isinstance(part, trees.NESTED) and not part.spaces:
            raise Rtd3Error(f"The action space has an empty {type(part).__name__}. Take it out.")
        if isinstance(part, spaces.Dict) and (odd := [x for x in part if type(x) is not str]):
            raise Rtd3Error(
                f"The action space has the key {odd[0]!r}. Make a Dict's keys plain text."
            )
    paths, leaves = zip(*trees.leaves_of(space), strict=True)
    return NestedActions(list(paths), [*map(_leaf_of, leaves)])


def _leaf_of(space: spaces.Space[Any]) -> Actions:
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


def actions_from_dict(values: dict[str, Any]) -> Actions:
    if "joined" in values:
        return JointActions(actions_from_dict(values["joined"]))
    if "paths" in values:
        return NestedActions(values["paths"], [*map(actions_from_dict, values["leaves"])])
    if "low" in values:
        return BoxActions(**values)
    return MultiActions(**values) if "counts" in values else DiscreteActions(**values)
