"""The copies are those of the user's own vector environment."""

import dataclasses
from typing import Any

import numpy as np
from torch import nn

from rtd3.acting.actors import Actors, Taken
from rtd3.acting.curriculum import Call, Curriculum
from rtd3.acting.source import Assignment, Source
from rtd3.envs.vectors import FirstCopy
from rtd3.errors import Rtd3Error
from rtd3.spaces.columns import Chunk, Episode
from rtd3.spaces.values import success


class Vectorised(Source):
    """One copy's episode cannot be repeated apart from the others, so a resume begins new ones."""

    def __init__(self, job: Assignment) -> None:
        self._job = job
        self._start(job.seeds)

    def _start(self, seeds: np.random.SeedSequence) -> None:
        self._actors = Actors(self._job, seeds)
        self._curriculum = Curriculum(self._job.calls)
        self._rng = np.random.default_rng(self._actors.episode_seeds[0])
        self._totals, self._lengths = np.zeros((2, self._actors.count))
        self._latest: Chunk | None = None  # the latest round
        self._used = 0  # of its steps
        self._running = False

    def take(self, nets: nn.ModuleList) -> None:
        self._actors.take(nets)

    def call(self, call: Call) -> None:
        """Any step may reset a copy, so it is made before the next one."""
        self._curriculum.waiting.append(call)

    def was_lent(self) -> None:
        self._running = False

    def collect(self, steps: range) -> Chunk | None:
        if not self._latest or self._used >= len(self._latest):
            try:
                self._latest, self._used = self._round(steps.start), 0
            except Rtd3Error as error:
                raise Rtd3Error(
                    f"In the vector environment after step {steps.start}: {error}"
                ) from None
        start, self._used = self._used, self._used + len(steps)
        return self._latest.rows(slice(start, self._used)) or None

    def _round(self, step: int) -> Chunk:
        env, actors, taken = (
            self._job.envs[0],
            self._actors,
            Taken.of(self._job),
        )
        assert isinstance(env, FirstCopy)
        copies = env.copies
        self._curriculum.advance(env)
        if not self._running:
            # Above evaluation's seeds, and with room for each copy to add its number.
            self._seed = int(self._rng.integers(2**24, 2**30))
            copies.reset(self._seed)
            self._running = True
        for index, obs in copies.starts.items():
            actors.begin(index, obs, self._seed + step + index)
            self._totals[index] = self._lengths[index] = 0
        plan = actors.decide(0, step)
        actions, inner = self._job.layout.actions.apply(plan["chosen"])
        outcomes, readings = copies.step(actions), []
        for index in range(actors.count):
            # A copy that was being reset goes through the motions, and its row is dropped.
            outcome = outcomes.get(index) or (copies.starts[index], 0.0, False, False, {})
            obs, reward, terminated, truncated, info = outcome
            readings.append(actors.observer.read(obs))
            if index not in outcomes:
                taken.skip()
                continue
            taken.add(reward, info)
            if actors.warm_start and not (terminated or truncated):
                actors.warm_start.see(index, obs)
            self._totals[index] += reward
            self._lengths[index] += 1
            if terminated or truncated:
                totals = self._seed, float(self._totals[index]), int(self._lengths[index])
                taken.end(Episode(*totals, terminated, truncated, success(info)))
        actors.moved(0, plan, inner, actors.observer.columns(readings), taken)
        chunk = actors.chunk(0, taken).rows(np.array(list(outcomes), int))
        return dataclasses.replace(chunk, numbers=tuple(taken.numbers))

    def state_dict(self) -> dict[str, Any]:
        return {"vectorised": True}

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        self._start(self._job.fresh_seeds(state["taken"]))
        return False
