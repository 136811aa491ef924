"""Composing settings with Hydra, and checking them against the schema."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rtd3.config import hydra_internals
from rtd3.config.open_keys import settle
from rtd3.config.overrides import GROUPS, key_of, normalise
from rtd3.config.sources import Sources
from rtd3.config.yaml_files import parse_yaml
from rtd3.errors import Rtd3Error, suggest
from rtd3.settings import Settings
from rtd3.settings.keys import IF_REMOVED, check_key, flatten
from rtd3.settings.open_keys import OpenKeys
from rtd3.settings.schema import NO_ENV
from rtd3.system.files import CONF, read_text


def _jobs_that_fit(threads: int) -> int:
    from joblib import cpu_count  # It knows of affinity masks and containers' limits.

    return max(int(cpu_count() // threads), 1)


def _td3_or_ddpg(td3: Any, ddpg: Any, *, _root_: Any) -> Any:
    return ddpg if _root_.algo.name == "ddpg" else td3


def _open(value: Any) -> Any:
    """A mark for `settle`. The value holds where nothing else is chosen."""
    return value


def _gpus(device: Any) -> int | None:
    return 1 if str(device).startswith("cuda") else None


for _resolver in (_jobs_that_fit, _td3_or_ddpg, _open, _gpus):
    OmegaConf.register_new_resolver(f"rtd3.{_resolver.__name__[1:]}", _resolver, replace=True)


@dataclasses.dataclass(frozen=True)
class Composed:
    values: dict[str, Any]  # resolved, and not yet checked
    run_dir: Path
    sweep_dir: Path
    open_keys: OpenKeys


def compose(
    overrides: list[str], sources: Sources | None = None, saved: dict[str, Any] | None = None
) -> Composed:
    """`saved` are a run's settings. They replace the defaults, and the default task."""
    overrides = [normalise(override) for override in overrides]
    with _initialised(overrides, sources or Sources(), saved) as name:
        config = hydra.compose(name, overrides, return_hydra_config=True)
        hydra_internals.publish(config)
        folders = config.hydra.run.dir, config.hydra.sweep.dir
        run_dir, sweep_dir = (Path(str(x)).expanduser().resolve() for x in folders)
        open_keys = settle(config)
        return Composed(resolved(config), run_dir, sweep_dir, open_keys)


def multirun(task: Callable[[DictConfig], float], overrides: list[str], sources: Sources) -> None:
    with _initialised(overrides, sources, None) as name:
        hydra_internals.multirun(name, task, overrides)


@contextmanager
def _initialised(
    overrides: list[str], sources: Sources, saved: dict[str, Any] | None
) -> Iterator[str]:
    with (
        explained(overrides),
        hydra_internals.own_hydra(),
        sources.searched("env" in map(key_of, overrides), saved) as name,
        # This folder has no YAML. `hydra.initialize` would spend a third of the time on the stack.
        hydra.initialize_config_dir(str(Path(__file__).parent), "rtd3", version_base="1.3"),
    ):
        yield name


def named_env(overrides: list[str], sources: Sources | None) -> Any:
    """The id of the environment that the overrides or the user's files name, or None."""
    return flatten(compose(overrides, sources, saved={}).values).get("env.id")


def without_env(composed: Composed, overrides: list[str], sources: Sources | None) -> list[str]:
    """The overrides for an offline run that names no environment, and must not get the default."""
    values = composed.values
    if flatten(values).get("train.steps") != 0 or values.get("resume") not in (None, "auto"):
        return []
    return [] if named_env(overrides, sources) else [f"env={NO_ENV}", "eval.every=0"]


@functools.cache
def _defaults(algorithm: str, recipe: str) -> dict[str, Any]:
    """Without any preset. Composing them would take ten times as long."""
    files = CONF / "config.yaml", CONF / f"recipe/{recipe}.yaml"
    values: Any = OmegaConf.merge(*(parse_yaml(read_text(file), file) for file in files))
    values.env.id, values.algo.name = "", algorithm
    return flatten(resolved(values))


def chosen(settings: Settings, overrides: list[str]) -> list[str]:
    """The keys that differ both from their defaults and from the plain values, which turn an
    addition off, and those of the model that an override names."""
    usual = [_defaults(settings.algo.name, recipe) for recipe in ("default", "plain")]
    named = {key for key in map(key_of, overrides) if key.startswith("model.")}
    values = flatten(dataclasses.asdict(settings)).items()
    return [key for key, x in values if key in named or all(x != y.get(key) for y in usual)]


def resolved(config: DictConfig) -> dict[str, Any]:
    job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    values: Any = OmegaConf.to_container(job, resolve=True, throw_on_missing=True)
    return dict(values)


@contextmanager
def explained(overrides: list[str]) -> Iterator[None]:
    """Turn Hydra's and OmegaConf's errors into short ones."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        options = error.options or []
        choice = f" Choose from {', '.join(options)}." if options else ""
        hint = f"{suggest(name, options)}{choice}{IF_REMOVED}"
        raise Rtd3Error(f"There is no config {group}{'=' * bool(group)}{name}.{hint}") from None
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
