"""The steps are taken in the user's own loop, which hands them in."""

from collections import deque
from typing import Any

from torch import nn

from rtd3.acting.source import Assignment, Source
from rtd3.spaces.columns import Chunk


class Fed(Source):
    def __init__(self, job: Assignment) -> None:
        self._mask, self.waiting = job.layout.obs.mask, deque[Chunk]()
        self.has_changed = True  # The weights or the scales have, since they were last fetched.

    def feed(self, chunk: Chunk) -> None:
        self.waiting.append(chunk)
        if self._mask and not chunk.columns["mask"].all():
            self._mask.required = True  # So the saved policy asks for one too.

    def collect(self, steps: range) -> Chunk:
        chunk = self.waiting.popleft()
        if len(chunk) <= len(steps):
            return chunk
        self.waiting.appendleft(chunk.rows(slice(len(steps), None)))
        return chunk.rows(slice(len(steps)))

    def take(self, nets: nn.ModuleList) -> None:
        self.has_changed = True

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        return True  # Whether an episode goes on is the user's affair.
