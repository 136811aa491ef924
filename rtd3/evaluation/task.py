"""A saved policy with the settings to play it under, and the episodes of `rtd3 eval`."""

import contextlib
import functools
import itertools
import math
from collections import deque
from collections.abc import Generator
from dataclasses import dataclass

import torch

from rtd3.envs import calls
from rtd3.envs.controlled import controlled
from rtd3.envs.make import Env, EnvFactory, make_env
from rtd3.envs.normalisers import unsaved_statistics
from rtd3.envs.reset_options import with_options
from rtd3.errors import Rtd3Error
from rtd3.evaluation.dataset import Recorder
from rtd3.evaluation.play import Player, play
from rtd3.runs.saved_policy import SavedPolicy
from rtd3.settings import Settings
from rtd3.spaces.columns import Episode
from rtd3.system.progress import say
from rtd3.workers import launch
from rtd3.workers.pool import WorkerPool


@dataclass(frozen=True)
class Task:
    """All that a worker needs."""

    saved: SavedPolicy
    settings: Settings
    factory: EnvFactory | None = None  # the user's own, if they gave one

    def __post_init__(self) -> None:
        settings, obs = self.settings, self.saved.layout.obs
        for given, trained, words in (
            (settings.env.missing, obs.missing, f"env.missing=[{','.join(obs.missing)}]"),
            (
                settings.data.correction,
                obs.correction,
                f"data.correction={obs.correction or 'null'}",
            ),
        ):
            if given != trained:
                raise Rtd3Error(f"The policy was trained with {words}. Drop the override.")

    def make_env(self, **more: object) -> Env:
        settings = self.settings
        env = make_env(settings.env, self.factory, {**settings.eval.env_kwargs, **more})
        env = controlled(with_options(env, settings.eval.reset_options, "eval"), settings)
        if mismatch := self.saved.layout.mismatch(env, settings.env.keep):
            calls.close(env)
            raise Rtd3Error(f"The policy does not fit env={settings.env.id}: {mismatch}.")
        return env

    def make_player(self, warn: bool) -> Player:
        torch.set_num_threads(1)  # More could round differently.
        policy, env, layout = self.saved.policy(), self.make_env(), self.saved.layout
        if warn:
            for warning in filter(None, [unsaved_statistics(env), *layout.left_out()]):
                say(f"warning: {warning}")
        applied = self.settings.env.applied_action
        if self.settings.eval.dataset:
            env = Recorder(env, layout, applied)
        return Player(env, applied, policy, self.settings.eval.wipe_state)


def evaluate(
    task: Task, indices: list[int]
) -> Generator[tuple[int, Episode | BaseException], None, None]:
    """Yields each episode's totals as it goes and when it ends, or else why it failed."""
    settings, started, failures_in_a_row = task.settings.eval, itertools.count(), 0
    seeds = deque(settings.seed + index for index in indices)
    with launch.for_eval(task.settings) as (new_worker, room):
        pool = WorkerPool(
            min(room, len(seeds)),
            new_worker,
            lambda _: functools.partial(task.make_player, warn=next(started) == 0),
            timeout=math.inf,
        )
        with contextlib.closing(pool):
            for worker, method, seed, episode, error in play(pool, seeds, settings.max_steps):
                if method == "make" and isinstance(error, Rtd3Error):
                    raise error  # Every episode would meet this mistake.
                yield seed - settings.seed, error or episode
                if error:
                    failures_in_a_row += 1
                    if failures_in_a_row >= pool.size + 2:  # The rest would fail the same way.
                        seeds.clear()
                elif episode.ended:
                    failures_in_a_row = 0
                    if not seeds:  # Its licence or its CPU is free for others.
                        pool.close(worker)
