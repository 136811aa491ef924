"""What the loop asks of wherever steps come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import nn

from rtd3.acting.curriculum import Arguments, Call
from rtd3.data.controller import UsersController
from rtd3.envs.make import Env, EnvFactory
from rtd3.settings import Settings
from rtd3.spaces.columns import Chunk, Columns
from rtd3.spaces.layout import Layout
from rtd3.system.registry import Registry
from rtd3.workers.processes import ProcessWorker
from rtd3.workers.worker import Worker


@dataclass(frozen=True)
class Assignment:
    """All that a source is given."""

    settings: Settings
    layout: Layout
    columns: Columns
    envs: list[Env]  # the copies in this process, which may be replaced between two episodes
    nets: nn.ModuleList  # the `PolicyNet`, then any other encoder whose state is stored
    seeds: np.random.SeedSequence
    factory: EnvFactory | None = None  # the user's own, if they gave one
    new_worker: Callable[[], Worker] = ProcessWorker
    copy: int | None = None  # in a worker, the one copy that is its own
    # The latest `run.call` of each name, for a copy that begins anew. The trainer keeps it so.
    calls: dict[str, Arguments] = field(default_factory=dict)
    controller: UsersController | None = None  # an Agent's, which no name need lead to

    def fresh_seeds(self, *key: int) -> np.random.SeedSequence:
        """For a copy that begins anew within a run, and must not repeat its first episodes."""
        return np.random.SeedSequence([self.settings.seed, 1, *key])


class Source(ABC):
    @abstractmethod
    def collect(self, steps: range) -> Chunk | None:
        """The first of these steps of the run, and any that follow. Where it stops must change
        none of them. None if there is none yet, so that a wait can be interrupted."""

    @abstractmethod
    def take(self, nets: nn.ModuleList) -> None:
        """The weights or the scales have changed."""

    @abstractmethod
    def state_dict(self) -> dict[str, Any]: ...

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> bool:
        """Returns False if a running episode had to be given up. `state` may be that of another
        kind of source. It always has `taken`, the run's number of steps."""

    def call(self, call: Call) -> None:
        """Have every copy make it before its next episode."""
        raise NotImplementedError

    def is_running(self, copy: int) -> bool:
        """Whether an evaluation that borrows this copy must wait for the end of its episode."""
        return False

    def was_lent(self) -> None:
        """An evaluation has run on the simulator that collects."""
        return

    def warnings(self) -> Iterable[str]:
        return ()

    def close(self) -> None:
        return


SOURCES = Registry[Callable[[Assignment], Source]]("rtd3.acting.sources", "env.backend")
