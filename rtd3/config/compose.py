"""Composing settings with Hydra, and checking them against the schema."""

import copy
import dataclasses
import functools
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException
from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rtd3.config.overrides import GROUPS, key_of, normalise
from rtd3.config.sources import DEFAULTS, Sources
from rtd3.config.yaml_files import parse_yaml
from rtd3.errors import Rtd3Error, suggest
from rtd3.files import CONF, read_text
from rtd3.settings import Settings, check_key, flatten, from_dict

_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def _jobs_that_fit(threads: int) -> int:
    from joblib import cpu_count  # It knows of affinity masks and containers' limits.

    return max(int(cpu_count() // threads), 1)


def _td3_or_ddpg(td3: Any, ddpg: Any, *, _root_: Any) -> Any:
    return ddpg if _root_.algo.name == "ddpg" else td3


def _gpus(device: Any) -> int | None:
    return 1 if str(device).startswith("cuda") else None


for _resolver in (_jobs_that_fit, _td3_or_ddpg, _gpus):
    OmegaConf.register_new_resolver(f"rtd3.{_resolver.__name__[1:]}", _resolver, replace=True)


@dataclasses.dataclass(frozen=True)
class Composed:
    values: dict[str, Any]  # resolved, and not yet checked
    run_dir: Path
    sweep_dir: Path


def compose(overrides: list[str], sources: Sources | None = None) -> Composed:
    with _composed(overrides, sources, blank=False) as config:
        folders = config.hydra.run.dir, config.hydra.sweep.dir
        return Composed(resolved(config), *(Path(str(x)).expanduser().resolve() for x in folders))


def given(overrides: list[str], sources: Sources | None) -> dict[str, Any]:
    """What the overrides and the files that they name set, unresolved. All else is `MISSING`."""
    with _composed(overrides, sources, blank=True) as config:
        values: Any = OmegaConf.to_container(config)
        del values["hydra"]
        if config.hydra.runtime.choices.env and values["env"]["id"] == MISSING:
            values["env"]["id"] = config.hydra.runtime.choices.env
        return dict(values)


@contextmanager
def _composed(overrides: list[str], sources: Sources | None, blank: bool) -> Iterator[DictConfig]:
    overrides = [normalise(override) for override in overrides]
    with (
        explained(overrides),
        _own_hydra(),
        (sources or Sources()).searched("env" in map(key_of, overrides), blank) as name,
        hydra.initialize(version_base="1.3"),
    ):
        config = hydra.compose(name, overrides, return_hydra_config=True)
        HydraConfig.instance().set_config(config)
        yield config


def multirun(task: Callable[[DictConfig], float], overrides: list[str], sources: Sources) -> None:
    """What `hydra.main` does for `--multirun`, without its parser, which fails on Python 3.14."""
    with (
        explained(overrides),
        _own_hydra(),
        sources.searched("env" in map(key_of, overrides)) as name,
        hydra.initialize(version_base="1.3", job_name="rtd3"),
    ):
        application: Any = GlobalHydra.instance().hydra
        application.multirun(name, task, [*overrides, "hydra.mode=MULTIRUN"])


@functools.cache
def defaults(algorithm: str = "auto") -> dict[str, Any]:
    """Without any preset. Composing them would take ten times as long."""
    values: dict[str, Any] = {}
    for name, section in DEFAULTS.items():
        file = CONF / f"{name}.yaml"
        parsed = parse_yaml(read_text(file), file)
        values |= {section: parsed} if section else parsed
    del values["defaults"]
    values["env"]["id"], values["algo"]["name"] = "", algorithm
    return resolved(OmegaConf.create(values))


def chosen(settings: Settings) -> list[str]:
    """The keys that differ from their defaults."""
    plain = flatten(defaults(settings.algo.name))
    return [key for key, x in flatten(dataclasses.asdict(settings)).items() if x != plain.get(key)]


def resolved(config: DictConfig) -> dict[str, Any]:
    job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    values: Any = OmegaConf.to_container(job, resolve=True, throw_on_missing=True)
    return dict(values)


@contextmanager
def _own_hydra() -> Iterator[None]:
    """Set aside the state of a calling program that uses Hydra itself."""
    theirs = GlobalHydra.instance().hydra, HydraConfig.instance().cfg
    GlobalHydra.instance().clear()
    try:
        yield
    finally:
        GlobalHydra.instance().hydra, HydraConfig.instance().cfg = theirs


@contextmanager
def explained(overrides: list[str]) -> Iterator[None]:
    """Turn Hydra's and OmegaConf's errors into short ones."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        options = [option for option in error.options or [] if option != "auto"]
        choice = f" Choose from {', '.join(options)}." if options else ""
        raise Rtd3Error(
            f"There is no config {group}{'=' * bool(group)}{name}.{suggest(name, options)}{choice}"
        ) from None
    except (HydraException, OmegaConfBaseException) as error:
        if isinstance(error.__cause__, Rtd3Error):
            raise error.__cause__ from None
        for key in map(key_of, overrides):
            if key not in GROUPS and not key.startswith("hydra"):
                check_key(key)
        text = " ".join(str(error).partition("\n    full_key")[0].split())
        if text.startswith("Ambiguous value"):
            text = f"{text.partition(' 1. ')[0]}. To sweep, add -m; a list is [a,b]."
        raise Rtd3Error(text) from None


def to_settings(values: dict[str, Any]) -> Settings:
    """Refuse unknown keys, wrong types and values out of range."""
    for key in flatten(values):
        check_key(key)
    settings: Settings = from_dict(_typed(copy.deepcopy(values), Settings, ""))
    return settings


def _typed(value: Any, kind: Any, key: str) -> Any:
    """`value` as the schema's type. 1e5 counts as a whole number, and "3" from a variable too."""
    if isinstance(kind, types.UnionType):
        return None if value is None else _typed(value, kind.__args__[0], key)
    container = dict if dataclasses.is_dataclass(kind) else getattr(kind, "__origin__", None)
    if container and not isinstance(value, container):
        form = "a list, such as [0,1]" if container is list else "a group of `key: value` settings"
        raise Rtd3Error(f"{key}={value} has the wrong type: make it {form}.")
    if dataclasses.is_dataclass(kind):
        typed = {}
        for field in dataclasses.fields(kind):
            name = f"{key}.{field.name}".lstrip(".")
            if field.name not in value:
                raise Rtd3Error(
                    f"The setting {name} was removed, but it is needed. Give it a value."
                )
            typed[field.name] = _typed(value[field.name], field.type, name)
        return typed
    if container is list:
        return [_typed(item, kind.__args__[0], key) for item in value]
    if kind not in _KINDS or type(value) is kind:
        return value
    try:
        if kind is bool:
            return {"true": True, "false": False, "1": True, "0": False}[str(value).lower()]
        if isinstance(value, str | int | float) and not isinstance(value, bool):
            if kind is not int:
                return kind(value)
            if float(value).is_integer():
                return int(float(value))
    except (KeyError, ValueError):
        pass
    raise Rtd3Error(f"{key}={value} has the wrong type: make it {_KINDS[kind]}.")
