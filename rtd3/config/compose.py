"""Composing settings with Hydra, and checking them against the schema."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.errors import HydraException, MissingConfigException
from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rtd3.config import hydra_internals
from rtd3.config.offers import offers_in
from rtd3.config.overrides import GROUPS, key_of, normalise
from rtd3.config.sources import DEFAULTS, Sources
from rtd3.config.yaml_files import parse_yaml
from rtd3.errors import Rtd3Error, suggest
from rtd3.settings import Settings
from rtd3.settings.keys import check_key, flatten
from rtd3.settings.offers import Offers
from rtd3.settings.schema import NO_ENV
from rtd3.system.files import CONF, read_text


def _jobs_that_fit(threads: int) -> int:
    from joblib import cpu_count  # It knows of affinity masks and containers' limits.

    return max(int(cpu_count() // threads), 1)


def _td3_or_ddpg(td3: Any, ddpg: Any, *, _root_: Any) -> Any:
    return ddpg if _root_.algo.name == "ddpg" else td3


def _measured(value: Any) -> Any:
    """A mark for `offers_in`. The value holds where nothing else is chosen."""
    return value


def _gpus(device: Any) -> int | None:
    return 1 if str(device).startswith("cuda") else None


for _resolver in (_jobs_that_fit, _td3_or_ddpg, _measured, _gpus):
    OmegaConf.register_new_resolver(f"rtd3.{_resolver.__name__[1:]}", _resolver, replace=True)


@dataclasses.dataclass(frozen=True)
class Composed:
    values: dict[str, Any]  # resolved, and not yet checked
    run_dir: Path
    sweep_dir: Path
    offers: Offers


def compose(overrides: list[str], sources: Sources | None = None) -> Composed:
    with _composed(overrides, sources, blank=False) as config:
        folders = config.hydra.run.dir, config.hydra.sweep.dir
        run_dir, sweep_dir = (Path(str(x)).expanduser().resolve() for x in folders)
        offers = offers_in(config, config.hydra.runtime.choices.get("recipe"))
        return Composed(resolved(config), run_dir, sweep_dir, offers)


def given(overrides: list[str], sources: Sources | None) -> dict[str, Any]:
    """What the overrides and the files that they name set, unresolved. All else is `MISSING`."""
    with _composed(overrides, sources, blank=True) as config:
        values: Any = OmegaConf.to_container(config)
        del values["hydra"]
        if config.hydra.runtime.choices.env and values["env"]["id"] == MISSING:
            values["env"]["id"] = config.hydra.runtime.choices.env
        return dict(values)


def without_env(composed: Composed, overrides: list[str], sources: Sources | None) -> list[str]:
    """The overrides for an offline run that names no environment, and must not get the default."""
    values = composed.values
    if flatten(values).get("train.steps") != 0 or values.get("resume") not in (None, "auto"):
        return []
    return [f"env={NO_ENV}", "eval.every=0"] * (given(overrides, sources)["env"]["id"] == MISSING)


@contextmanager
def _initialised(overrides: list[str], sources: Sources, blank: bool = False) -> Iterator[str]:
    with (
        explained(overrides),
        hydra_internals.own_hydra(),
        sources.searched("env" in map(key_of, overrides), blank) as name,
        # This folder has no YAML. `hydra.initialize` would spend a third of the time on the stack.
        hydra.initialize_config_dir(str(Path(__file__).parent), "rtd3", version_base="1.3"),
    ):
        yield name


@contextmanager
def _composed(overrides: list[str], sources: Sources | None, blank: bool) -> Iterator[DictConfig]:
    overrides = [normalise(override) for override in overrides]
    with _initialised(overrides, sources or Sources(), blank) as name:
        config = hydra.compose(name, overrides, return_hydra_config=True)
        hydra_internals.publish(config)
        yield config


def multirun(task: Callable[[DictConfig], float], overrides: list[str], sources: Sources) -> None:
    with _initialised(overrides, sources) as name:
        hydra_internals.multirun(name, task, overrides)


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


def chosen(settings: Settings, overrides: list[str]) -> list[str]:
    """The keys that differ from their defaults, and those of the model that an override names."""
    plain, values = flatten(defaults(settings.algo.name)), flatten(dataclasses.asdict(settings))
    named = {key for key in map(key_of, overrides) if key.startswith("model.")}
    return [key for key, x in values.items() if x != plain.get(key) or key in named]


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
