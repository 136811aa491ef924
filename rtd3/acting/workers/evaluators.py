"""The episodes of an evaluation in training, side by side.

They have workers of their own, so no process needs a second simulator, and collecting is not
disturbed.
"""

import functools
from collections import deque
from collections.abc import Callable
from typing import Any

import torch

from rtd3.acting.episode import Rollout
from rtd3.acting.policy import Policy
from rtd3.acting.workers.crew import Crew
from rtd3.envs import calls
from rtd3.envs.columns import Episode
from rtd3.envs.controller import Controller
from rtd3.envs.layout import Layout
from rtd3.envs.make import EnvFactory
from rtd3.errors import Rtd3Error
from rtd3.settings import Settings
from rtd3.system.hosts import SECONDS_PER_TURN, Host


class _Evaluator:
    def __init__(self, settings: Settings, layout: Layout, make_env: EnvFactory) -> None:
        torch.set_num_threads(1)
        self._env, self._applied = make_env(settings.eval.env_kwargs), settings.env.applied_action
        if mismatch := layout.mismatch(self._env, settings.env.keep):
            raise Rtd3Error(f"eval.env_kwargs must not change the spaces: {mismatch}.")

    def begin(self, policy: Policy | Controller, seed: int, max_steps: int | None) -> Episode:
        self._rollout = Rollout(policy, self._env, seed, max_steps, applied_key=self._applied)
        return self.go_on()

    def go_on(self) -> Episode:
        return self._rollout.advance(SECONDS_PER_TURN)

    def close(self) -> None:
        calls.close(self._env)


def count_for(settings: Settings) -> int:
    return min(settings.env.num_envs, settings.eval.episodes) if settings.eval.every else 0


class Evaluators:
    def __init__(
        self, settings: Settings, layout: Layout, make_env: EnvFactory, new_host: Callable[[], Host]
    ) -> None:
        self._seats = range(count_for(settings))
        maker = functools.partial(_Evaluator, settings, layout, make_env)
        names = [f"Evaluation worker {seat}" for seat in self._seats]
        self.crew = Crew(names, new_host, lambda _: maker, settings.env.timeout)

    def start(self) -> None:
        for seat in self._seats:
            self.crew.fill(seat)

    def episodes(
        self,
        policy: Policy | Controller,
        seeds: range,
        max_steps: int | None,
        check: Callable[[], None],
    ) -> list[Episode]:
        """`check` is called often. A lost worker's episode is run again."""
        waiting, crew = deque(seeds), self.crew
        running: dict[int, int] = {}
        done: dict[int, Any] = {}
        while len(done) < len(seeds):
            for seat in self._seats:
                if waiting and seat not in running:
                    running[seat] = waiting.popleft()
                    crew.ask(seat, "episode", "begin", policy, running[seat], max_steps)
            for seat, _, episode in list(crew.answers(0.1)):
                if episode is None:
                    waiting += [running.pop(seat)] if seat in running else []
                elif episode.ended:
                    done[running.pop(seat)] = episode
                    crew.has_worked(seat)
                else:
                    crew.ask(seat, "episode", "go_on")
            crew.check()
            check()
        return [done[seed] for seed in seeds]
