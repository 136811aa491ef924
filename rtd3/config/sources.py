"""Where Hydra finds YAML files, and how it reads them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import MISSING, OmegaConf

from rtd3.config.hydra_internals import FileConfigSource
from rtd3.config.yaml_files import parse_yaml
from rtd3.errors import Rtd3Error
from rtd3.system.files import CONF, read_text

# The name under which Hydra is given the user's own top-level file.
_USERS_PRIMARY = "users_primary"


_GROUPS = ("algo", "env", "recipe", "tracker", "model", "replay")
# The files that hold the defaults.
DEFAULTS = {
    "config": None,
    "model/default": "model",
    "replay/default": "replay",
    "algo/auto": "algo",
    "tracker/none": "tracker",
}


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
    def searched(self, picks_env: bool, blank: bool = False) -> Iterator[str]:
        """Let Hydra see these sources and ours; yields the name of the config to compose.

        With `blank`, every default is missing, which leaves what the user and the presets set.
        """
        primary = self.primary()
        for plugin in (_YamlSource, _SearchPath):
            Plugins.instance().register(plugin)
        _SearchPath.folders = [*(folder.resolve() for folder in self.folders), CONF]
        _SearchPath.primary = _on_our_defaults(primary, picks_env) if primary else None
        _SearchPath.blank = blank
        try:
            yield _USERS_PRIMARY if primary else "config"
        finally:
            _SearchPath.folders, _SearchPath.primary = [], None


def _on_our_defaults(file: Path, picks_env: bool) -> dict[str, Any]:
    """A user's top-level file, made to say only what it changes."""
    values = parse_yaml(read_text(file), file)
    defaults = [entry for entry in values.pop("defaults", []) if entry not in ("config", "_self_")]
    choices = {key: values.pop(key) for key in _GROUPS if isinstance(values.get(key), str)}
    if isinstance(values.get("env"), dict) and "id" in values["env"]:
        named = values["env"].pop("id")
        choices["env"] = named  # As on the command line, so that no other preset applies.
        if picks_env:
            del values["env"]  # It describes another environment than the one asked for.
    for entry in [entry for entry in defaults if isinstance(entry, dict)]:
        for group in set(_GROUPS) & set(entry):
            entry[f"override {group}"] = entry.pop(group)
    defaults += [{f"override {group}": name} for group, name in choices.items()]
    defaults.sort(key=lambda entry: str(entry).startswith("{'override"))  # Hydra wants them last.
    return {"defaults": ["config", *defaults, "_self_"], **values}


def _blanked(defaults: dict[str, Any]) -> dict[str, Any]:
    def blank(key: str, value: Any) -> Any:
        if key == "defaults":  # without the default task
            return [{"optional env": None} if "optional env" in x else x for x in value]
        if key == "hydra":
            return value
        return _blanked(value) if isinstance(value, dict) else MISSING

    return {key: blank(key, value) for key, value in defaults.items()}


class _SearchPath(SearchPathPlugin):
    folders: ClassVar[list[Path]] = []
    primary: ClassVar[dict[str, Any] | None] = None
    blank: ClassVar[bool] = False

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in self.folders:
            search_path.append("rtd3", f"{_YamlSource.scheme()}://{folder}")


class _YamlSource(FileConfigSource):
    """Hydra's own reader misses a `# @package` line behind a byte-order mark."""

    def __init__(self, provider: str, path: str) -> None:
        super().__init__(provider, path)
        # Kept here, to travel to a launcher's workers.
        self._primary, self._blank = _SearchPath.primary, _SearchPath.blank

    @staticmethod
    def scheme() -> str:
        return "rtd3yaml"

    def is_config(self, config_path: str) -> bool:
        name = config_path.removesuffix(".yaml")
        if name in ("config", _USERS_PRIMARY):
            return Path(self.path) == CONF and (name == "config" or self._primary is not None)
        return self._file(config_path).is_file()

    def _file(self, config_path: str) -> Path:
        name = config_path.removesuffix(".yaml").removesuffix(".yml")
        file = Path(self.path) / f"{name}.yaml"
        return file if file.exists() else file.with_suffix(".yml")

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return sorted({x.removesuffix(".yml") for x in super().list(config_path, results_filter)})

    def load_config(self, config_path: str) -> ConfigResult:
        if config_path.removesuffix(".yaml") == _USERS_PRIMARY:
            config, text = self._primary or {}, ""
        else:
            file = self._file(config_path)
            text = read_text(file)
            config = parse_yaml(text, file)
            if (
                self._blank
                and Path(self.path) == CONF
                and config_path.removesuffix(".yaml") in DEFAULTS
            ):
                config = _blanked(config)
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
