"""Actions that come from elsewhere: a controller, a record, or a safety filter."""

import functools
from typing import Any

import numpy as np

from rtd3.errors import Rtd3Error
from rtd3.spaces.actions import Actions, BoxActions, Part
from rtd3.spaces.trees import Path
from rtd3.spaces.values import untracked

ROUNDING = 1e-4  # of half the range: an excess that is not worth a word


class BadAction(Rtd3Error):
    def __init__(self, text: str, row: int | None = None) -> None:
        super().__init__(text)
        self.row = row


def read_actions(actions: Actions, given: Any, count: int) -> np.ndarray:
    """`[count, size]` inside, for a list of actions or for one whose arrays have a leading axis."""
    return unclipped(actions, given, count, np.inf).clip(-1, 1)


def unclipped(actions: Actions, given: Any, count: int, slack: float) -> np.ndarray:
    """An action may pass a bound by `slack` times half its range."""
    try:
        pairs = [(part, _rows_at(given, part.path)) for part in actions.parts]
    except (KeyError, IndexError, TypeError, ValueError):
        names = ", ".join(f"action{part.suffix}" for part in actions.parts)
        raise BadAction(f"{given!r:.100} lacks one of {names}.") from None
    inner = np.empty((count, actions.apart.size), np.float32)
    for part, values in pairs:
        inner[:, part.columns] = _read(part, values, count, slack)
    return actions.from_apart(inner)


def _rows_at(given: Any, path: Path) -> Any:
    """A vector environment's info has an array of objects, one for each copy, for a Tuple."""
    if isinstance(given, list) or getattr(given, "dtype", None) == np.dtype(object):
        return [functools.reduce(_child, path, row) for row in given]
    return _rows_at(_child(given, path[0]), path[1:]) if path else given


def _child(parent: Any, key: str | int) -> Any:
    stored = (f"_index_{key}", str(key))  # as Minari's formats give a Tuple in the infos back
    return parent[next((x for x in stored if isinstance(parent, dict) and x in parent), key)]


def _read(part: Part, given: Any, count: int, slack: float) -> np.ndarray:
    name, leaf, size = f"action{part.suffix}", part.leaf, int(np.prod(part.leaf.shape))
    try:
        values = np.array(untracked(given), float)
    except (TypeError, ValueError):
        raise BadAction(f"{name} must hold numbers: got {given!r:.100}") from None
    if values.shape[:1] != (count,) or values.size != count * size:
        found, wanted = values.shape[count == 1 :], (count, *leaf.shape)[count == 1 :]
        raise BadAction(f"{name} has the shape {found}, and its space wants {wanted}.")
    values = values.reshape(count, size)
    if isinstance(leaf, BoxActions):
        # A dimension whose bounds are equal has no range to take a share of.
        room = leaf.radius + slack * np.where(leaf.radius, leaf.radius, 1)
        sound = np.isfinite(values) & (np.abs(values - leaf.centre) <= room)
    else:
        picks = values - leaf.starts
        sound = (picks == picks.round()) & (picks >= 0) & (picks < leaf.counts)
    if not sound.all():
        row = int(sound.all(axis=1).argmin())
        raise BadAction(f"{name} is {values[row].tolist()}, which is outside its space.", row)
    return leaf.inner(values.reshape(count, *leaf.shape))


def applied_in(info: dict[str, Any], key: str) -> Any:
    if key not in info:
        raise Rtd3Error(
            f"env.applied_action={key}, but this step's info has only {list(info)}. "
            "Let every step give the action that was carried out."
        )
    return info[key]


def read_applied(actions: Actions, applied: Any, count: int) -> np.ndarray:
    try:
        return read_actions(actions, applied, count)
    except BadAction as error:
        raise Rtd3Error(f"The applied {error}") from None


def first_illegal(actions: Actions, inner: np.ndarray, masks: np.ndarray) -> int | None:
    illegal = ((inner[:, actions.continuous :] > 0) & ~masks).any(axis=1)
    return int(illegal.argmax()) if illegal.any() else None
