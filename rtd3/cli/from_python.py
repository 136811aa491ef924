"""What the commands need when Python calls them, perhaps in a notebook."""

import contextlib
import os
from collections.abc import Iterator

from rtd3.config.overrides import key_of, normalise, quoted
from rtd3.envs.make import ANONYMOUS_FACTORY, EnvFactory, factory_id
from rtd3.errors import Rtd3Error
from rtd3.reports.words import in_python
from rtd3.system.process import command


@contextlib.contextmanager
def call(env: EnvFactory | str | None) -> Iterator[None]:
    """It leaves the caller's threads and random generators as they were, and advises in Python."""
    import torch

    from rtd3.envs.generators import preserved_generators

    name, threads = None, torch.get_num_threads()
    if callable(env) and factory_id(env) == ANONYMOUS_FACTORY:
        name = own if (own := getattr(env, "__name__", "")).isidentifier() else "make_env"
    try:
        with command(), preserved_generators(), in_python(name):
            yield
    finally:
        torch.set_num_threads(threads)


def named(
    overrides: list[str], env: EnvFactory | str | None
) -> tuple[list[str], EnvFactory | None]:
    """The overrides with one that names the `env=` of a call, and that as a factory."""
    if isinstance(env, str):
        return [f"env={env}", *overrides], None
    return overrides if env is None else [*overrides, f"env.id={factory_id(env)}"], env


def without_preset(overrides: list[str], factory: EnvFactory | None) -> list[str]:
    """For a new run. A factory gets nothing of the default task's preset."""
    needed = factory is not None and "env" not in map(key_of, map(normalise, overrides))
    return [f"env={ANONYMOUS_FACTORY}"] * needed + overrides


def paths(**given: str | os.PathLike[str]) -> list[str]:
    for key, path in given.items():
        if not isinstance(path, str | os.PathLike):
            raise Rtd3Error(f"{key} must be a path, and is {path!r:.100}.")
    return [quoted(key, os.fspath(path)) for key, path in given.items()]
