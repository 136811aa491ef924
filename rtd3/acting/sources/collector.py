"""What lives in a worker that collects: one copy of the environment, and a policy of its own."""

import dataclasses
import pickle
import time
from typing import Any

import numpy as np
import torch
from torch import nn

from rtd3.acting.curriculum import Call
from rtd3.acting.source import Assignment
from rtd3.acting.sources.inline import Inline
from rtd3.envs import calls
from rtd3.envs.generators import seed_generators
from rtd3.envs.make import EnvFactory
from rtd3.nets.policy_net import PolicyNet, Sizes, make_encoder
from rtd3.spaces.columns import Chunk
from rtd3.workers.worker import SECONDS_PER_TURN


class Collector(Inline):
    def __init__(self, job: Assignment, nets: int, make_env: EnvFactory) -> None:
        """`job` comes without its environment and its so many `nets`."""
        torch.set_num_threads(1)
        net = PolicyNet(Sizes.of(job.layout), job.settings.model)
        others = [make_encoder(job.settings.model, net.read_size) for _ in range(nets - 1)]
        # For an environment that draws from the global generators.
        seed_generators(int(job.seeds.generate_state(job.settings.env.num_envs)[job.copy]))
        self._env = make_env({})
        job = dataclasses.replace(job, envs=[self._env], nets=nn.ModuleList([net, *others]))
        self._weights = _views(job.nets)
        super().__init__(job)

    def collect_with(self, steps: range, weights: bytes | None, new_calls: list[Call]) -> Chunk:
        """The first of these steps, and as many more as fit in a turn."""
        for call in new_calls:
            self.call(call)
        if weights:
            for own, new in zip(self._weights, pickle.loads(weights), strict=True):
                own[...] = new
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


def _views(nets: nn.Module) -> list[np.ndarray]:
    return [x.cpu().numpy() for x in nets.state_dict().values()]


def weights_of(nets: nn.Module) -> bytes:
    """Packed once, for all workers."""
    return pickle.dumps(_views(nets))
