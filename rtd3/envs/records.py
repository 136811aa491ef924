"""Recorded episodes with Minari's fields, checked and put into the agent's own columns."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rtd3.envs import masks
from rtd3.envs.columns import Arrays
from rtd3.envs.given_actions import BadAction, first_illegal, read_actions
from rtd3.envs.infos import to_text
from rtd3.envs.layout import Layout
from rtd3.envs.masks import Mask, WithMask
from rtd3.envs.observer import Observer
from rtd3.envs.values import untracked
from rtd3.errors import Rtd3Error

FIELDS = ("observations", "actions", "rewards", "terminations", "truncations")


@dataclass(frozen=True)
class Record:
    obs: Arrays  # [T + 1, ...]
    action: np.ndarray  # [T, size]
    applied: np.ndarray  # [T, size]
    reward: np.ndarray  # [T]
    terminated: bool
    info: list[str] | None  # each step's, if there are goals

    @property
    def bytes(self) -> int:
        return sum(x.nbytes for x in (*self.obs.values(), self.action, self.reward))


class _Fault(Exception):
    def __init__(self, field: str, text: object, step: int | None = None) -> None:
        super().__init__(f"{'' if step is None else f'step {step}, '}field {field}: {text}")


def field_of(episode: Any, name: str) -> Any:
    return episode.get(name) if isinstance(episode, Mapping) else getattr(episode, name, None)


def read_records(episodes: Iterable[Any], layout: Layout, applied: str | None) -> Iterator[Record]:
    """Episodes and steps count from 0."""
    observer = Observer(layout.obs)
    for number, episode in enumerate(episodes):
        try:
            yield _read(episode, layout, observer, applied)
        except _Fault as fault:
            raise Rtd3Error(f"Recorded episode {number}, {fault}") from None


def _read(episode: Any, layout: Layout, observer: Observer, applied_key: str | None) -> Record:
    for name in FIELDS:
        if field_of(episode, name) is None:
            raise _Fault(
                name,
                f"it is missing from this {type(episode).__name__}. "
                f"An episode has {', '.join(FIELDS)}.",
            )
    reward = _numbers(episode, "rewards", None)
    count, infos = len(reward), field_of(episode, "infos")
    infos = infos if isinstance(infos, Mapping) else {}
    terminated, truncated = (_numbers(episode, name, count) != 0 for name in FIELDS[3:])
    for name, ends in zip(FIELDS[3:], (terminated, truncated), strict=True):
        if ends[:-1].any():
            raise _Fault(
                name, "it is true, and the episode goes on. Split it there.", ends.argmax()
            )

    obs = _observations(field_of(episode, "observations"), infos, observer, count + 1)
    action = applied = _actions(layout, "actions", field_of(episode, "actions"), count)
    if applied_key in infos:
        given = _sliced(infos[applied_key], slice(-count, None))
        applied = _actions(layout, f"infos.{applied_key}", given, count)
    if (
        layout.obs.mask
        and (step := first_illegal(layout.actions, action, obs["mask"][:-1])) is not None
    ):
        raise _Fault("actions", "the action mask forbids it.", step)
    info = None
    if layout.obs.goal_leaves:  # Minari's first row is the reset's.
        try:
            info = [to_text(_sliced(infos, step - count)) for step in range(count)]
        except (IndexError, TypeError):
            raise _Fault("infos", "each entry needs a row for each step.") from None
    return Record(obs, action, applied, reward, bool(terminated[-1]), info)


def _sliced(values: Any, index: int | slice) -> Any:
    if isinstance(values, Mapping):
        return {key: _sliced(value, index) for key, value in values.items()}
    return tuple(_sliced(x, index) for x in values) if isinstance(values, tuple) else values[index]


def _numbers(episode: Any, name: str, count: int | None) -> np.ndarray:
    try:
        values = np.array(untracked(field_of(episode, name)), float)
    except (TypeError, ValueError):
        raise _Fault(name, f"it must hold numbers: got {field_of(episode, name)!r:.100}") from None
    if (
        not (values.ndim and values.size)
        or (values.size, len(values)) != (count or len(values),) * 2
    ):
        raise _Fault(name, f"it has the shape {values.shape}. Give one number for each step.")
    values = values.ravel()
    if not (sound := np.abs(values) < 3e38).all():
        raise _Fault(name, f"it is {values[sound.argmin()]}, and must be finite.", sound.argmin())
    return values


def _actions(layout: Layout, name: str, given: Any, count: int) -> np.ndarray:
    try:
        return read_actions(layout.actions, given, count, clip=name != "actions")
    except BadAction as error:
        raise _Fault(name, error, error.row) from None


def _observations(given: Any, infos: Mapping[str, Any], observer: Observer, count: int) -> Arrays:
    values = []
    for leaf in observer.leaves:
        if isinstance(leaf, Mask):
            values.append(_masks(leaf, given, infos, count))
            continue
        try:
            rows = (
                _each(leaf.read, given, "observations")
                if isinstance(given, list)
                else leaf.array(given)
            )
            if np.shape(rows)[:1] != (count,):
                raise Rtd3Error(
                    f"{leaf.name} has the shape {np.shape(rows)}. Give {count} rows: one for each "
                    "reward, and the last observation."
                )
            values.append(rows if isinstance(given, list) else leaf.read_many(given, count))
        except Rtd3Error as error:
            raise _Fault("observations", error) from None
    try:
        return observer.joined(values)
    except Rtd3Error:
        _each(
            lambda t: observer.joined([x[t : t + 1] for x in values]), range(count), "observations"
        )
        raise


def _each(read: Any, items: Iterable[Any], field: str) -> np.ndarray:
    rows: list[Any] = []
    try:
        rows.extend(map(read, items))
    except Rtd3Error as error:
        raise _Fault(field, error, len(rows)) from None
    return np.array(rows)


def _masks(mask: Mask, given: Any, infos: Mapping[str, Any], count: int) -> np.ndarray:
    found: Any
    field, found = f"infos.{masks.KEY}", infos.get(masks.KEY)
    if isinstance(given, Mapping) and masks.KEY in given:
        field, found = "observations", given[masks.KEY]
    elif isinstance(given, list) and all(isinstance(x, Mapping) and masks.KEY in x for x in given):
        field, found = "observations", [x[masks.KEY] for x in given]
    found = list(zip(*found, strict=False)) if isinstance(found, tuple) else found
    if not hasattr(found, "__len__") or len(found) != count:
        raise _Fault(field, f"the environment has action masks. Give {count}, one per observation.")
    return _each(mask.read, (WithMask(None, x, t == count - 1) for t, x in enumerate(found)), field)
