"""The flat arrays of floats in which the C function takes its readings and gives its action."""

import math
from typing import Any, NamedTuple

import numpy as np

from rtd3.spaces.actions import BoxActions, JointActions
from rtd3.spaces.columns import LARGEST
from rtd3.spaces.layout import Layout
from rtd3.spaces.ranges import Ranges, familiar


class Reading(NamedTuple):
    name: str
    column: int  # in the vector, which the goal follows
    categories: int  # 0 for a number
    origin: float  # what is taken off it: for a category, the first
    seen: tuple[float, float] | None  # in training
    low: float  # Beyond these two it is unfamiliar.
    high: float


class Element(NamedTuple):
    """Of the action."""

    name: str
    column: int  # of its number, or of its choice's first option, in the head's output
    options: int  # 0 for a number
    stride: int  # Where choices are made together: the combinations for each of its options.
    mask_at: int  # its first option's place in the mask
    low: float
    high: float
    is_whole: bool


def readings_of(layout: Layout, ranges: Ranges | None) -> list[Reading]:
    found, end = [], 0
    for leaf in [*layout.obs.leaves, *layout.obs.goal_leaves]:
        column, end = end, end + leaf.size
        known = (ranges or {}).get(leaf.name)
        bounds = np.clip(familiar(known), -LARGEST, LARGEST).T.tolist() if known else None
        for i in range(math.prod(leaf.kept_shape) * (not leaf.is_base)):
            first, count = leaf.categories[i] if leaf.categories else (0, 0)
            name = f"{leaf.name}[{leaf.kept[i] if leaf.kept else i}]"
            seen = (known["low"][i], known["high"][i]) if known else None
            origin = leaf.origin[i] if leaf.origin else first
            low, high = bounds[i] if bounds else (-LARGEST, LARGEST)
            found.append(Reading(name, column, count, origin, seen, low, high))
            column += count or 1
    return found


def elements_of(layout: Layout) -> list[Element]:
    actions, found, picked = layout.actions, [], 0
    n, apart, is_joint = actions.continuous, actions.apart.choices, type(actions) is JointActions
    for part in actions.parts:
        leaf = part.leaf
        for i in range(math.prod(leaf.shape)):
            name = f"action{part.suffix}[{i}]"
            if isinstance(leaf, BoxActions):
                column, bounds = (
                    part.columns.start + int(leaf.source[i]),
                    (leaf.low[i], leaf.high[i]),
                )
                found.append(Element(name, column, 0, 1, 0, *bounds, leaf.whole_numbers))
                continue
            at, count, first = int(apart.starts[picked]), leaf.counts[i], leaf.starts[i]
            picked += 1
            column, stride = (n, math.prod(apart.counts[picked:])) if is_joint else (n + at, 1)
            found.append(Element(name, column, count, stride, at, first, first + count - 1, True))
    return found


def flat_action(layout: Layout, inner: np.ndarray) -> np.ndarray:
    """From `[1, size]`."""
    parts = layout.actions.split(layout.actions.apply(inner)[0])
    return np.concatenate([np.ravel(x) for x in parts], dtype=np.float32)


def inner_action(layout: Layout, flat: np.ndarray) -> np.ndarray:
    """The inverse of that, for `[steps, elements]`."""
    actions, ends = (
        layout.actions,
        np.cumsum([math.prod(x.leaf.shape) for x in layout.actions.parts]),
    )
    return actions.inner(actions.join(np.split(flat, ends[:-1], axis=1)))


def flat_inputs(layout: Layout, values: list[np.ndarray]) -> dict[str, Any]:
    """From the values as read, by the C function's names for them."""
    obs, none = layout.obs, [np.zeros(0)]
    by_leaf = [*zip(obs.arrays, values, strict=False)]
    return {
        "obs": np.concatenate([x for leaf, x in by_leaf if not leaf.is_base] + none),
        "mask": values[-1] if obs.mask else none[0],
        "base": np.concatenate([x for leaf, x in by_leaf if leaf.is_base] + none),
    }
