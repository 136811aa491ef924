"""Where evaluation episodes run: in this process, in spawned ones, or on Ray."""

import contextlib
import multiprocessing
import multiprocessing.connection
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from typing import Protocol

import torch

from rtd3.acting.episode import Rollout
from rtd3.envs import calls
from rtd3.envs.columns import Episode
from rtd3.envs.copies import unsaved_statistics
from rtd3.envs.make import Env, make_env
from rtd3.errors import Rtd3Error
from rtd3.runs.saved_policy import SavedPolicy
from rtd3.settings import Settings
from rtd3.system.progress import say

# A worker answers this often, which is how a long episode shows progress and can be stopped.
_SECONDS_PER_TURN = 0.5


class SetupError(Rtd3Error):
    """A mistake that every episode would meet."""


class WorkerDied(Exception):
    pass


@dataclass(frozen=True)
class Task:
    """All that a worker needs, as plain data."""

    saved: SavedPolicy
    settings: Settings

    def make_env(self, **more: object) -> Env:
        settings = self.settings
        env = make_env(settings.env, kwargs={**settings.eval.env_kwargs, **more})
        if mismatch := self.saved.layout.mismatch(env, settings.env.keep):
            calls.close(env)
            raise Rtd3Error(f"The policy does not fit env={settings.env.id}: {mismatch}.")
        return env


class Runner:
    """Lives in the worker, with one policy and one environment."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._env: Env | None = None
        self._rollout: Rollout | None = None

    def advance(self, index: int) -> Episode:
        """Start episode `index`, or go on with it."""
        settings = self._task.settings.eval
        if self._env is None:
            torch.set_num_threads(1)  # More could round differently.
            try:
                self._policy, self._env = self._task.saved.policy(), self._task.make_env()
            except Rtd3Error as error:
                raise SetupError(str(error)) from None
            if index == 0 and (warning := unsaved_statistics(self._env)):
                say(f"warning: {warning}")
        rollout = self._rollout or Rollout(
            self._policy, self._env, settings.seed + index, settings.max_steps, settings.wipe_state
        )
        episode = rollout.advance(_SECONDS_PER_TURN)
        self._rollout = None if episode.ended else rollout
        return episode

    def close(self) -> None:
        if self._env is not None:
            calls.close(self._env)


class Worker(Protocol):
    def advance(self, index: int) -> Future[Episode]: ...

    def explain(self, error: BaseException) -> BaseException:
        """The error of a failed future, without the back end's wrapping."""

    def close(self) -> None: ...

    def abandon(self) -> None:
        """Close a worker that may be hanging in an episode."""


WorkerFactory = Callable[[Task], Worker]


class InlineWorker:
    def __init__(self, task: Task) -> None:
        self._runner = Runner(task)

    def advance(self, index: int) -> Future[Episode]:
        future: Future[Episode] = Future()
        try:
            future.set_result(self._runner.advance(index))
        except Exception as error:
            future.set_exception(error)
        return future

    def explain(self, error: BaseException) -> BaseException:
        return error

    def close(self) -> None:
        self._runner.close()

    abandon = close


class ProcessWorker:
    """A pool of one: in a shared pool, one dead process fails the work of all."""

    def __init__(self, task: Task) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _obey_parent)
        self._pool.submit(_start, task)
        (self._process,) = self._pool._processes.values()

    def advance(self, index: int) -> Future[Episode]:
        try:
            return self._pool.submit(_advance, index)
        except BrokenProcessPool as error:
            future: Future[Episode] = Future()
            future.set_exception(error)
            return future

    def explain(self, error: BaseException) -> BaseException:
        died = isinstance(error, BrokenProcessPool | SystemExit)
        return WorkerDied("its process ended: a crash, or too little memory?") if died else error

    def close(self) -> None:
        with contextlib.suppress(BrokenProcessPool):
            self._pool.submit(_close)
        self._pool.shutdown(wait=False)

    def abandon(self) -> None:
        self.close()
        try:
            multiprocessing.connection.wait([self._process.sentinel], 4 * _SECONDS_PER_TURN)
        finally:
            self._process.kill()


_runner: Runner  # of this worker process


def _obey_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _start(task: Task) -> None:
    global _runner
    _runner = Runner(task)


def _advance(index: int) -> Episode:
    return _runner.advance(index)


def _close() -> None:
    _runner.close()
