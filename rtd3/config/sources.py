"""Where Hydra finds YAML files, and how it reads them."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import yaml
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf

from rtd3.errors import Rtd3Error
from rtd3.files import CONF, read_text
from rtd3.settings import KEYS

# The name under which Hydra is given the user's own top-level file.
_USERS_PRIMARY = "users_primary"


def parse_yaml(text: str, path: Path) -> DictConfig:
    try:
        loaded = OmegaConf.load(io.StringIO(text))
    except (yaml.YAMLError, OSError) as error:
        detail = " ".join(str(error).replace('in "<file>",', "at").split())
        raise Rtd3Error(f"{path} is not valid YAML: {detail}") from None
    if not isinstance(loaded, DictConfig):
        raise Rtd3Error(f"{path} holds a list. It must hold settings as `key: value` lines.")
    if not loaded:
        raise Rtd3Error(f"{path} is empty. It must hold settings as `key: value` lines.")
    for key, value in loaded.items_ex(resolve=False):
        if value is None and any(known.startswith(f"{key!s}.") for known in KEYS):
            del loaded[key]  # A section whose lines are all commented out changes nothing.
    return loaded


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
    def searched(self, picks_env: bool) -> Iterator[str]:
        """Let Hydra see these sources and ours; yields the name of the config to compose."""
        primary = self.primary()
        for plugin in (_YamlSource, _SearchPath):
            Plugins.instance().register(plugin)
        _SearchPath.folders = [*(folder.resolve() for folder in self.folders), CONF]
        _SearchPath.primary = _on_our_defaults(primary, picks_env) if primary else None
        try:
            yield _USERS_PRIMARY if primary else "config"
        finally:
            _SearchPath.folders, _SearchPath.primary = [], None


def _on_our_defaults(file: Path, picks_env: bool) -> dict[str, Any]:
    """A user's top-level file, made to say only what it changes."""
    values: Any = OmegaConf.to_container(parse_yaml(read_text(file), file))
    defaults = [entry for entry in values.pop("defaults", []) if entry not in ("config", "_self_")]
    choices = {key: values.pop(key) for key in ("algo", "env") if isinstance(values.get(key), str)}
    if isinstance(values.get("env"), dict) and "id" in values["env"]:
        named = values["env"].pop("id")
        choices["env"] = named  # As on the command line, so that no other preset applies.
        if picks_env:
            del values["env"]  # It describes another environment than the one asked for.
    for entry in [entry for entry in defaults if isinstance(entry, dict)]:
        for group in {"algo", "env", "model", "replay"} & set(entry):
            entry[f"override {group}"] = entry.pop(group)
    defaults += [{f"override {group}": name} for group, name in choices.items()]
    defaults.sort(key=lambda entry: str(entry).startswith("{'override"))  # Hydra wants them last.
    return {"defaults": ["config", *defaults, "_self_"], **values}


class _SearchPath(SearchPathPlugin):
    folders: ClassVar[list[Path]] = []
    primary: ClassVar[dict[str, Any] | None] = None

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in self.folders:
            search_path.append("rtd3", f"{_YamlSource.scheme()}://{folder}")


class _YamlSource(FileConfigSource):
    """Hydra's own reader misses a `# @package` line behind a byte-order mark."""

    def __init__(self, provider: str, path: str) -> None:
        super().__init__(provider, path)
        self._primary = _SearchPath.primary  # Kept here, to travel to a launcher's workers.

    @staticmethod
    def scheme() -> str:
        return "rtd3yaml"

    def is_config(self, config_path: str) -> bool:
        name = config_path.removesuffix(".yaml")
        if name in ("config", _USERS_PRIMARY):
            return Path(self.path) == CONF and (name == "config" or self._primary is not None)
        return bool(super().is_config(config_path))

    def load_config(self, config_path: str) -> ConfigResult:
        if config_path.removesuffix(".yaml") == _USERS_PRIMARY:
            config, text = OmegaConf.create(self._primary), ""
        else:
            file = Path(self.path) / self._normalize_file_name(config_path)
            text = read_text(file)
            config = parse_yaml(text, file)
        # Hydra looks only at the very top, and people put a comment first, or forget the line.
        declared = re.search(r"^#\s*@package\s+(\S+)", text, re.MULTILINE)
        is_whole = config_path.startswith("env/") and "env" in config
        package = declared[1] if declared else "_global_" if is_whole else None
        return ConfigResult(self.provider, self.full_path(), config, {"package": package})
