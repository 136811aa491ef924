"""One array of an observation, and how it becomes numbers."""

import contextlib
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rtd3.errors import Rtd3Error
from rtd3.spaces import trees
from rtd3.spaces.choices import one_hot_columns
from rtd3.spaces.masks import WithBase, bare
from rtd3.spaces.missing import Codes, are_missing
from rtd3.spaces.values import untracked

_DECLARE = (
    "fix it at its source, or leave it out with env.keep. If it means that the sensor has no "
    "reading, train a policy with env.missing=[{}]"
)


@dataclass
class Leaf:
    path: trees.Path
    shape: list[int]
    dtype: str
    # For Discrete and MultiDiscrete, which become one-hot: each element's (start, count).
    categories: list[list[int]] | None = None
    # The flat indices of the elements that `env.keep` leaves; None is all.
    kept: list[int] | None = None
    # Subtracted from wide types before the cast, so that 1e6 + 0.001 survives float32.
    origin: list[float] | None = None
    is_base: bool = False  # It is of the controller's action, which the policy reads and corrects.

    def __post_init__(self) -> None:
        self.name = ".".join(["base_action" if self.is_base else "obs", *map(str, self.path)])
        self._shape = tuple(self.shape)
        self.kept_shape = self._shape if self.kept is None else (len(self.kept),)
        self.size = math.prod(self.kept_shape)
        if self.categories is not None:
            self.size = sum(count for _, count in self.categories)
        self._kept: Any = None if self.kept is None else np.array(self.kept)
        self._origin = None if self.origin is None else np.array(self.origin)

    @cached_property
    def one_hot(self) -> tuple[np.ndarray, np.ndarray]:
        return one_hot_columns(*zip(*self.categories or (), strict=True))

    def array(self, obs: Any) -> np.ndarray:
        obs = _base_of(obs) if self.is_base else bare(obs)
        try:
            obs = trees.at(obs, self.path)
            value = obs if type(obs) is np.ndarray else np.asarray(untracked(obs))
            if value.dtype == object and value.ndim:  # as a table with several dtypes gives it
                with contextlib.suppress(TypeError, ValueError):
                    value = value.astype(float)
        except (KeyError, IndexError, TypeError, ValueError):
            raise Rtd3Error(f"The observation has no array {self.name}: got {obs!r:.200}") from None
        if value.dtype.kind not in "fiub":
            raise Rtd3Error(f"{self.name} must hold numbers: got {obs!r:.200}")
        return value

    def _is_whole(self, found: tuple[int, ...]) -> bool:
        """Whether an array of this shape has elements that `env.keep` leaves out."""
        shape, kept = self._shape, self._kept
        if found == self.kept_shape:
            return kept is not None and len(kept) == math.prod(shape)
        if _squeezed(found) == _squeezed(shape):
            return kept is not None
        raise Rtd3Error(
            f"{self.name} has the shape {found}, but its space has {shape}. "
            "Make the observation and the observation_space agree."
        )

    def read(self, obs: Any) -> np.ndarray:
        """A flat copy of the kept elements. `obs` may hold all the elements, or those alone."""
        shape, kept = self._shape, self._kept
        usual = (
            type(obs) is np.ndarray and obs.dtype.kind == "f" and not (self.path or self.is_base)
        )
        value: np.ndarray = obs if usual else self.array(obs)
        whole = kept is not None if value.shape == shape else self._is_whole(value.shape)
        return value.take(kept) if whole else value.flatten()

    def read_many(self, observations: Any, count: int) -> np.ndarray:
        """`read` for a list of observations, or for one whose arrays have a leading axis."""
        given = _base_of(observations) if self.is_base else bare(observations)
        if is_list := isinstance(given, list):
            values = np.array([self.read(WithBase(x, x) if self.is_base else x) for x in given])
        else:
            values = self.array(observations)
        if values.shape[:1] != (count,):
            raise Rtd3Error(
                f"{self.name} has the shape {values.shape}. Give it a leading axis of {count}, "
                "with a row for each episode of the batch."
            )
        flat = values.reshape(count, -1)
        return flat[:, self.kept] if not is_list and self._is_whole(values.shape[1:]) else flat

    def typed(self, values: np.ndarray) -> np.ndarray:
        """Values as read, `[B, elements]`, in the space's dtype and shape, as ONNX takes them."""
        return self.cast(values).reshape(-1, *self.kept_shape)

    def cast(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            typed = values.astype(self.dtype)
        if typed.dtype.kind != "f" and (typed != values).any():
            raise Rtd3Error(self.wrong_dtype(values.dtype))
        return typed

    def wrong_dtype(self, found: np.dtype[Any]) -> str:
        return (
            f"{self.name} has the dtype {found}, but its space has {self.dtype}. "
            "Make them agree: a policy takes the space's."
        )

    def encode_stored(self, values: np.ndarray) -> np.ndarray:
        """`encode` for `[..., *kept_shape]`."""
        return self.encode(values.reshape(*values.shape[: values.ndim - len(self.kept_shape)], -1))

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Values as read, `[..., elements]`, to float32 `[..., size]`."""
        return self._encoded(values, "fix it at its source, or leave it out with env.keep")

    def encode_readings(self, values: np.ndarray, missing: Codes) -> np.ndarray:
        """`encode` where `env.missing` applies. An absent element becomes NaN."""
        if self.is_base:
            return self.encode(values)
        if not (missing and (absent := are_missing(values, missing)).any()):
            return self._encoded(values, _DECLARE)
        firsts = [start for start, _ in self.categories] if self.categories else 0
        code = self._encoded(np.where(absent, firsts, values), _DECLARE)
        return np.where(absent[..., self.one_hot[0]] if self.categories else absent, np.nan, code)

    def _encoded(self, values: np.ndarray, remedy: str) -> np.ndarray:
        if self.categories is not None:
            elements, wanted = self.one_hot
            code = values[..., elements] == wanted
            if np.count_nonzero(code) != values.size:
                bad = values[code.sum(axis=-1) != values.shape[-1]][0]
                raise Rtd3Error(f"{self.name} is {bad.tolist()}, which is outside its space.")
            return code.astype(np.float32)
        flat, origin = values, self._origin
        if origin is not None or values.dtype != np.float32:
            with np.errstate(all="ignore"):
                flat = (values if origin is None else values - origin).astype(np.float32)
        finite = np.isfinite(flat)
        if np.count_nonzero(finite) != flat.size:
            first = int(finite.argmin())
            index, value = (
                (self.kept or range(flat.shape[-1]))[first % flat.shape[-1]],
                values.flat[first],
            )
            raise Rtd3Error(
                f"The observation {self.name}[{index}] is {value}. "
                f"It must be finite: {remedy.format(value)}."
            )
        return flat


def _base_of(obs: Any) -> Any:
    if type(obs) is not WithBase:
        raise Rtd3Error(
            "This policy was trained with data.correction, and corrects your controller's action. "
            "Call act(obs, base=that_action)."
        )
    return obs.base


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [n for n in shape if n != 1]
