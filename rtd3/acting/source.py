"""What the loop asks of wherever steps come from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from torch import nn

from rtd3.envs.columns import Chunk, Columns
from rtd3.envs.layout import Layout
from rtd3.envs.make import Env
from rtd3.settings import Settings
from rtd3.system.registry import Registry


@dataclass(frozen=True)
class Assignment:
    """All that a source is given."""

    settings: Settings
    layout: Layout
    columns: Columns
    envs: list[Env]  # the copies, which may be replaced between two episodes
    nets: nn.ModuleList  # the `PolicyNet`, then any other encoder whose state is stored
    seeds: np.random.SeedSequence


class Source(Protocol):
    def collect(self, steps: range) -> Chunk:
        """The first of these steps of the run, and any that follow. Where it stops must change
        none of them."""

    def take(self, nets: nn.ModuleList) -> None:
        """The weights or the scales have changed."""

    def is_running(self, copy: int) -> bool:
        """Whether a copy is in the middle of an episode."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        """Returns False if a running episode had to be given up."""


SOURCES = Registry[Callable[[Assignment], Source]]("rtd3.acting.sources", "env.backend")
