"""From an observation of any supported space to columns: one flat vector, and the images."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from rtd3.envs import masks
from rtd3.envs.images import Image, is_image
from rtd3.envs.leaves import Leaf, plain_key
from rtd3.envs.masks import Mask
from rtd3.errors import Rtd3Error, suggest

GOAL_KEYS = ("achieved_goal", "desired_goal")
_UNSUPPORTED = "unsupported "
_TEXT = f"{_UNSUPPORTED}Text"


@dataclass(frozen=True)
class ObservationLayout:
    """`goal_leaves`, only there under hindsight, feed the heads. The rest feeds the encoder."""

    leaves: list[Leaf]
    goal_leaves: list[Leaf]
    images: list[Image] = field(default_factory=list)
    mask: Mask | None = None
    unread: list[str] = field(default_factory=list)  # the names of the leaves that hold text
    flat: bool = False  # It is that of a stored run that flattens images and knows no masks.

    @classmethod
    def of(
        cls,
        space: spaces.Space[Any],
        keep: list[Any] | None = None,
        goals: bool = False,
        mask: Mask | None = None,
        flat: bool = False,
    ) -> "ObservationLayout":
        every = list(_leaves(space, []))
        unread = [leaf.name for leaf in every if leaf.dtype == _TEXT and keep is None]
        leaves = every if keep is None else _keep(every, keep, has_goals(space))
        goal_leaves = [leaf for leaf in every if goals and leaf.path[0] == "desired_goal"]
        apart = [["desired_goal"]] * goals + [[masks.KEY]] * bool(mask)
        leaves = [x for x in leaves if x.path[:1] not in apart and x.name not in unread]
        for leaf in leaves:
            if leaf.dtype.startswith(_UNSUPPORTED):
                raise Rtd3Error(
                    f"{leaf.name} is an {leaf.dtype} space. Use Box, Discrete, MultiDiscrete, "
                    "MultiBinary, Dict and Tuple of Gymnasium, or leave it out with env.keep."
                )
        if not (mask or sum(leaf.size for leaf in leaves)):
            raise Rtd3Error(f"Nothing is left to observe of {space} with env.keep={keep}.")
        images = [Image(x.path, x.shape, x.dtype) for x in leaves if is_image(x) and not flat]
        leaves = [leaf for leaf in leaves if flat or not is_image(leaf)]
        return cls(leaves, goal_leaves, images, mask, unread, flat)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "ObservationLayout":
        leaves, goals = ([Leaf(**x) for x in values[key]] for key in ("leaves", "goal_leaves"))
        if "images" not in values:
            return cls(leaves, goals, flat=True)
        images, mask = [Image(**x) for x in values["images"]], values["mask"]
        return cls(leaves, goals, images, mask and Mask(**mask), values["unread"], values["flat"])

    def fitted_to(self, observations: Iterable[Any]) -> "ObservationLayout":
        """With an origin, their median, for each leaf that float32 might round, and with each
        image's kind."""
        readings = []
        for obs in observations:
            self.encode(values := self.read(obs))  # Refuses NaN.
            readings.append(values)
        seen = {x.name: np.array([row[i] for row in readings]) for i, x in enumerate(self.every)}

        def centred(leaf: Leaf) -> Leaf:
            if leaf.categories is not None or np.can_cast(leaf.dtype, np.float32):
                return leaf
            origin = np.median(seen[leaf.name].astype(float), axis=0)
            return dataclasses.replace(leaf, origin=origin.tolist())

        return dataclasses.replace(
            self,
            leaves=[*map(centred, self.leaves)],
            goal_leaves=[*map(centred, self.goal_leaves)],
            images=[image.judged_by(seen[image.name]) for image in self.images],
        )

    @property
    def size(self) -> int:
        return sum(leaf.size for leaf in self.leaves)

    @property
    def goal_size(self) -> int:
        return sum(leaf.size for leaf in self.goal_leaves)

    @cached_property
    def arrays(self) -> list[Leaf]:
        return [*self.leaves, *self.goal_leaves, *self.images]

    @cached_property
    def every(self) -> list[Leaf | Mask]:
        return [*self.arrays, *filter(None, [self.mask])]

    def read(self, obs: Any) -> list[np.ndarray]:
        """For each of `every`, a copy of its values, so an environment may reuse its arrays."""
        return [leaf.read(obs) for leaf in self.every]

    def encode(self, values: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """From what was read, with any leading axes: the column `vector`, and where there are
        such, `goal`, `mask`, and each image by its name."""
        codes = [leaf.encode(x) for leaf, x in zip(self.arrays, values, strict=False)]
        columns = {"mask": values[-1]} if self.mask else {}
        for image in reversed(self.images):
            columns[image.name] = codes.pop()
        if self.goal_leaves:
            columns["goal"] = codes.pop()
        codes = codes or [np.zeros((*values[0].shape[:-1], 0), np.float32)]
        return {"vector": codes[0] if len(codes) == 1 else np.concatenate(codes, -1), **columns}

    def vector(self, obs: Any) -> np.ndarray:
        return self.encode(self.read(obs))["vector"]

    def fingerprint(self, obs: Any) -> bytes:
        columns = self.encode(self.read(obs))
        return b"".join(x.tobytes() for name, x in columns.items() if name != "goal")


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
        is_text = isinstance(space, spaces.Text) or getattr(space.dtype, "kind", "") == "U"
        yield Leaf(path, [], _TEXT if is_text else f"{_UNSUPPORTED}{type(space).__name__}")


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
