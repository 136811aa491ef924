"""Minari datasets, and the stand-in for an environment that was left out."""

from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rtd3.envs import masks
from rtd3.envs.records import field_of
from rtd3.errors import Rtd3Error, describe
from rtd3.system.imports import require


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


class Recorded:
    """The episodes of `data.dataset`, and then those given in Python."""

    def __init__(self, dataset: str | None, given: Iterable[Any] | None) -> None:
        if isinstance(given, Mapping | str) or not isinstance(given, Iterable | None):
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

    def stand_in(self) -> "StandIn":
        """With the dataset's spaces, or else those that the episodes span."""
        source: Any = self._dataset if self._name else self._given
        if not hasattr(source, "action_space"):
            self._given = source = list(source or ())
        if (first := next(iter(self), None)) is None:
            raise Rtd3Error("Without an environment, give data.dataset or episodes= with episodes.")
        try:
            seen, infos = field_of(first, "observations"), field_of(first, "infos") or {}
            obs = _first(seen)
            info = {masks.KEY: _first(infos[masks.KEY])} if masks.KEY in infos else {}
            if not isinstance(source, list):
                return StandIn(source.observation_space, source.action_space, obs, info)
            actions = np.concatenate([np.asarray(field_of(x, "actions")) for x in source])
            return StandIn(_space_like(obs), _space_around(actions), obs, info)
        except (TypeError, ValueError, IndexError, AssertionError) as error:
            raise Rtd3Error(
                f"The spaces cannot be told from the episodes ({describe(error)}). "
                "Give the environment too; with eval.every=0 it takes no step."
            ) from None


def _first(values: Any) -> Any:
    if isinstance(values, Mapping):
        return {key: _first(value) for key, value in values.items()}
    if isinstance(values, tuple):
        return tuple(map(_first, values))
    return values[0] if isinstance(values, list) else np.asarray(values)[0]


def _space_like(obs: Any) -> spaces.Space[Any]:
    if isinstance(obs, Mapping):
        return spaces.Dict({key: _space_like(value) for key, value in obs.items()})
    if isinstance(obs, tuple):
        return spaces.Tuple(map(_space_like, obs))
    if np.asarray(obs).dtype == np.uint8:
        return spaces.Box(0, 255, np.shape(obs), np.uint8)
    return spaces.Box(-np.inf, np.inf, np.shape(obs), np.float64)


def _space_around(actions: np.ndarray) -> spaces.Space[Any]:
    low, high = np.nanmin(actions, axis=0), np.nanmax(actions, axis=0)
    if actions.dtype.kind == "f":
        return spaces.Box(np.array(low, float), np.array(high, float), dtype=np.float64)
    low, high = low.astype(int), high.astype(int)
    if actions.ndim == 1:
        return spaces.Discrete(high - low + 1, start=low)
    return spaces.MultiDiscrete(high - low + 1, start=low)


class StandIn(gym.Env[Any, Any]):
    def __init__(self, observations: Any, actions: Any, obs: Any, info: dict[str, Any]) -> None:
        self.observation_space, self.action_space, self._first = observations, actions, (obs, info)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._first

    def step(self, action: Any) -> Any:
        raise Rtd3Error("This run has no environment to step in. Name one with env=.")
