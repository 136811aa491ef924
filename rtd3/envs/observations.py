"""From an observation of any supported space to one flat float32 vector."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from rtd3.envs.leaves import Leaf, plain_key
from rtd3.errors import Rtd3Error, suggest

GOAL_KEYS = ("achieved_goal", "desired_goal")
_UNSUPPORTED = "unsupported "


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
        readings = []
        for obs in observations:
            self.encode(values := self.read(obs))  # Refuses NaN.
            readings.append([x.astype(float) for x in values])
        centred = [
            leaf
            if leaf.categories is not None or np.can_cast(leaf.dtype, np.float32)
            else dataclasses.replace(leaf, origin=np.median(values, axis=0).tolist())
            for leaf, values in zip(self.every, zip(*readings, strict=True), strict=True)
        ]
        return ObservationLayout(centred[: len(self.leaves)], centred[len(self.leaves) :])

    @property
    def size(self) -> int:
        return sum(leaf.size for leaf in self.leaves)

    @property
    def goal_size(self) -> int:
        return sum(leaf.size for leaf in self.goal_leaves)

    @cached_property
    def every(self) -> list[Leaf]:
        return self.leaves + self.goal_leaves

    def read(self, obs: Any) -> list[np.ndarray]:
        """For each of `every`, a copy of its values, so an environment may reuse its arrays."""
        return [leaf.read(obs) for leaf in self.every]

    def encode(self, values: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """From what was read, with any leading axes: the columns `vector` and, if any, `goal`."""
        codes = [leaf.encode(x) for leaf, x in zip(self.every, values, strict=True)]
        goal = {"goal": codes.pop()} if self.goal_leaves else {}
        return {"vector": codes[0] if len(codes) == 1 else np.concatenate(codes, axis=-1), **goal}

    def vector(self, obs: Any) -> np.ndarray:
        return self.encode(self.read(obs))["vector"]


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
            yield from _leaves(part, [*path, plain_key(key)])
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
