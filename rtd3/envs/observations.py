"""From an observation of any supported space to one flat float32 vector."""

import dataclasses
import enum
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from rtd3.envs.values import untracked
from rtd3.errors import Rtd3Error, suggest

GOAL_KEYS = ("achieved_goal", "desired_goal")
_UNSUPPORTED = "unsupported "


def _plain_key(key: Any) -> str | int:
    """A Dict's key in a form that any file can hold."""
    if isinstance(key, enum.Enum):
        return _plain_key(key.value)
    return int(key) if isinstance(key, int | np.integer) else str(key)


def child(parent: Any, key: str | int) -> Any:
    """`parent[key]`, where `parent` is part of an observation or its space, with its own keys."""
    try:
        return parent[key]
    except KeyError:
        return {_plain_key(own): value for own, value in parent.items()}[key]


@dataclass(frozen=True)
class Leaf:
    """One array of the observation, and how it becomes numbers."""

    path: list[str | int]
    shape: list[int]
    dtype: str
    # For Discrete and MultiDiscrete, which become one-hot: each element's (start, count).
    categories: list[list[int]] | None = None
    # The flat indices of the elements that `env.keep` leaves; None is all.
    kept: list[int] | None = None
    # Subtracted from wide types before the cast, so that 1e6 + 0.001 survives float32.
    origin: list[float] | None = None

    @property
    def name(self) -> str:
        return ".".join(["obs", *map(str, self.path)])

    @cached_property
    def kept_shape(self) -> tuple[int, ...]:
        return tuple(self.shape) if self.kept is None else (len(self.kept),)

    @cached_property
    def size(self) -> int:
        if self.categories is None:
            return math.prod(self.kept_shape)
        return sum(count for _, count in self.categories)

    @cached_property
    def _arrays(self) -> tuple[tuple[int, ...], Any, Any]:
        kept, origin = (None if x is None else np.array(x) for x in (self.kept, self.origin))
        return tuple(self.shape), kept, origin

    @cached_property
    def one_hot(self) -> tuple[np.ndarray, np.ndarray]:
        """For each column of the one-hot code: the element that it tests, and for which value."""
        columns = [
            (element, start + offset)
            for element, (start, count) in enumerate(self.categories or [])
            for offset in range(count)
        ]
        elements, values = np.array(columns).T
        return elements, values

    def read(self, obs: Any) -> np.ndarray:
        """The kept elements, flat. `obs` may hold all the elements, or the kept ones alone."""
        try:
            for key in self.path:
                obs = child(obs, key)
            value = obs if type(obs) is np.ndarray else np.asarray(untracked(obs))
        except (KeyError, IndexError, TypeError, ValueError):
            raise Rtd3Error(f"The observation has no array {self.name}: got {obs!r:.200}") from None
        if value.dtype.kind not in "fiub":
            raise Rtd3Error(f"{self.name} must hold numbers: got {obs!r:.200}")
        shape, kept, _ = self._arrays
        if value.shape == shape or value.shape == self.kept_shape or _only_ones(value.shape, shape):
            is_whole = kept is not None and value.size == math.prod(shape)
            return value.take(kept) if is_whole else value.ravel()
        raise Rtd3Error(
            f"{self.name} has the shape {value.shape}, but its space has {shape}. "
            "Make the observation and the observation_space agree."
        )

    def typed(self, obs: Any) -> np.ndarray:
        """The kept elements in the space's dtype and shape, as an ONNX file takes them."""
        self.encode(obs)  # Refuses NaN, which would stay in the state for good.
        value = self.read(obs)
        with np.errstate(all="ignore"):
            typed = value.astype(self.dtype)
        if typed.dtype.kind != "f" and (typed != value).any():
            raise Rtd3Error(self.wrong_dtype(value.dtype))
        return typed.reshape(self.kept_shape)

    def wrong_dtype(self, found: np.dtype[Any]) -> str:
        return (
            f"{self.name} has the dtype {found}, but its space has {self.dtype}. "
            "Make them agree before training: an exported policy takes the space's."
        )

    def encode_many(self, values: np.ndarray) -> np.ndarray:
        """`encode` for stored values `[..., *kept_shape]`, which need no checks."""
        flat = values.reshape(*values.shape[: values.ndim - len(self.kept_shape)], -1)
        if self.categories is not None:
            elements, wanted = self.one_hot
            return np.asarray(flat[..., elements] == wanted, np.float32)
        return np.asarray(flat if self.origin is None else flat - self.origin, np.float32)

    def encode(self, obs: Any) -> np.ndarray:
        value = self.read(obs)
        if self.categories is not None:
            elements, values = self.one_hot
            code = value[elements] == values
            if np.count_nonzero(code) != len(value):
                raise Rtd3Error(f"{self.name} is {value.tolist()}, which is outside its space.")
            return code.astype(np.float32)
        origin = self._arrays[2]
        if origin is None and value.dtype == np.float32:
            flat = value.copy()
        else:
            with np.errstate(all="ignore"):
                flat = (value if origin is None else value - origin).astype(np.float32)
        finite = np.isfinite(flat)
        if np.count_nonzero(finite) != len(flat):
            bad = int(finite.argmin())
            index = bad if self.kept is None else self.kept[bad]
            raise Rtd3Error(
                f"The observation {self.name}[{index}] is {value[bad]}. "
                "It must be finite: fix it at its source, or leave it out with env.keep."
            )
        return flat


def _only_ones(shape: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Whether two shapes differ in nothing but dimensions of size one."""
    return [n for n in shape if n != 1] == [n for n in other if n != 1]


@dataclass(frozen=True)
class ObservationLayout:
    """`leaves` feed the encoder. `goal_leaves`, only there under hindsight, feed the heads."""

    leaves: list[Leaf]
    goal_leaves: list[Leaf]

    @classmethod
    def of(
        cls, space: spaces.Space[Any], keep: list[Any] | None = None, goals: bool = False
    ) -> "ObservationLayout":
        every = list(_leaves(space, []))
        leaves = every if keep is None else _keep(every, keep, has_goals(space))
        goal_leaves = [leaf for leaf in every if goals and leaf.path[0] == "desired_goal"]
        leaves = [leaf for leaf in leaves if not (goals and leaf.path[0] == "desired_goal")]
        for leaf in leaves:
            if leaf.dtype.startswith(_UNSUPPORTED):
                raise Rtd3Error(
                    f"{leaf.name} is an {leaf.dtype} space. Use Box, Discrete, MultiDiscrete, "
                    "MultiBinary, Dict and Tuple of Gymnasium, or leave it out with env.keep."
                )
        if not sum(leaf.size for leaf in leaves):
            raise Rtd3Error(f"Nothing is left to observe of {space} with env.keep={keep}.")
        return cls(leaves, goal_leaves)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "ObservationLayout":
        return cls(*([Leaf(**leaf) for leaf in values[key]] for key in ("leaves", "goal_leaves")))

    def centred_on(self, observations: Iterable[Any]) -> "ObservationLayout":
        """This layout with an origin, their median, for each leaf that float32 might round."""
        leaves = self.leaves + self.goal_leaves
        readings = []
        for obs in observations:
            _encode(leaves, obs)  # Refuses NaN.
            readings.append([leaf.read(obs).astype(float) for leaf in leaves])
        centred = [
            leaf
            if leaf.categories is not None or np.can_cast(leaf.dtype, np.float32)
            else dataclasses.replace(leaf, origin=np.median(values, axis=0).tolist())
            for leaf, values in zip(leaves, zip(*readings, strict=True), strict=True)
        ]
        return ObservationLayout(centred[: len(self.leaves)], centred[len(self.leaves) :])

    @property
    def size(self) -> int:
        return sum(leaf.size for leaf in self.leaves)

    @property
    def goal_size(self) -> int:
        return sum(leaf.size for leaf in self.goal_leaves)

    def encode(self, obs: Any) -> np.ndarray:
        """A new array, so an environment may reuse its own."""
        return _encode(self.leaves, obs)

    def encode_goal(self, obs: Any) -> np.ndarray | None:
        return _encode(self.goal_leaves, obs) if self.goal_leaves else None


def _encode(leaves: list[Leaf], obs: Any) -> np.ndarray:
    if len(leaves) == 1:
        return leaves[0].encode(obs)
    return np.concatenate([leaf.encode(obs) for leaf in leaves])


def describe_column(leaves: list[Leaf], column: int, value: float) -> str:
    """A number of the encoded vector, by the name and in the units that the environment gave it."""
    for leaf in leaves:
        if column < leaf.size:
            index = leaf.kept[column] if leaf.kept and not leaf.categories else column
            value += leaf.origin[column] if leaf.origin else 0
            return f"{leaf.name}[{index}] was {value:.6g}"
        column -= leaf.size
    raise IndexError(column)


def has_goals(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Dict) and all(key in space.spaces for key in GOAL_KEYS)


def _leaves(space: spaces.Space[Any], path: list[str | int]) -> Iterator[Leaf]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        children = space.spaces
        for key, part in children.items() if isinstance(children, dict) else enumerate(children):
            yield from _leaves(part, [*path, _plain_key(key)])
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        yield Leaf(path, [int(n) for n in space.shape], str(space.dtype))
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        categories = np.stack([np.ravel(space.start), np.ravel(counts)], axis=1).tolist()
        yield Leaf(path, list(np.shape(counts)), str(space.dtype), categories)
    else:
        # Refused only if it is kept, so that env.keep can leave it out.
        yield Leaf(path, [], f"{_UNSUPPORTED}{type(space).__name__}")


def _keep(leaves: list[Leaf], keep: list[Any], goals: bool) -> list[Leaf]:
    """The leaves that `env.keep` names. An entry is a path, which may end in an element's index."""
    whole: set[str] = set()
    elements: dict[str, list[int]] = {}
    for entry in keep:
        name = f"obs.{entry}"
        if goals and type(entry) is int:
            name = f"obs.observation.{entry}"
            whole.update(leaf.name for leaf in leaves if leaf.path[0] in GOAL_KEYS)
        below = [leaf.name for leaf in leaves if f"{leaf.name}.".startswith(f"{name}.")]
        parent, _, index = name.rpartition(".")
        sizes = [math.prod(leaf.shape) for leaf in leaves if leaf.name == parent]
        if below:
            whole.update(below)
        elif sizes and index.isdecimal() and int(index) < sizes[0]:
            if int(index) in elements.setdefault(parent, []):
                raise Rtd3Error(f"env.keep={keep} names {entry} twice. Name each index once.")
            elements[parent].append(int(index))
        elif sizes:
            raise Rtd3Error(
                f"env.keep={keep}: {parent} has no index {entry}. "
                f"Use indices from 0 to {sizes[0] - 1}."
            )
        else:
            keys = [leaf.name.removeprefix("obs.") for leaf in leaves]
            raise Rtd3Error(
                f"env.keep={keep}: the observation has no key {entry}.{suggest(str(entry), keys)} "
                f"Its keys are {', '.join(keys)}; KEY.3 keeps one element."
            )
    return [
        leaf if leaf.name in whole else _narrowed(leaf, elements[leaf.name])
        for leaf in leaves
        if leaf.name in whole or leaf.name in elements
    ]


def _narrowed(leaf: Leaf, kept: list[int]) -> Leaf:
    categories = leaf.categories and [leaf.categories[index] for index in kept]
    return dataclasses.replace(leaf, kept=kept, categories=categories)
