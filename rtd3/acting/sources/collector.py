"""What lives in a worker that collects: one copy of the environment, and a policy of its own."""

import dataclasses
import time
from typing import Any

import torch

from rtd3.acting.curriculum import Call
from rtd3.acting.source import Assignment
from rtd3.acting.sources.inline import Inline
from rtd3.acting.weights import Replica
from rtd3.envs import calls
from rtd3.envs.controlled import controlled
from rtd3.envs.generators import seed_generators
from rtd3.envs.make import EnvFactory
from rtd3.spaces.columns import Chunk
from rtd3.workers.worker import SECONDS_PER_TURN


class Collector(Inline):
    def __init__(self, job: Assignment, nets: int, make_env: EnvFactory) -> None:
        """`job` comes without its environment and its so many `nets`."""
        torch.set_num_threads(1)
        self._replica = Replica(job.settings.model, job.layout, nets)
        # For an environment that draws from the global generators.
        seed_generators(int(job.seeds.generate_state(job.settings.env.num_envs)[job.copy]))
        self._env = controlled(make_env({}), job.settings)
        job = dataclasses.replace(job, envs=[self._env], nets=self._replica.nets)
        super().__init__(job)

    def collect_with(self, steps: range, weights: bytes | None, new_calls: list[Call]) -> Chunk:
        """The first of these steps, and as many more as fit in a turn."""
        for call in new_calls:
            self.call(call)
        if weights:
            self._replica.take(weights)
        chunks, deadline = list[Chunk](), time.perf_counter() + SECONDS_PER_TURN
        while steps and not (chunks and time.perf_counter() > deadline):
            chunks.append(self.collect(steps))
            steps = steps[len(chunks[-1]) :]
        return Chunk.of(chunks)

    def state_with(self, new_calls: list[Call]) -> dict[str, Any]:
        for call in new_calls:
            self.call(call)
        return self.state_dict()

    def close(self) -> None:
        calls.close(self._env)
