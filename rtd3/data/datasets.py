"""Minari datasets, and the stand-in for an environment that was left out."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rtd3.data.records import field_of, infos_of
from rtd3.errors import Rtd3Error, describe
from rtd3.spaces import masks, trees
from rtd3.spaces.leaves import Leaf
from rtd3.system.imports import require

_MOST_CHOICES = 10  # that a log's actions are taken for without being asked
# JPEG moves a value by ten or twenty, so little is left of an image that stays below this.
_DIMMEST_PICTURE = 64


def open_dataset(name: str) -> Any:
    """By its folder, or by its id among those on this machine."""
    require(f"data.dataset={name}", "data", "minari", "h5py", "PIL")
    import minari

    folder = Path(name).expanduser().absolute()
    if folder.is_file() or folder.suffix.lower() == ".csv":
        raise Rtd3Error(
            f"data.dataset={name}: give a Minari dataset's folder. "
            "For a log of your own, make episodes of it in Python: rtd3.train(episodes=...)."
        )
    try:
        if not folder.exists():
            return minari.load_dataset(name)
        return minari.MinariDataset(folder / "data" if (folder / "data").is_dir() else folder)
    except FileNotFoundError:
        raise Rtd3Error(
            f"data.dataset={name} is neither a folder nor a Minari dataset on this machine. "
            f"For a published one, first run: minari download {name}"
        ) from None
    except Exception as error:
        raise _unreadable(name, error) from None


def _unreadable(name: str, error: Exception) -> Rtd3Error:
    return Rtd3Error(f"data.dataset={name} cannot be read as a Minari dataset ({describe(error)}).")


@dataclass(frozen=True)
class WithSpaces:
    """The `episodes` of `rtd3.train`, and the spaces that were given with them."""

    episodes: Any
    observation_space: Any = None
    action_space: Any = None

    def __iter__(self) -> Iterator[Any]:
        return iter(self.episodes)


class Recorded:
    """The episodes of `data.dataset`, and then those given in Python."""

    def __init__(self, dataset: str | None, given: Iterable[Any] | None) -> None:
        self._spaces = given if isinstance(given, WithSpaces) else WithSpaces(given)
        given = self._spaces.episodes
        is_one = isinstance(given, Mapping | str) or hasattr(given, "columns")
        if is_one or not isinstance(given, Iterable | None):
            raise Rtd3Error(
                f"episodes= got a {type(given).__name__}. Give a list of episodes, also for one."
            )
        self._name, self._given = dataset, given
        self._dataset: Any = open_dataset(dataset) if dataset else None

    def __bool__(self) -> bool:
        return bool(self._name) or self._given is not None

    def _stored(self) -> Any:
        try:
            yield from self._dataset if self._name else ()
        except Exception as error:
            raise _unreadable(str(self._name), error) from None

    def __iter__(self) -> Any:
        return chain(self._stored(), () if self._given is None else self._given)

    def stand_in_for_agent(self) -> "StandIn":
        """It shows any first record, and else the middle of the space. Masks may come later."""
        space, actions = self._spaces.observation_space, self._spaces.action_space
        env = self.stand_in() if self else StandIn(space, actions, middle_of(space), {})
        if masks.has_choices(actions) and not masks.where_given(space, False, env.reset()[1]):
            env.may_lack_masks = True
        return env

    def stand_in(self) -> "StandIn":
        """With the spaces that were given, or else the dataset's, or else the episodes' span."""
        source: Any = self._dataset if self._name else self._given
        if not hasattr(source, "action_space"):
            self._given = source = list(source or ())
        if (first := next(iter(self), None)) is None:
            raise Rtd3Error(
                "A run without an environment takes its spaces from recorded episodes, also when "
                "it is resumed. Give data.dataset, or episodes= and any spaces, or name an env=."
            )
        observation_space, action_space = (
            getattr(source, name, None) if (own := getattr(self._spaces, name)) is None else own
            for name in ("observation_space", "action_space")
        )
        try:
            obs, infos = _first(field_of(first, "observations")), infos_of(first)
            info = {masks.KEY: _first(infos[masks.KEY])} if masks.KEY in infos else {}
            if observation_space is None:
                observation_space = _space_like(obs)
        except (TypeError, ValueError, IndexError) as error:
            raise Rtd3Error(
                f"Recorded episode 0 has no observations or infos that can be read ({error})."
            ) from None
        if action_space is None:
            action_space = _space_around(source)
        return StandIn(observation_space, action_space, obs, info)

    def jpeg_images(self, leaves: Iterable[Leaf]) -> Iterator[str]:
        """The names of those that Minari stored as JPEG. One that JPEG has ruined is refused."""
        sources: list[Any] = [self._dataset, self._given]
        for leaf in leaves:
            for dataset in sources:
                if not _is_jpeg(dataset, leaf):
                    continue
                peaks = (leaf.array(x.observations).max() for x in islice(dataset, 20))
                if all(peak < _DIMMEST_PICTURE for peak in peaks):
                    raise Rtd3Error(
                        f"The dataset {dataset.id} stores {leaf.name} as JPEG. Its values are "
                        f"below {_DIMMEST_PICTURE}, as a grid's symbols are, and JPEG has changed "
                        "those for good. Record it again with jpeg_encoding=False, or with "
                        "rtd3 eval eval.dataset=FOLDER."
                    )
                yield leaf.name


def _is_jpeg(dataset: Any, leaf: Leaf) -> bool:
    if not getattr(getattr(dataset, "storage", None), "jpeg_encoding", False):
        return False
    from minari.dataset.minari_storage import is_image_space

    return bool(is_image_space(trees.at(dataset.observation_space, leaf.path)))


def _first(values: Any) -> Any:
    return trees.map_leaves(lambda x: x[0] if isinstance(x, list) else np.asarray(x)[0], values)


def _space_like(obs: Any) -> spaces.Space[Any]:
    if isinstance(obs, Mapping):
        return spaces.Dict({key: _space_like(value) for key, value in obs.items()})
    if isinstance(obs, tuple):
        return spaces.Tuple(map(_space_like, obs))
    if np.asarray(obs).dtype == np.uint8:
        return spaces.Box(0, 255, np.shape(obs), np.uint8)
    return spaces.Box(-np.inf, np.inf, np.shape(obs), np.float64)


def _space_around(episodes: list[Any]) -> spaces.Space[Any]:
    try:
        arrays = [np.asarray(field_of(episode, "actions")) for episode in episodes]
        actions = np.concatenate([np.array(x.tolist()) if x.dtype == object else x for x in arrays])
        numbers = actions.astype(float)
        numbers[np.isinf(numbers)] = np.nan  # Reading the records names its step.
        low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    except (TypeError, ValueError) as error:
        raise _no_guess(f"the actions make no array of numbers ({error})") from None
    are_choices = actions.dtype.kind in "biu"
    for column in numbers.reshape(len(numbers), -1).T:
        values = np.unique(column[np.isfinite(column)])
        if not len(values):
            raise _no_guess("an action is never finite")
        if are_choices:  # A few, numbered in turn, of which each was taken.
            clear = abs(values[0]) <= 1 and np.ptp(values) < len(values) <= _MOST_CHOICES
        else:
            clear = (values % 1).any() and len(values) > min(_MOST_CHOICES, len(column) // 2)
        if not clear:
            raise _no_guess(
                f"an action has {len(values):,} different values from {values[0]:g} to "
                f"{values[-1]:g}, which could be choices or amounts"
            )
    if not are_choices:
        return spaces.Box(np.array(low), np.array(high), dtype=np.float64)
    low, high = low.astype(int), high.astype(int)
    if actions.ndim == 1:
        return spaces.Discrete(high - low + 1, start=low)
    return spaces.MultiDiscrete(high - low + 1, start=low)


def _no_guess(why: str) -> Rtd3Error:
    return Rtd3Error(
        f"The episodes do not tell the action space: {why}. Give it to rtd3.train, such as "
        "action_space=gymnasium.spaces.Discrete(3) for three choices, or "
        "action_space=gymnasium.spaces.Box(0, 100, (1,)) for an amount from 0 to 100."
    )


def middle_of(space: gym.Space[Any]) -> Any:
    """An element of it. Where a number has no two bounds, the nearest to 0."""
    if parts := trees.children(space):
        middles = {key: middle_of(part) for key, part in parts.items()}
        return middles if isinstance(space, spaces.Dict) else tuple(middles.values())
    if not isinstance(space, spaces.Box):
        own = copy.deepcopy(space)  # The user's keeps its generator.
        own.seed(0)
        return own.sample()
    ends = np.where(space.bounded_below & space.bounded_above, [space.low, space.high], 0)
    return (ends / 2).sum(axis=0).clip(space.low, space.high).astype(space.dtype)


class StandIn(gym.Env[Any, Any]):
    may_lack_masks = False  # Its user has choices, and has not shown whether they are masked.

    def __init__(self, observations: Any, actions: Any, obs: Any, info: dict[str, Any]) -> None:
        self.observation_space, self.action_space, self._first = observations, actions, (obs, info)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._first

    def step(self, action: Any) -> Any:
        raise Rtd3Error("This run has no environment to step in. Name one with env=.")
