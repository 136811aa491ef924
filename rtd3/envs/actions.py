"""The edge between the environment's actions and the vectors that the agent uses inside.

There, the continuous numbers come first, and then a one-hot code for each discrete choice.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from gymnasium import spaces

from rtd3.envs.action_leaves import ActionLeaf, BaseActions, Part, leaf_from_dict, leaf_of
from rtd3.envs.choices import Choices
from rtd3.errors import Rtd3Error

Path = list[str | int]  # a Dict's keys are text, and a Tuple's are numbers


@dataclass(frozen=True)
class NestedActions(BaseActions):
    """A Dict or a Tuple."""

    paths: list[Path]
    leaves: list[ActionLeaf]

    @cached_property
    def size(self) -> int:
        return sum(leaf.size for leaf in self.leaves)

    @cached_property
    def choices(self) -> Choices:
        return Choices(tuple(count for leaf in self.leaves for count in leaf.choices.counts))

    @cached_property
    def parts(self) -> list[Part]:
        parts, starts = [], [0, self.continuous]
        for path, leaf in zip(self.paths, self.leaves, strict=True):
            start = starts[kind := bool(leaf.choices)]
            starts[kind] += leaf.size
            parts.append(Part("".join(f".{key}" for key in path), leaf, slice(start, starts[kind])))
        return parts

    def split(self, action: Any) -> list[Any]:
        values = [action] * len(self.paths)
        for index, path in enumerate(self.paths):
            for key in path:
                values[index] = values[index][key]
        return values

    def join(self, values: list[Any]) -> Any:
        return _nested(list(zip(self.paths, values, strict=True)))

    def apply(self, inner: np.ndarray) -> tuple[Any, np.ndarray]:
        actions, inners = zip(*(x.leaf.apply(inner[:, x.columns]) for x in self.parts), strict=True)
        return self.join(list(actions)), self._in_order(inners)

    def inner(self, action: Any) -> np.ndarray:
        pairs = zip(self.leaves, self.split(action), strict=True)
        return self._in_order([leaf.inner(value) for leaf, value in pairs])

    def _in_order(self, inners: Any) -> np.ndarray:
        whole = np.empty((len(inners[0]), self.size), np.float32)
        for part, inner in zip(self.parts, inners, strict=True):
            whole[:, part.columns] = inner
        return whole

    def rows(self, actions: Any) -> Any:
        pairs = zip(self.leaves, self.split(actions), strict=True)
        by_leaf = [leaf.rows(values) for leaf, values in pairs]
        return [self.join(list(row)) for row in zip(*by_leaf, strict=True)]


def _nested(items: list[tuple[Path, Any]]) -> Any:
    if not items[0][0]:
        return items[0][1]
    children = {
        key: _nested([(path[1:], value) for path, value in below])
        for key, below in groupby(items, lambda item: item[0][0])
    }
    return tuple(children.values()) if 0 in children else children


Actions = ActionLeaf | NestedActions


def actions_of(space: spaces.Space[Any]) -> Actions:
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return leaf_of(space)
    paths, leaves = zip(*_leaves(space, []), strict=True)
    return NestedActions(list(paths), list(leaves))


def _leaves(space: spaces.Space[Any], path: Path) -> Iterator[tuple[Path, ActionLeaf]]:
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        yield path, leaf_of(space)
        return
    named = isinstance(space.spaces, dict)
    children: Any = space.spaces if named else dict(enumerate(space.spaces))
    if not children:
        raise Rtd3Error(f"The action space has an empty {type(space).__name__}. Take it out.")
    for key, child in children.items():
        if named and type(key) is not str:
            raise Rtd3Error(f"The action space has the key {key!r}. Make a Dict's keys plain text.")
        yield from _leaves(child, [*path, key])


def actions_from_dict(values: dict[str, Any]) -> Actions:
    if "paths" in values:
        return NestedActions(values["paths"], [*map(leaf_from_dict, values["leaves"])])
    return leaf_from_dict(values)
