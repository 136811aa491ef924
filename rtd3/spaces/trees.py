"""Dict and Tuple spaces, and their values, as trees whose leaves are arrays."""

import enum
import functools
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np
from gymnasium import Space, spaces

Path = list[str | int]  # the keys from the root down
NESTED = spaces.Dict, spaces.Tuple


def plain_key(key: Any) -> str | int:
    """A Dict's key in a form that any file can hold."""
    if isinstance(key, enum.Enum):
        return plain_key(key.value)
    return int(key) if isinstance(key, int | np.integer) else str(key)


def child(parent: Any, key: str | int) -> Any:
    """`parent[key]`, where `parent` is a value or a space with its own keys."""
    try:
        return parent[key]
    except KeyError:
        return {plain_key(own): value for own, value in parent.items()}[key]


def at(tree: Any, path: Path) -> Any:
    return functools.reduce(child, path, tree)


def children(space: Space[Any]) -> dict[Any, Space[Any]]:
    if isinstance(space, spaces.Tuple):
        return dict(enumerate(space.spaces))
    return space.spaces if isinstance(space, spaces.Dict) else {}


def walk(space: Space[Any]) -> Iterator[tuple[Path, Space[Any]]]:
    """The space itself, and all below it."""
    yield [], space
    for key, part in children(space).items():
        yield from (([plain_key(key), *path], below) for path, below in walk(part))


def leaves_of(space: Space[Any]) -> list[tuple[Path, Space[Any]]]:
    return [(path, x) for path, x in walk(space) if not isinstance(x, NESTED)]


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: map_leaves(function, part) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(map_leaves(function, part) for part in value)
    return function(value)


def nested(items: list[tuple[Path, Any]], tuples: bool = True) -> Any:
    """The tree with these leaves. Without `tuples`, numbers are a dict's keys too."""
    if not items[0][0]:
        return items[0][1]
    parts = {
        key: nested([(path[1:], value) for path, value in below], tuples)
        for key, below in groupby(items, lambda item: item[0][0])
    }
    return tuple(parts.values()) if tuples and 0 in parts else parts
