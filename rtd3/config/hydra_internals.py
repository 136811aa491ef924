"""All that rtd3 uses of Hydra beyond its documented interface.

`tests/config/test_hydra_internals.py` holds each to the documented way.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override, Quote, QuotedString
from omegaconf import DictConfig

__all__ = ["FileConfigSource", "Glob", "multirun", "own_hydra", "parse", "publish", "quote"]


@contextmanager
def own_hydra() -> Iterator[None]:
    """Set aside the state of a calling program that uses Hydra itself."""
    theirs = GlobalHydra.instance().hydra, HydraConfig.instance().cfg
    GlobalHydra.instance().clear()
    try:
        yield
    finally:
        GlobalHydra.instance().hydra, HydraConfig.instance().cfg = theirs


def publish(config: DictConfig) -> None:
    """Let `${hydra:...}` resolve, as it does under `hydra.main`."""
    HydraConfig.instance().set_config(config)


def multirun(name: str, task: Callable[[DictConfig], float], overrides: list[str]) -> None:
    """`hydra.main` with `--multirun`, without its parser, which fails on Python 3.14."""
    application: Any = GlobalHydra.instance().hydra
    application.multirun(name, task, [*overrides, "hydra.mode=MULTIRUN"])


def parse(override: str) -> Override:
    return OverridesParser.create().parse_overrides([override])[0]


def quote(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()
