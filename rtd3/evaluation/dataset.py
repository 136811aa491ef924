"""Keeping the episodes of `rtd3 eval` as a Minari dataset."""

import contextlib
import copy
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from rtd3.envs import masks
from rtd3.envs.columns import Episode
from rtd3.envs.layout import Layout
from rtd3.envs.make import Env
from rtd3.envs.vectors import batched
from rtd3.errors import Rtd3Error, describe
from rtd3.system.files import cannot_write, move
from rtd3.system.imports import require


class Recorder(gym.Wrapper[Any, Any, Any, Any]):
    """Of `info` it keeps what training reads: the masks and the applied actions."""

    def __init__(self, env: Env, layout: Layout, applied: str | None) -> None:
        super().__init__(env)
        self._mask, self._applied = layout.obs.mask, applied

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
            infos[self._applied] = batched(self.action_space, [applied[0], *applied])
        seen = [masks.bare(obs) for obs in self._seen]
        return {
            "spaces": (self.observation_space, self.action_space),
            "seed": episode.seed,
            "observations": batched(self.observation_space, seen),
            "actions": batched(self.action_space, actions),
            "rewards": np.array(rewards),
            "terminations": last & episode.terminated,
            "truncations": last & episode.truncated,
            "infos": infos,
        }


class Writer:
    def __init__(self, folder: Path, name: str) -> None:
        self._data, self._name = folder / "data", name
        self._storage: Any = None

    def add(self, record: dict[str, Any]) -> None:
        import minari
        from minari.dataset.minari_storage import MinariStorage

        spaces = record.pop("spaces")
        try:
            if self._storage is None:
                self._storage = MinariStorage.new(self._data, *spaces, jpeg_encoding=False)
                known = {"minari_version": minari.__version__, "algorithm_name": "rtd3"}
                self._storage.update_metadata({"dataset_id": self._name, **known})
            self._storage.update_episodes([minari.data_collector.EpisodeBuffer(**record)])
        except (NotImplementedError, TypeError, ValueError) as error:
            raise Rtd3Error(f"Minari cannot hold these episodes ({describe(error)}).") from None


@contextlib.contextmanager
def writing(path: Path) -> Iterator[Writer]:
    """The folder appears at the end, with the episodes that have finished by then."""
    require("eval.dataset", "data", "minari", "h5py", "PIL")
    if path.exists():
        raise Rtd3Error(f"eval.dataset={path} exists already. Name a new folder.")
    name = re.sub(r"[^\w-]", "_", path.name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".dataset_") as scratch:
            (folder := Path(scratch, "dataset")).mkdir()
            try:
                yield Writer(folder, name if re.search(r"-v\d+$", name) else f"{name}-v0")
            finally:
                if (folder / "data/metadata.json").exists():
                    move(folder, path)
    except OSError as error:
        raise cannot_write(path, error) from None
