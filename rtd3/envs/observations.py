"""From an observation of any supported space to columns: one flat vector, and the images."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from rtd3.envs import masks
from rtd3.envs.images import Image, is_image
from rtd3.envs.keeping import named, without
from rtd3.envs.leaves import Leaf, plain_key
from rtd3.envs.masks import Mask
from rtd3.errors import Rtd3Error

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
    hidden: list[Leaf] = field(default_factory=list)  # what only the critics see
    flat: bool = False  # It is that of a stored run that flattens images and knows no masks.

    @classmethod
    def of(
        cls,
        space: spaces.Space[Any],
        keep: list[Any] | None = None,
        goals: bool = False,
        mask: Mask | None = None,
        flat: bool = False,
        hidden: Sequence[Leaf] = (),
    ) -> "ObservationLayout":
        every = list(_leaves(space, []))
        unread = [leaf.name for leaf in every if leaf.dtype == _TEXT and keep is None]
        leaves = every
        if keep is not None:
            by_index = has_goals(space) and any(type(entry) is int for entry in keep)
            leaves = named(every, [*keep, *GOAL_KEYS * by_index], by_index, "env.keep")
        leaves = list(without(leaves, list(hidden)))
        goal_leaves = [leaf for leaf in every if goals and leaf.path[0] == "desired_goal"]
        apart = [["desired_goal"]] * goals + [[masks.KEY]] * bool(mask)
        leaves = [x for x in leaves if x.path[:1] not in apart and x.name not in unread]
        for leaf in (*leaves, *hidden):
            if leaf.dtype.startswith(_UNSUPPORTED):
                raise Rtd3Error(
                    f"{leaf.name} is an {leaf.dtype} space. Use Box, Discrete, MultiDiscrete, "
                    "MultiBinary, Dict and Tuple of Gymnasium, or leave it out with env.keep."
                )
        if not (mask or sum(leaf.size for leaf in leaves)):
            setting = "env.privileged" if hidden else f"env.keep={keep}"
            raise Rtd3Error(f"Nothing is left to observe of {space} with {setting}.")
        images = [Image(x.path, x.shape, x.dtype) for x in leaves if is_image(x) and not flat]
        leaves = [leaf for leaf in leaves if flat or not is_image(leaf)]
        return cls(leaves, goal_leaves, images, mask, unread, list(hidden), flat)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "ObservationLayout":
        leaves, goals = ([Leaf(**x) for x in values[key]] for key in ("leaves", "goal_leaves"))
        if "images" not in values:
            return cls(leaves, goals, flat=True)
        images, mask = [Image(**x) for x in values["images"]], values["mask"]
        hidden = [Leaf(**x) for x in values["hidden"]]
        return cls(
            leaves, goals, images, mask and Mask(**mask), values["unread"], hidden, values["flat"]
        )

    def fitted_to(self, observations: Iterable[Any]) -> "ObservationLayout":
        """With an origin, their median, for each leaf that float32 might round, and with each
        image's kind."""
        readings, leaves = [], [*self.every, *self.hidden]
        for obs in observations:
            readings.append([leaf.read(obs) for leaf in leaves])
            self.encode(readings[-1][: len(self.every)])  # Refuses NaN.
        seen = {id(x): np.array([row[i] for row in readings]) for i, x in enumerate(leaves)}

        def centred(leaf: Leaf) -> Leaf:
            if leaf.categories is not None or np.can_cast(leaf.dtype, np.float32):
                return leaf
            origin = np.median(seen[id(leaf)].astype(float), axis=0)
            return dataclasses.replace(leaf, origin=origin.tolist())

        return dataclasses.replace(
            self,
            leaves=[*map(centred, self.leaves)],
            goal_leaves=[*map(centred, self.goal_leaves)],
            hidden=[*map(centred, self.hidden)],
            images=[image.judged_by(seen[id(image)]) for image in self.images],
        )

    @property
    def size(self) -> int:
        return sum(leaf.size for leaf in self.leaves)

    @property
    def goal_size(self) -> int:
        return sum(leaf.size for leaf in self.goal_leaves)

    @property
    def privileged_size(self) -> int:
        return sum(leaf.size for leaf in self.hidden)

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


def privileged_leaves(space: spaces.Space[Any], entries: list[Any] | None) -> list[Leaf]:
    leaves = named(list(_leaves(space, [])), entries or [], has_goals(space), "env.privileged")
    for leaf in leaves:
        if leaf.path[:1] in ([masks.KEY], ["desired_goal"]):
            raise Rtd3Error(f"env.privileged names {leaf.name}, without which no policy can act.")
    return leaves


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
