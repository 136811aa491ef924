"""Keeping the episodes of `rtd3 eval` as a Minari dataset."""

import contextlib
import copy
import dataclasses
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, WrapperSpec

from rtd3.data.records import stored_key
from rtd3.envs.make import Env
from rtd3.envs.vectors import batched
from rtd3.errors import Rtd3Error, describe
from rtd3.settings import Settings
from rtd3.spaces import masks
from rtd3.spaces.columns import Episode
from rtd3.spaces.layout import Layout
from rtd3.system.files import cannot_write, move
from rtd3.system.imports import import_module, named_entry, require


class Recorder(gym.Wrapper[Any, Any, Any, Any]):
    """Of `info` it keeps what training reads: the masks and the applied actions."""

    def __init__(self, env: Env, layout: Layout, applied: str | None) -> None:
        super().__init__(env)
        self._mask, self._applied = layout.obs.mask if masks.has_masks(env) else None, applied

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed)
        self._seen, self._steps = [copy.deepcopy(obs)], list[Any]()
        return obs, info

    def step(self, action: Any) -> Any:
        sent = copy.deepcopy(action)
        obs, reward, *_, info = result = self.env.step(action)
        self._seen.append(copy.deepcopy(obs))
        applied = copy.deepcopy(info.get(self._applied)) if self._applied else None
        self._steps.append((sent, np.asarray(reward, float).item(), applied))
        return result

    def record(self, episode: Episode) -> dict[str, Any]:
        actions, rewards, applied = map(list, zip(*self._steps, strict=True))
        last, infos = np.arange(len(rewards)) == len(rewards) - 1, {}
        if self._mask:
            infos[masks.KEY] = np.array([self._mask.read(obs) for obs in self._seen])
        if self._applied:  # Minari has a row for the reset too.
            infos[stored_key(self._applied)] = _stacked(self.action_space, [applied[0], *applied])
        seen = [masks.bare(obs) for obs in self._seen]
        return {
            "spaces": (self.observation_space, self.action_space),
            "seed": episode.seed,
            "observations": _stacked(self.observation_space, seen),
            "actions": _stacked(self.action_space, actions),
            "rewards": np.array(rewards),
            "terminations": last & episode.terminated,
            "truncations": last & episode.truncated,
            "infos": infos,
        }


def _stacked(space: gym.Space[Any], items: list[Any]) -> Any:
    """As a vector environment has them, except that Minari wants texts in a list."""
    if isinstance(space, gym.spaces.Dict):
        return {key: _stacked(part, [x[key] for x in items]) for key, part in space.items()}
    if isinstance(space, gym.spaces.Tuple):
        return tuple(_stacked(part, [x[i] for x in items]) for i, part in enumerate(space))
    return items if isinstance(space, gym.spaces.Text) else batched(space, items)


def _env_spec(settings: Settings) -> EnvSpec:
    """With it, `gymnasium.make` repeats what `make_env` did."""
    env = settings.env
    module, _, name = env.id.rpartition(":")
    spec = EnvSpec(re.sub(r"[^\w.-]", "_", name), entry_point=env.id)
    if not (module and hasattr(import_module(module, f"env={env.id}"), name)):
        versions = [x for key, x in gym.registry.items() if key.rpartition("-v")[0] == name]
        spec = gym.registry.get(name, [spec, *versions][-1])
    maker: Any = spec.entry_point
    wrappers = []
    for entry in env.wrappers:
        path, kwargs = named_entry(entry, "env.wrappers")
        home, _, kind = path.rpartition(":" if ":" in path else ".")
        wrappers.append(WrapperSpec(kind, f"{home or 'gymnasium.wrappers'}:{kind}", kwargs))
    if callable(maker):
        maker = f"{maker.__module__}:{maker.__name__}" if hasattr(maker, "__name__") else None
    return dataclasses.replace(
        spec,
        entry_point=maker,
        vector_entry_point=None,
        kwargs={**spec.kwargs, **env.kwargs, **settings.eval.env_kwargs},
        max_episode_steps=env.max_episode_steps or spec.max_episode_steps,
        additional_wrappers=(*spec.additional_wrappers, *wrappers),
    )


class Writer:
    def __init__(self, folder: Path, name: str, settings: Settings) -> None:
        self._data, self._name, self._settings = folder / "data", name, settings
        self._storage: Any = None
        self.count = 0  # of the episodes that it holds

    def add(self, record: dict[str, Any]) -> None:
        import minari
        from minari.dataset.minari_storage import MinariStorage

        spaces = record.pop("spaces")
        try:
            if self._storage is None:
                spec = _env_spec(self._settings)
                self._storage = MinariStorage.new(self._data, *spaces, spec, jpeg_encoding=False)
                known = {"minari_version": minari.__version__, "algorithm_name": "rtd3"}
                self._storage.update_metadata({"dataset_id": self._name, **known})
            self._storage.update_episodes([minari.data_collector.EpisodeBuffer(**record)])
            if not self.count:  # Minari writes some things that it cannot read.
                self.read_last()
        except (NotImplementedError, TypeError, ValueError, LookupError, AssertionError) as error:
            raise Rtd3Error(
                f"Minari cannot hold these episodes ({describe(error)}). It takes Box, Discrete, "
                "MultiDiscrete, MultiBinary, Text, Tuple, and Dict with text keys that have no "
                "slash. Change the spaces with a wrapper, or leave eval.dataset out."
            ) from None
        self.count += 1

    def read_last(self) -> None:
        import minari

        dataset = minari.MinariDataset(self._data)
        dataset[len(dataset) - 1]


@contextlib.contextmanager
def writing(path: Path, settings: Settings) -> Iterator[Writer]:
    """The folder appears at the end, if any episode has finished and Minari can read it."""
    require("eval.dataset", "data", "minari", "h5py", "PIL")
    if path.exists():
        raise Rtd3Error(f"eval.dataset={path} exists already. Name a new folder.")
    name = re.sub(r"[^\w-]", "_", path.name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".dataset_") as scratch:
            (folder := Path(scratch, "dataset")).mkdir()
            writer = Writer(folder, name if re.search(r"-v\d+$", name) else f"{name}-v0", settings)
            try:
                yield writer
            except BaseException:
                with contextlib.suppress(Exception):  # A write may have been cut short.
                    writer.read_last()
                    move(folder, path)
                raise
            if writer.count:
                move(folder, path)
    except OSError as error:
        raise cannot_write(path, error) from None
