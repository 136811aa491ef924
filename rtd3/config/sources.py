"""Where Hydra finds YAML files, and how it reads them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import OmegaConf

from rtd3.config.hydra_internals import FileConfigSource
from rtd3.config.yaml_files import parse_yaml
from rtd3.errors import Rtd3Error
from rtd3.system.files import CONF, read_text

# The names, in Hydra's store, of the config to compose and of the group for a run's settings.
_PRIMARY, _RUN = "rtd3_primary", "rtd3_run"
_GROUPS = ("algo", "env", "recipe", "tracker", "model", "replay")


@dataclass(frozen=True)
class Sources:
    """The user's `--config-dir` folders and `--config-name`."""

    folders: tuple[Path, ...] = ()
    name: str | None = None

    def primary(self) -> Path | None:
        for folder in self.folders:
            if not folder.is_dir():
                raise Rtd3Error(f"--config-dir {folder} is not a folder.")
        name = self.name or "config"
        for folder in self.folders or (Path.cwd(),) * bool(self.name):
            for file in (folder / name, folder / f"{name}.yaml", folder / f"{name}.yml"):
                if file.is_file():
                    return file
        if name.removesuffix(".yaml") != "config":
            raise Rtd3Error(f"--config-name {name}: no such file. Give its folder in --config-dir.")
        return None

    @contextmanager
    def searched(self, picks_env: bool, saved: dict[str, Any] | None) -> Iterator[str]:
        """Let Hydra see these sources and ours; yields the name of the config to compose.

        `saved` are a run's settings. They replace the defaults, and the default task.
        """
        file, store = self.primary(), ConfigStore.instance()
        values = parse_yaml(read_text(file), file) if file else {}
        choices = {} if saved is None else {_RUN: "saved", "env": None}
        store.store("saved", saved or {}, group=_RUN, package="_global_")
        store.store(_PRIMARY, _on_our_defaults(values, choices, picks_env))
        for plugin in (_YamlSource, _SearchPath):
            Plugins.instance().register(plugin)
        _SearchPath.folders = [*(folder.resolve() for folder in self.folders), CONF]
        try:
            yield _PRIMARY
        finally:
            _SearchPath.folders = []


def _on_our_defaults(
    values: dict[str, Any], choices: dict[str, Any], picks_env: bool
) -> dict[str, Any]:
    """A user's top-level file says only what it changes, and picks presets as a command does."""
    included = ["config"]
    for entry in values.pop("defaults", []):
        group = next(iter(entry), "") if isinstance(entry, dict) else ""
        if group in _GROUPS or group.startswith("override "):
            choices[group.removeprefix("override ")] = entry[group]
        elif entry not in ("config", "_self_"):
            included.append(entry)
    choices |= {key: values.pop(key) for key in _GROUPS if isinstance(values.get(key), str)}
    if isinstance(values.get("env"), dict) and "id" in values["env"]:
        choices["env"] = values["env"].pop("id")  # So that no other preset applies.
        if picks_env:
            del values["env"]  # It describes another environment than the one asked for.
    overrides = [{f"override {group}": name} for group, name in choices.items()]
    return {"defaults": [*included, *overrides, "_self_"], **values}


class _SearchPath(SearchPathPlugin):
    folders: ClassVar[list[Path]] = []

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in self.folders:
            search_path.append("rtd3", f"{_YamlSource.scheme()}://{folder}")


class _YamlSource(FileConfigSource):
    """Hydra's own reader knows no UTF-16, byte-order mark, dotted key or `.yml`."""

    @staticmethod
    def scheme() -> str:
        return "rtd3yaml"

    def is_config(self, config_path: str) -> bool:
        if config_path.removesuffix(".yaml") == "config":
            return Path(self.path) == CONF  # A user's is the top-level file, and includes ours.
        return self._file(config_path).is_file()

    def _file(self, config_path: str) -> Path:
        name = config_path.removesuffix(".yaml").removesuffix(".yml")
        file = Path(self.path) / f"{name}.yaml"
        return file if file.exists() else file.with_suffix(".yml")

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return sorted({x.removesuffix(".yml") for x in super().list(config_path, results_filter)})

    def load_config(self, config_path: str) -> ConfigResult:
        text = read_text(file := self._file(config_path))
        config = parse_yaml(text, file)
        if config_path.startswith("env/") and isinstance(config.get("recipe"), str):
            config.setdefault("defaults", []).append({"override /recipe": config.pop("recipe")})
        # Hydra looks only at the very top, and people put a comment first, or forget the line.
        declared = re.search(r"^#\s*@package\s+(\S+)", text, re.MULTILINE)
        is_whole = config_path.startswith("recipe/") or (
            config_path.startswith("env/") and "env" in config
        )
        package = declared[1] if declared else "_global_" if is_whole else None
        return ConfigResult(
            self.provider, self.full_path(), OmegaConf.create(config), {"package": package}
        )
