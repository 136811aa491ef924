"""Taking one copy's part out of what a vector environment returns for all of them."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from rtd3.errors import Rtd3Error
from rtd3.spaces import trees
from rtd3.spaces.values import untracked


def rows_of(batch: Any, count: int, name: str) -> Any:
    """`batch` as a sequence of its own, since the environment may reuse its arrays."""
    rows = np.array(untracked(batch)) if hasattr(batch, "shape") else copy.deepcopy(batch)
    if not _has_rows(rows, count):
        found = f"the shape {rows.shape}" if hasattr(rows, "shape") else f"{rows!r:.100}"
        raise Rtd3Error(
            f"The vector environment has num_envs={count}, but returned {found} for {name}. "
            "Make it return a row for each copy at every step."
        )
    return rows


def _has_rows(value: Any, count: int) -> bool:
    if isinstance(value, list | tuple):
        return len(value) == count
    return isinstance(value, np.ndarray) and value.shape[:1] == (count,)


def observations_of(
    space: gym.Space[Any], batch: Any, count: int, copies: Sequence[int], name: str = "obs"
) -> list[Any]:
    """Those of some `copies`. `space` is one copy's: EnvPool declares none for the batch."""
    if not isinstance(space, trees.NESTED):
        rows = rows_of(batch, count, name)
        return [rows[index] for index in copies]
    parts = {}
    for key, part in trees.children(space).items():
        try:
            value = batch[key]
        except (KeyError, IndexError, TypeError):
            raise Rtd3Error(
                f"The vector environment returned no {name}.{key}. Make its observations agree "
                "with single_observation_space, with a row for each copy in every array."
            ) from None
        parts[key] = observations_of(part, value, count, copies, f"{name}.{key}")
    each = [{key: rows[row] for key, rows in parts.items()} for row in range(len(copies))]
    return each if isinstance(space, gym.spaces.Dict) else [tuple(x.values()) for x in each]


def infos_of(infos: Any, count: int, copies: Sequence[int]) -> list[dict[Any, Any]]:
    """Those of some `copies`. A value without a row for each copy holds for them all.

    `infos["_KEY"]`, where there is one, says which copies have `KEY`.
    """
    if _has_rows(infos, count):
        return [infos[index] if isinstance(infos[index], dict) else {} for index in copies]
    each: list[dict[Any, Any]] = [{} for _ in copies]
    for key, value in infos.items() if isinstance(infos, Mapping) else ():
        if isinstance(key, str) and key.startswith("_") and key[1:] in infos:
            continue
        if isinstance(value, Mapping):
            values: list[Any] = infos_of(value, count, copies)
        else:
            value = np.array(untracked(value)) if hasattr(value, "shape") else value
            has_rows = _has_rows(value, count)
            values = [value[index] if has_rows else value for index in copies]
        present = untracked(infos.get(f"_{key}"))
        for info, index, own in zip(each, copies, values, strict=True):
            if not _has_rows(present, count) or present[index]:
                info[key] = own
    return each
