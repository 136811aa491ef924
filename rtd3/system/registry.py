"""Parts that a setting picks by name."""

import importlib
import pkgutil
from collections.abc import Callable
from typing import Generic, TypeVar

from rtd3.errors import Rtd3Error, suggest

Part = TypeVar("Part")


class Registry(Generic[Part]):
    """Any module of `package` can add to it, without an edit to another."""

    def __init__(self, package: str, setting: str) -> None:
        self._package, self._setting = package, setting
        self._parts: dict[str, Part] = {}

    def register(self, *names: str) -> Callable[[Part], Part]:
        def add(part: Part) -> Part:
            self._parts.update(dict.fromkeys(names, part))
            return part

        return add

    def every(self) -> dict[str, Part]:
        for module in pkgutil.iter_modules(importlib.import_module(self._package).__path__):
            importlib.import_module(f"{self._package}.{module.name}")
        return self._parts

    def __getitem__(self, name: str) -> Part:
        if name not in self._parts and name not in self.every():
            raise Rtd3Error(
                f"{self._setting}={name} is unknown.{suggest(name, self._parts)} "
                f"Make it one of {', '.join(sorted(self._parts))}."
            )
        return self._parts[name]
