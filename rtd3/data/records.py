"""Recorded episodes with Minari's fields, checked and put into the agent's own columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rtd3.errors import Rtd3Error
from rtd3.spaces import masks
from rtd3.spaces.columns import LARGEST, Arrays
from rtd3.spaces.given_actions import ROUNDING, BadAction, first_illegal, unclipped
from rtd3.spaces.infos import to_text
from rtd3.spaces.layout import Layout
from rtd3.spaces.leaves import Leaf
from rtd3.spaces.masks import Mask, WithBase, WithMask
from rtd3.spaces.observer import Observer
from rtd3.spaces.values import numbers_in, untracked

FIELDS = ("observations", "actions", "rewards", "terminations", "truncations")
_SLIGHT_EXCESS = 0.1  # of half the range. An action further out is probably in other units.


@dataclass(frozen=True)
class Record:
    obs: Arrays  # [T + 1, ...]
    action: np.ndarray  # [T, size]
    applied: np.ndarray  # [T, size]
    reward: np.ndarray  # [T]
    costs: np.ndarray  # [T, limits]
    terminated: bool
    info: list[str] | None  # each step's, if there are goals
    clipped: int = 0  # the steps with an action beyond the bounds
    lacks_applied: bool = False  # Its actions stand in for the applied ones.

    @property
    def bytes(self) -> int:
        return sum(x.nbytes for x in (*self.obs.values(), self.action, self.reward))


class _Fault(ValueError):
    def __init__(self, field: str, text: object, step: int | None = None) -> None:
        super().__init__(f"{'' if step is None else f'step {step}, '}field {field}: {text}")


def field_of(episode: Any, name: str) -> Any:
    return episode.get(name) if isinstance(episode, Mapping) else getattr(episode, name, None)


def infos_of(episode: Any) -> dict[str, Any]:
    """A column for each key, whether they came by key, by step or as a table."""
    given = field_of(episode, "infos")
    if given is None:
        return {}
    names = getattr(given, "columns", getattr(getattr(given, "dtype", None), "names", None))
    if names is not None:
        return _columns({name: given[name] for name in names})
    if isinstance(given, Mapping):
        return _columns(given)
    rows = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(row, Mapping | None) for row in rows):
        raise _Fault(
            "infos",
            f"it is {given!r:.100}. Give a mapping of arrays, a DataFrame, or a list of mappings.",
        )
    keys = dict.fromkeys(key for row in rows for key in row or ())
    return {key: [(row or {}).get(key) for row in rows] for key in keys}


def _columns(given: Mapping[Any, Any]) -> dict[str, Any]:
    """HDF5 gives the key "a/b" back as "b" within "a", so what is nested has both names."""
    columns, paths = {}, dict[str, Any]()
    for key, value in given.items():
        if isinstance(value, Mapping):
            value = _columns(value)
            paths |= {f"{key}/{name}": inner for name, inner in value.items()}
        columns[key] = value
    return paths | columns


def stored_key(key: str) -> str:
    """HDF5 takes a key for a path, and a leading slash for the file's root."""
    return "/".join(filter(None, key.split("/")))


def read_records(
    episodes: Iterable[Any], layout: Layout, applied: str | None, limited: Sequence[str] = ()
) -> Iterator[Record]:
    """`limited` are the numbers that have a limit. Episodes and steps count from 0."""
    observer = Observer(layout.obs)
    for number, episode in enumerate(episodes):
        try:
            yield _read(episode, layout, observer, applied, limited)
        except _Fault as fault:
            raise Rtd3Error(f"Recorded episode {number}, {fault}") from None


def _read(
    episode: Any,
    layout: Layout,
    observer: Observer,
    applied_key: str | None,
    limited: Sequence[str],
) -> Record:
    for name in FIELDS:
        if field_of(episode, name) is None:
            raise _Fault(
                name,
                f"it is missing from this {type(episode).__name__}. "
                f"An episode has {', '.join(FIELDS)}.",
            )
    reward = _numbers(episode, "rewards", None)
    count, infos = len(reward), infos_of(episode)
    terminated, truncated = (_numbers(episode, name, count) != 0 for name in FIELDS[3:])
    for name, ends in zip(FIELDS[3:], (terminated, truncated), strict=True):
        if ends[:-1].any():
            text = "it is true, and the episode goes on. Split it there."
            raise _Fault(name, text, ends.argmax())

    seen = field_of(episode, "observations")
    values = [_column(leaf, seen, infos, count + 1) for leaf in observer.leaves]
    given = field_of(episode, "actions")
    action = applied = _actions(layout, "actions", given, count, _SLIGHT_EXCESS)
    given = infos.get(applied_key, infos.get(stored_key(applied_key))) if applied_key else None
    if given is not None:
        name = f"infos.{applied_key}"
        applied = _actions(layout, name, _of_steps(given, count, name), count, np.inf)
    clipped = int((np.abs([action, applied]) > 1 + ROUNDING).any(axis=(0, 2)).sum())
    action, applied = action.clip(-1, 1), applied.clip(-1, 1)
    if layout.obs.correction:  # The log is the controller's, so nothing was corrected.
        base = layout.actions.apply(np.vstack([action, action[-1:]]))[0]
        for index, leaf in enumerate(observer.leaves):
            if values[index] is None:
                values[index] = leaf.read_many(WithBase(None, base), count + 1)
        action = np.zeros_like(action)
    obs = _observations(values, observer, count + 1)
    step = first_illegal(layout.actions, action, obs["mask"][:-1]) if layout.obs.mask else None
    if step is not None:
        raise _Fault("actions", "the action mask forbids it.", step)
    info = None
    if layout.obs.goal_leaves:
        steps = _of_steps(infos, count, "infos")
        info = [to_text(_row(steps, step)) for step in range(count)]
    lacks_applied = bool(applied_key) and given is None
    outcome = reward, _costs(infos, count, limited), bool(terminated[-1])
    return Record(obs, action, applied, *outcome, info, clipped, lacks_applied)


def _costs(infos: Mapping[str, Any], count: int, limited: Sequence[str]) -> np.ndarray:
    costs = np.full((count, len(limited)), np.nan)
    keys = (key for key in infos for x in limited if f"{x}/".startswith(f"info/{key}/"))
    steps = _of_steps({key: infos[key] for key in keys}, count, "infos")
    for step in range(count) if steps else ():
        numbers = numbers_in(_row(steps, step))
        costs[step] = [numbers.get(name, np.nan) for name in limited]
    return costs.clip(-LARGEST, LARGEST).astype(np.float32)


def _of_steps(values: Any, count: int, field: str) -> Any:
    """Without the first row, if that is the reset's, as in Minari."""
    if isinstance(values, Mapping):
        return {key: _of_steps(x, count, f"{field}.{key}") for key, x in values.items()}
    if isinstance(values, tuple):
        return tuple(_of_steps(x, count, field) for x in values)
    try:
        if len(values) in (count, count + 1):
            return getattr(values, "iloc", values)[-count:]
    except TypeError:
        pass
    raise _Fault(field, f"give {count} rows, one for each step, or the reset's before them too.")


def _row(values: Any, step: int) -> Any:
    if isinstance(values, Mapping):
        return {key: x for key, value in values.items() if (x := _row(value, step)) is not None}
    if isinstance(values, tuple):
        return tuple(_row(x, step) for x in values)
    return np.asarray(values.iloc[step])[()] if hasattr(values, "iloc") else values[step]


def _numbers(episode: Any, name: str, count: int | None) -> np.ndarray:
    try:
        values = np.array(untracked(field_of(episode, name)), float)
    except (TypeError, ValueError):
        raise _Fault(name, f"it must hold numbers: got {field_of(episode, name)!r:.100}") from None
    rows = len(values) if values.ndim else 0
    if not rows or values.size != rows or count not in (None, rows):
        raise _Fault(name, f"it has the shape {values.shape}. Give one number for each step.")
    values = values.ravel()
    if not (sound := np.abs(values) < 3e38).all():
        raise _Fault(name, f"it is {values[sound.argmin()]}, and must be finite.", sound.argmin())
    return values


def _actions(layout: Layout, name: str, given: Any, count: int, slack: float) -> np.ndarray:
    try:
        return unclipped(layout.actions, given, count, slack)
    except BadAction as error:
        raise _Fault(name, error, error.row) from None


def _column(leaf: Leaf | Mask, given: Any, infos: Mapping[str, Any], count: int) -> Any:
    """None for a base action, which is not among the observations."""
    if isinstance(leaf, Mask):
        return _masks(leaf, given, infos, count)
    return None if leaf.is_base else _values(leaf, given, count)


def _observations(values: list[Any], observer: Observer, count: int) -> Arrays:
    try:
        return observer.joined(values)
    except Rtd3Error:
        steps = ([x[t : t + 1] for x in values] for t in range(count))
        _each(observer.joined, steps, "observations")  # It says at which step.
        raise


def _values(leaf: Leaf, given: Any, count: int) -> np.ndarray:
    is_list = isinstance(given, list)
    try:
        rows = _each(leaf.read, given, "observations") if is_list else leaf.array(given)
        if rows.shape[:1] != (count,):
            raise Rtd3Error(
                f"{leaf.name} has the shape {rows.shape}. Give {count} rows: one for each "
                "reward, and the last observation."
            )
        return rows if is_list else leaf.read_many(given, count)
    except Rtd3Error as error:
        raise _Fault("observations", error) from None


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
    found = np.asarray(found) if hasattr(found, "iloc") else found
    if found is None and not mask.required:
        return np.ones((count, *mask.kept_shape), bool)
    if not hasattr(found, "__len__") or len(found) != count:
        raise _Fault(field, f"the environment has action masks. Give {count}, one per observation.")
    return _each(mask.read, (WithMask(None, x, t == count - 1) for t, x in enumerate(found)), field)
