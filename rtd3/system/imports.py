"""Imports by name: the user's `module:Name`, and the packages of an extra."""

import contextlib
import copy
import importlib
import importlib.util
import inspect
import pkgutil
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from rtd3.errors import Rtd3Error, missing_extra, suggest

_EXTRA_OF = {
    "gymnasium_robotics": "robotics",
    "mujoco": "mujoco",
    "pybullet_envs_gymnasium": "bullet",
}


def require(what: str, extra: str, *modules: str) -> None:
    """Refuse `what` unless the modules of its extra can be imported."""
    with contextlib.suppress(ModuleNotFoundError, ValueError):
        if all(map(importlib.util.find_spec, modules)):
            return
    raise missing_extra(what, extra)


def import_module(name: str, setting: str) -> ModuleType:
    """Import from the working directory or the path; `setting` names the asker in messages."""
    if not all(part.isidentifier() for part in name.split(".")):
        raise Rtd3Error(
            f"{setting}: '{name}' is not a module name. For folder/file.py, write folder.file."
        )
    here = str(Path.cwd())
    if here not in sys.path:
        sys.path.insert(0, here)
    importlib.invalidate_caches()
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # The module is there, and one of its own imports failed.
        if error.name in _EXTRA_OF:
            raise missing_extra(setting, _EXTRA_OF[error.name]) from None
        hint = suggest(name, (module.name for module in pkgutil.iter_modules([here])))
        if name.endswith(".py"):
            hint = " Leave out the '.py'."
        raise Rtd3Error(
            f"{setting}: cannot find the module '{name}'.{hint} "
            "Run from the folder that holds it, or add that folder to PYTHONPATH."
        ) from None


def import_callable(path: str, setting: str) -> Any:
    """The class or function that `module:Name` names."""
    module, _, name = path.partition(":")
    found: Any = import_module(module, setting)
    for part in name.split("."):
        if not hasattr(found, part):
            raise Rtd3Error(f"{setting}: {module} has no '{name}'.{suggest(part, dir(found))}")
        found = getattr(found, part)
    if not callable(found):
        raise Rtd3Error(
            f"{setting}: {name} is an instance of {type(found).__name__}. "
            "Name a class or a function."
        )
    return found


def named_entry(entry: Any, setting: str) -> tuple[str, dict[str, Any]]:
    """The name and a copy of the arguments in an entry of a list such as `env.wrappers`."""
    entry = {"id": entry} if isinstance(entry, str) else entry
    if not (
        isinstance(entry, dict)
        and set(entry) <= {"id", "kwargs"}
        and isinstance(entry.get("id"), str)
        and isinstance(entry.get("kwargs"), dict | None)
    ):
        raise Rtd3Error(
            f"{setting} has the entry {entry}. "
            "Write module:Class, or {id: module:Class, kwargs: {NAME: VALUE}}."
        )
    return entry["id"], copy.deepcopy(entry.get("kwargs") or {})


def check_arguments(
    creator: Any, args: tuple[Any, ...], kwargs: dict[str, Any], label: str, where: str
) -> None:
    """Refuse arguments that `creator` does not take. `where` says how the user sets them."""
    try:
        signature = inspect.signature(creator)
    except (TypeError, ValueError):
        return
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        names = list(signature.parameters)[len(args) :]
        hint = "".join(suggest(key, names) for key in kwargs if key not in names)
        remedy = f" It takes ({', '.join(names)}); set them with {where}." * bool(names or kwargs)
        raise Rtd3Error(f"{label}: {error}.{hint}{remedy}") from None
