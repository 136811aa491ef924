"""The parts of an observation that `env.keep` and `env.privileged` name."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

from rtd3.errors import Rtd3Error, suggest
from rtd3.spaces.leaves import Leaf


def named(leaves: list[Leaf], entries: list[Any], goals: bool, setting: str) -> list[Leaf]:
    """An entry is a path, which may end in an element's index. With `goals`, an index alone is
    one of `observation`."""
    whole: set[str] = set()
    elements: dict[str, list[int]] = {}
    label = f"{setting}={entries}"
    for entry in entries:
        name = f"obs.observation.{entry}" if goals and type(entry) is int else f"obs.{entry}"
        below = [leaf.name for leaf in leaves if f"{leaf.name}.".startswith(f"{name}.")]
        parent, _, index = name.rpartition(".")
        sizes = [math.prod(leaf.shape) for leaf in leaves if leaf.name == parent]
        if below:
            whole.update(below)
        elif sizes and index.isdecimal() and int(index) < sizes[0]:
            if int(index) in elements.setdefault(parent, []):
                raise Rtd3Error(f"{label} names {entry} twice. Name each index once.")
            elements[parent].append(int(index))
        elif sizes:
            raise Rtd3Error(
                f"{label}: {parent} has no index {entry}. Use indices from 0 to {sizes[0] - 1}."
            )
        else:
            keys = [leaf.name.removeprefix("obs.") for leaf in leaves]
            raise Rtd3Error(
                f"{label}: the observation has no key {entry}.{suggest(str(entry), keys)} "
                f"Its keys are {', '.join(keys)}; KEY.3 names one element."
            )
    return [
        leaf if leaf.name in whole else _narrowed(leaf, elements[leaf.name])
        for leaf in leaves
        if leaf.name in whole or leaf.name in elements
    ]


def without(leaves: list[Leaf], others: Sequence[Leaf]) -> Iterator[Leaf]:
    taken = {leaf.name: leaf.kept for leaf in others}
    for leaf in leaves:
        if leaf.name not in taken:
            yield leaf
        elif indices := set(taken[leaf.name] or ()):
            every = leaf.kept or range(math.prod(leaf.shape))
            if places := [place for place, index in enumerate(every) if index not in indices]:
                yield _narrowed(leaf, places)


def _narrowed(leaf: Leaf, places: list[int]) -> Leaf:
    """`places` count among the elements that it still has."""
    categories = leaf.categories and [leaf.categories[place] for place in places]
    kept = [leaf.kept[place] for place in places] if leaf.kept else places
    return dataclasses.replace(leaf, kept=kept, categories=categories)
