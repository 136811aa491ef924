"""Reading the numbers that an environment returns, in whatever type it has them."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from rtd3.errors import suggest

_WORDS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_DEEPEST = 8


def untracked(value: Any) -> Any:
    """Tensors, also in lists, as arrays. NumPy refuses those with a gradient or on a GPU."""
    if isinstance(value, list | tuple):
        return [untracked(item) for item in value]
    if hasattr(value, "requires_grad"):
        value = value.detach().cpu()
        return (value.float() if value.dtype.itemsize == 2 else value).numpy()
    return value


def success(info: dict[str, Any]) -> bool | None:
    """What the `info` of an episode's last step says of its success, if anything."""
    value = info.get("is_success", info.get("success"))
    if value is None:
        return None
    try:
        parts = [_truth(part) for part in np.ravel(untracked(value)).tolist()]
    except (TypeError, ValueError):
        return None
    return all(parts) if parts and None not in parts else None


def _truth(value: Any) -> bool | None:
    if isinstance(value, str):
        return _WORDS.get(value.strip().lower())
    return bool(value) if isinstance(value, Real) and value == value else None


class Means:
    """The mean of each name's values."""

    def __init__(self) -> None:
        self._totals: dict[str, tuple[float, int]] = {}

    def add(self, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            total, count = self._totals.get(name, (0.0, 0))
            self._totals[name] = total + value, count + 1

    def result(self) -> dict[str, float]:
        return {name: total / count for name, (total, count) in self._totals.items()}


def numbers_in(
    info: Mapping[Any, Any], prefix: str = "info", within: tuple[int, ...] = ()
) -> dict[str, float]:
    """The finite numbers in `info` by their paths, with those of arrays of up to 8 elements."""
    found: dict[str, float] = {}
    within = (*within, id(info))
    for key, value in info.items():
        name = f"{prefix}/{key}"
        if type(value) is float and name.isascii():  # the usual case, kept quick
            if math.isfinite(value):
                found[name] = value
            continue
        if hasattr(value, "requires_grad") and value.numel() <= 8:
            value = untracked(value)
        if isinstance(value, np.ndarray) and 0 < value.size <= 8:
            items = value.ravel().tolist()
            value = items[0] if value.size == 1 else dict(enumerate(items))
        if isinstance(value, Mapping):
            if id(value) not in within and len(within) < _DEEPEST:
                found |= numbers_in(value, name, within)
        elif isinstance(value, Real | np.bool_) and not isinstance(value, np.timedelta64):
            try:
                number = float(value)
            except OverflowError:
                continue
            if math.isfinite(number):
                found[name.encode(errors="replace").decode()] = number
    return found


def unreported(name: str, reported: Iterable[str]) -> str:
    """What to say of a number that has a limit, and is not among those `reported`."""
    keys, key = {x.removeprefix("info/") for x in reported}, name.removeprefix("info/")
    return (
        f"train.limits.{key.replace('/', '.')} bounds info[{key!r}], and no step has given such a "
        f"number.{suggest(key, keys)} Give it at every step, as 0 where nothing happened."
    )
