"""From an observation of any supported space to columns: one flat vector, and the images."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces

from rtd3.errors import Rtd3Error
from rtd3.spaces import masks, trees
from rtd3.spaces.columns import Arrays, Column, Columns, Role
from rtd3.spaces.images import Image, declared_image, evident_image
from rtd3.spaces.keep import named, without
from rtd3.spaces.leaves import Leaf
from rtd3.spaces.masks import Mask
from rtd3.spaces.missing import are_missing

GOAL_KEYS = ("achieved_goal", "desired_goal")
_UNSUPPORTED = "unsupported "
_TEXT = f"{_UNSUPPORTED}Text"


@dataclass
class ObservationLayout:
    """`goal_leaves`, only there under hindsight, feed the heads. The rest feeds the encoder."""

    leaves: list[Leaf]
    goal_leaves: list[Leaf]
    images: list[Image] = field(default_factory=list)
    mask: Mask | None = None
    unread: list[str] = field(default_factory=list)  # the names of the leaves that hold text
    hidden: list[Leaf] = field(default_factory=list)  # what only the critics see
    missing: list[str] = field(default_factory=list)  # the values of `leaves` that are no reading
    correction: float | None = None  # With one, the last `leaves` are the controller's action.

    def __post_init__(self) -> None:
        self.size = sum(leaf.size for leaf in self.leaves)
        self.goal_size = sum(leaf.size for leaf in self.goal_leaves)
        self.privileged_size = sum(leaf.size for leaf in self.hidden)
        self.has_gaps = bool(self.missing and self.size)
        self.arrays: list[Leaf] = [*self.leaves, *self.goal_leaves, *self.images]
        self.every: list[Leaf | Mask] = [*self.arrays, *filter(None, [self.mask])]

    @classmethod
    def of(
        cls,
        space: spaces.Space[Any],
        keep: list[Any] | None = None,
        goals: bool = False,
        mask: Mask | None = None,
        hidden: Sequence[Leaf] = (),
    ) -> "ObservationLayout":
        leaves = every = _leaves(space)
        unread = [leaf.name for leaf in every if leaf.dtype == _TEXT and keep is None]
        if keep is not None:
            by_index = has_goals(space) and any(type(entry) is int for entry in keep)
            leaves = named(every, [*keep, *GOAL_KEYS * by_index], by_index, "env.keep")
        leaves = list(without(leaves, hidden))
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
        images = [y for x in leaves if (y := declared_image(x, space))]
        leaves = list(without(leaves, images))
        return cls(leaves, goal_leaves, images, mask, unread, list(hidden))

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "ObservationLayout":
        leaves, goals, hidden = (
            [Leaf(**x) for x in values[key]] for key in ("leaves", "goal_leaves", "hidden")
        )
        images, mask = [Image(**x) for x in values["images"]], values["mask"]
        parts: dict[str, Any] = {"leaves": leaves, "goal_leaves": goals, "hidden": hidden}
        parts |= {"images": images, "mask": mask and Mask(**mask)}
        return cls(**values | parts)

    def fitted_to(self, observations: Iterable[Any]) -> "ObservationLayout":
        """With an origin, their median, for each leaf that float32 might round, with the images
        that only their readings show, and with each image's kind."""
        readings, leaves = [], [*self.every, *self.hidden]
        for obs in observations:
            readings.append([leaf.read(obs) for leaf in leaves])
            self.encode(readings[-1][: len(self.every)])  # Refuses NaN.
        seen = {id(x): np.array([row[i] for row in readings]) for i, x in enumerate(leaves)}

        def centred(leaf: Leaf) -> Leaf:
            if leaf.is_base or leaf.categories is not None or np.can_cast(leaf.dtype, np.float32):
                return leaf
            values = seen[id(leaf)].astype(float)
            origin = np.ma.median(
                np.ma.array(values, mask=are_missing(values, self.missing)), axis=0
            ).filled(0)
            return dataclasses.replace(leaf, origin=origin.tolist())

        evident = [y for x in self.leaves if (y := evident_image(x, seen[id(x)]))]
        return dataclasses.replace(
            self,
            leaves=[*map(centred, without(self.leaves, evident))],
            goal_leaves=[*map(centred, self.goal_leaves)],
            hidden=[*map(centred, self.hidden)],
            images=[image.judged_by(seen[id(image)]) for image in self.images] + evident,
        )

    def read(self, obs: Any) -> list[np.ndarray]:
        """For each of `every`, a copy of its values, so an environment may reuse its arrays."""
        return [leaf.read(obs) for leaf in self.every]

    def encode(self, values: Sequence[np.ndarray]) -> Arrays:
        """From what was read, with any leading axes: the column `vector`, and where there are
        such, `absent`, `goal`, `mask`, and each image by its name. What is absent is 0."""
        count, columns = len(self.leaves), dict[str, np.ndarray]()
        if self.mask:
            columns["mask"] = self.mask.encode(values[-1])
        for leaf, x in zip(self.arrays[count:], values[count:], strict=False):
            columns[leaf.name if isinstance(leaf, Image) else "goal"] = leaf.encode(x)
        pairs = zip(self.leaves, values, strict=False)
        codes = [leaf.encode_readings(x, self.missing) for leaf, x in pairs]
        codes = codes or [np.zeros((*values[0].shape[:-1], 0), np.float32)]
        vector = codes[0] if len(codes) == 1 else np.concatenate(codes, -1)
        if self.has_gaps:
            columns["absent"] = np.isnan(vector)
            vector = np.where(columns["absent"], 0, vector)
        return {"vector": vector, **columns}

    def encoded(self, obs: Any) -> Arrays:
        return self.encode(self.read(obs))

    def columns(self) -> Columns:
        """What the replay keeps of an observation."""
        columns = {"vector": Column("float32", (self.size,), Role.SEEN)}
        if self.has_gaps:
            columns["absent"] = Column("bool", (self.size,), Role.SEEN)
        for image in self.images:
            columns[image.name] = Column(image.stored_dtype, tuple(image.shape), Role.SEEN)
        if self.mask:
            columns["mask"] = Column("bool", (self.mask.inner_size,), Role.MASK)
        if self.hidden:
            columns["privileged"] = Column("float32", (self.privileged_size,), Role.CRITICS)
        for leaf in self.goal_leaves:
            columns |= dict.fromkeys(GOAL_KEYS, Column(leaf.dtype, tuple(leaf.shape), Role.GOAL))
        return columns


def _locate(leaves: list[Leaf], column: int) -> tuple[Leaf, int]:
    for leaf in leaves:
        if column < leaf.size:
            return leaf, column
        column -= leaf.size
    raise IndexError(column)


def name_column(leaves: list[Leaf], column: int) -> str:
    """A number of the encoded vector, by the name that the environment gave it."""
    leaf, index = _locate(leaves, column)
    return f"{leaf.name}[{leaf.kept[index] if leaf.kept and not leaf.categories else index}]"


def describe_column(leaves: list[Leaf], column: int, value: float) -> str:
    """Its name, and `value` in the environment's units."""
    leaf, index = _locate(leaves, column)
    value += leaf.origin[index] if leaf.origin else 0
    return f"{name_column(leaves, column)} was {value:.6g}"


def privileged_leaves(space: spaces.Space[Any], entries: list[Any] | None) -> list[Leaf]:
    leaves = named(_leaves(space), entries or [], has_goals(space), "env.privileged")
    for leaf in leaves:
        if leaf.path[:1] in ([masks.KEY], ["desired_goal"]):
            raise Rtd3Error(f"env.privileged names {leaf.name}, without which no policy can act.")
    return leaves


def has_goals(space: spaces.Space[Any]) -> bool:
    return all(key in trees.children(space) for key in GOAL_KEYS)


def _leaves(space: spaces.Space[Any]) -> list[Leaf]:
    return [_leaf(path, part) for path, part in trees.leaves_of(space)]


def _leaf(path: trees.Path, space: spaces.Space[Any]) -> Leaf:
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return Leaf(path, [int(n) for n in space.shape], str(space.dtype))
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        categories = np.stack([np.ravel(space.start), np.ravel(counts)], axis=1).tolist()
        return Leaf(path, list(np.shape(counts)), str(space.dtype), categories)
    # Refused only if it is kept, so that env.keep can leave it out.
    is_text = isinstance(space, spaces.Text) or getattr(space.dtype, "kind", "") == "U"
    return Leaf(path, [], _TEXT if is_text else f"{_UNSUPPORTED}{type(space).__name__}")
