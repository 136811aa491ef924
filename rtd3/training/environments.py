"""The environments of a run: the training copies, those to evaluate on, and one to ask of goals."""

import functools
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import torch

from rtd3.data.controller import driver_for
from rtd3.envs import calls
from rtd3.envs.controlled import controlled
from rtd3.envs.copies import share_state, trace
from rtd3.envs.generators import preserved_generators
from rtd3.envs.goals import restored
from rtd3.envs.make import Env, EnvFactory, make_env, portable
from rtd3.envs.normalisers import refuse_unequal_statistics
from rtd3.envs.reset_options import with_options
from rtd3.envs.vectors import FirstCopy
from rtd3.errors import Rtd3Error, describe
from rtd3.evaluation.play import Player
from rtd3.settings import Settings
from rtd3.spaces.layout import Layout
from rtd3.workers import launch
from rtd3.workers.pool import WorkerPool
from rtd3.workers.worker import InlineWorker, Worker


class Environments:
    def __init__(self, settings: Settings, factory: EnvFactory | None) -> None:
        self._settings, self._factory = settings, factory
        self._open: list[Env] = []
        self.copies = [self._make()]
        self._evaluation: Env | None = None
        self._held_out: Env | None = None  # the latest that took the single copy's place
        self._judge: Env | None = None
        self._workers = ExitStack()
        self.evaluators: WorkerPool | None = None  # where the copies are in workers
        # True if evaluating would disturb a running training episode.
        self.exclusive = settings.env.single_instance or not settings.train.steps

    @property
    def is_single(self) -> bool:
        """Whether there is one copy only, and so perhaps a real plant whose episodes are dear."""
        return self._settings.env.single_instance or (
            self.exclusive and bool(self._settings.train.steps)
        )

    @property
    def evaluated(self) -> Env:
        """A copy like the one that evaluation plays on, to read its time limit from."""
        return self._evaluation or self._held_out or self.copies[0]

    @property
    def _evaluates_on_a_copy(self) -> bool:
        settings = self._settings
        return bool(settings.eval.every) and not (self.exclusive or settings.env.in_workers)

    @property
    def _wanted(self) -> int:
        """The number of training copies to make in this process."""
        return 1 if isinstance(self.copies[0], FirstCopy) else self._settings.env.num_envs

    def _make(self, kwargs: dict[str, Any] | None = None) -> Env:
        self._open.append(make_env(self._settings.env, self._factory, kwargs))
        self._open[-1] = controlled(self._open[-1], self._settings)
        return self._open[-1]

    def _close(self, env: Env) -> None:
        self._open = [other for other in self._open if other is not env]
        calls.close(env)

    def make_for_evaluation(self, layout: Layout, is_new: bool) -> str | None:
        """Returns why the environment is a single instance, if it proves to be one."""
        _as_evaluated(self.copies[0], self._settings)  # It may refuse.
        if not self._evaluates_on_a_copy:
            return None
        with preserved_generators():
            reason = self._try_second_copy(layout, is_new)
        self.exclusive = bool(reason)
        return reason

    def make_others(self, layout: Layout) -> None:
        settings, first = self._settings, self.copies[0]
        if settings.env.in_workers:  # They have the others, so this one is free to judge.
            self._launch(layout)
            if settings.replay.her:  # Some attributes only a step sets.
                trace(first, layout, 0, driver_for(settings, layout, level=0), steps=1)
                self._judge = first
            return
        while len(self.copies) < self._wanted:
            self.copies.append(self._make())
        if len(self.copies) > 1 and share_state(self.copies[1], first, layout, settings):
            raise Rtd3Error(
                f"env.num_envs={len(self.copies)}, but the copies of this environment share "
                "their state. Set env.num_envs=1, or env.backend=process for a process each."
            )
        if settings.replay.her and not self.exclusive:
            with preserved_generators():
                self._make_judge(layout)

    def _launch(self, layout: Layout) -> None:
        """Evaluation has its own workers, so that no process needs a second simulator."""
        settings, env = self._settings, self._settings.env
        count = min(env.num_envs, settings.eval.episodes) if settings.eval.every else 0
        backend = launch.for_training(settings, env.num_envs + count)
        self._new_worker = self._workers.enter_context(backend)
        player = functools.partial(_make_player, settings, layout, portable(env, self._factory))
        self.evaluators = WorkerPool(
            count, self._new_worker, lambda _: player, env.timeout, "Evaluation worker {}"
        )
        self._workers.callback(self.evaluators.close)
        for worker in range(count):
            self.evaluators.start(worker)

    def new_worker(self) -> Worker:
        """One on the run's backend, which `make_others` connects to."""
        return self._new_worker()

    def _try_second_copy(self, layout: Layout, is_new: bool) -> str | None:
        """Returns why it cannot run beside the training copies, if so."""
        try:
            kwargs = self._settings.eval.env_kwargs
            self._evaluation = self._make(kwargs)
        except Exception as error:
            if isinstance(error, Rtd3Error) or self._wanted > 1:
                raise
            return f"A second copy of the environment failed to start ({describe(error)})"
        _require_same_spaces(self._evaluation, layout, self._settings)
        if is_new and not kwargs:
            refuse_unequal_statistics(self.copies[0], self._evaluation)
        if share_state(self._evaluation, self.copies[0], layout, self._settings):
            return "Copies of the environment share their state"
        return None

    def _make_judge(self, layout: Layout) -> None:
        try:
            judge = self._make()
        except Exception:
            return  # No more copies may exist, so one that is in use must serve.
        # The trial also gives it the attributes that only a step sets.
        self._judge = None if share_state(judge, self.copies[0], layout, self._settings) else judge

    def judge(self) -> AbstractContextManager[Env]:
        """The copy whose `compute_reward` and `compute_terminated` hindsight calls."""
        return nullcontext(self._judge) if self._judge else restored(self.copies[0])

    @contextmanager
    def for_evaluation(self) -> Iterator[Env]:
        with preserved_generators():
            if self._evaluation is not None:
                yield _as_evaluated(self._evaluation, self._settings)
            elif not self._settings.eval.env_kwargs:
                yield _as_evaluated(self.copies[0], self._settings)
            else:  # The one copy that may exist gives way to one with other arguments.
                self._close(self.copies.pop())
                self._held_out = self._make(self._settings.eval.env_kwargs)
                yield _as_evaluated(self._held_out, self._settings)
                self._close(self._held_out)
                self.copies.append(self._make())

    @contextmanager
    def players(self) -> Iterator[WorkerPool]:
        """The evaluation's workers, or else an inline one on this process's copy."""
        if self.evaluators:
            yield self.evaluators
            return
        with self.for_evaluation() as env:
            player = Player(env, self._settings.env.applied_action, owns_env=False)
            yield WorkerPool(1, InlineWorker, lambda _: lambda: player, math.inf)

    def close(self) -> None:
        try:
            self._workers.close()
        finally:
            while self._open:
                self._close(self._open[0])


def _make_player(settings: Settings, layout: Layout, make: EnvFactory) -> Player:
    torch.set_num_threads(1)
    _require_same_spaces(
        env := controlled(make(settings.eval.env_kwargs), settings), layout, settings
    )
    return Player(_as_evaluated(env, settings), settings.env.applied_action)


def _as_evaluated(env: Env, settings: Settings) -> Env:
    return with_options(env, settings.eval.reset_options, "eval")


def _require_same_spaces(env: Env, layout: Layout, settings: Settings) -> None:
    if mismatch := layout.mismatch(env, settings.env.keep):
        raise Rtd3Error(f"eval.env_kwargs must not change the spaces: {mismatch}.")
