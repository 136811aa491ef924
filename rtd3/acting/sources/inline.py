"""The copies run in this process.

They go in rounds: the policy acts for all of them in one step, and then each takes its action. A
chunk may end within a round, so that a run stops, learns and is evaluated at any step.
"""

import functools
import time
from array import array
from collections import deque
from typing import Any

import numpy as np
from torch import nn

from rtd3.acting.actors import Actors, Taken
from rtd3.acting.copy import Copy
from rtd3.acting.curriculum import Call, Curriculum
from rtd3.acting.source import SOURCES, Assignment, Source
from rtd3.errors import Rtd3Error
from rtd3.spaces.columns import Arrays, Chunk, Episode
from rtd3.spaces.values import success

# A chunk ends after this long, so that a slow simulator still shows progress and can be stopped.
_SECONDS_PER_CHUNK = 0.1


@SOURCES.register("inline")
class Inline(Source):
    def __init__(self, job: Assignment) -> None:
        self._job = job
        self._start(job.seeds)

    def _start(self, seeds: np.random.SeedSequence) -> None:
        self._actors = Actors(self._job, seeds)
        self._copies = [Copy(x, Curriculum(self._job.calls)) for x in self._actors.episode_seeds]
        self._count = len(self._copies)
        self._adopt({})

    def _adopt(self, plan: Arrays) -> None:
        """`plan` is for the copies that have yet to step in this round."""
        self._plan, self._moves = plan, deque[Any]()  # their actions, as the environment takes them
        if plan:
            actions, self._inner = self._job.layout.actions.apply(plan["chosen"])
            self._moves.extend(self._job.layout.actions.rows(actions))

    def take(self, nets: nn.ModuleList) -> None:
        self._actors.take(nets)

    def call(self, call: Call) -> None:
        for own in self._copies:
            own.curriculum.waiting.append(call)

    def is_running(self, copy: int) -> bool:
        return self._copies[copy].running

    def collect(self, steps: range) -> Chunk:
        """It also ends after an episode, where a simulator that exists once can be lent."""
        deadline, taken = (
            time.perf_counter() + _SECONDS_PER_CHUNK,
            Taken.of(self._job),
        )
        while True:
            left = steps[len(taken.rewards) :]
            if not self._plan:
                self._adopt(self._decide(left.start))
            self._carry_out(left, deadline, taken)
            if len(taken.rewards) == len(steps) or taken.episodes or time.perf_counter() > deadline:
                return self._actors.chunk(steps.start % self._count, taken)

    def _decide(self, step: int) -> Arrays:
        """The policy's step for the copies from the one whose turn it is."""
        first = step % self._count
        for index, own in enumerate(self._copies[first:], first):
            if not own.running:
                try:
                    obs = own.reset(self._job.envs[index])
                    self._actors.begin(index, obs, own.seed)
                except Rtd3Error as error:
                    raise self._located(error, index, step + index - first) from None
        return self._actors.decide(first, step)

    def _carry_out(self, steps: range, deadline: float, taken: Taken) -> None:
        """The plan's actions, up to the round's end at most."""
        first, plan, read = steps.start % self._count, self._plan, self._actors.observer.read
        readings = []
        for row in range(min(len(steps), len(self._moves))):
            own, env = self._copies[first + row], self._job.envs[first + row]
            try:
                obs, reward, terminated, truncated, info = own.step(
                    env, self._moves.popleft(), plan["chosen"][row].tobytes()
                )
                readings.append(read(obs))
                taken.add(reward, info)
                if own.running and (warm_start := self._actors.warm_start):
                    warm_start.see(first + row, obs)
            except Rtd3Error as error:
                raise self._located(error, first + row, steps[row]) from None
            if not own.running:
                totals = own.seed, own.total_reward, own.length
                taken.end(Episode(*totals, terminated, truncated, success(info)))
                break
            if time.perf_counter() > deadline:
                break
        count = len(readings)
        self._actors.moved(first, plan, self._inner, self._columns(readings, steps), taken)
        self._plan = {name: x[count:] for name, x in plan.items()} if self._moves else {}
        self._inner = self._inner[count:]

    def _columns(self, readings: list[Any], steps: range) -> Arrays:
        observer = self._actors.observer
        try:
            return observer.columns(readings)
        except Rtd3Error:
            for step, reading in zip(steps, readings, strict=False):  # Whose is it?
                try:
                    observer.columns([reading])
                except Rtd3Error as error:
                    raise self._located(error, step % self._count, step) from None
            raise

    def _located(self, error: Rtd3Error, index: int, step: int) -> Rtd3Error:
        length = self._copies[index].length
        return Rtd3Error(f"At step {step + 1} (step {length} of its episode): {error}")

    def state_dict(self) -> dict[str, Any]:
        actors = self._actors
        copies = [
            own.state_dict()
            | {
                "exploration": actors.exploration.state_of(index),
                "pushes": actors.ez_greedy.state_of(index),
            }
            for index, own in enumerate(self._copies)
        ]
        return {
            "copies": copies,
            "vector": actors.obs["vector"].copy(),
            "images": {x.name: actors.obs[x.name].copy() for x in self._job.layout.obs.images},
            "state": actors.state.copy(),
            "plan": self._plan,
        }

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        if "copies" not in state:
            self._start(self._job.fresh_seeds(state["taken"]))
            return False
        repeated, actors = True, self._actors
        actors.state[:] = state["state"].numpy()
        for index, (own, saved) in enumerate(zip(self._copies, state["copies"], strict=True)):
            actors.exploration.restore(index, saved["exploration"])
            actors.ez_greedy.restore(index, saved["pushes"])
            watch = functools.partial(actors.warm_start.see, index) if actors.warm_start else None
            obs, reward, actors.action[index] = own.load_state_dict(
                saved, self._job.envs[index], self._job, watch
            )
            if own.running:
                actors.see(index, obs)
                actors.reward[index] = array("f", [reward])[0]
                seen = {"vector": state["vector"], **state["images"]}
                own.running = all(
                    np.array_equal(actors.obs[k][index], seen[k][index]) for k in seen
                )
            repeated &= own.running or "episode" not in saved
        self._adopt({name: x.numpy().copy() for name, x in state["plan"].items() if repeated})
        return repeated
