"""What runs the episodes of `rtd3 eval`, in this process or in another."""

import functools
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

import torch

from rtd3.acting.episode import Rollout
from rtd3.envs import calls
from rtd3.envs.columns import Episode
from rtd3.envs.copies import unsaved_statistics
from rtd3.envs.make import Env, make_env
from rtd3.errors import Rtd3Error
from rtd3.evaluation.dataset import Recorder
from rtd3.runs.saved_policy import SavedPolicy
from rtd3.settings import Settings
from rtd3.system.hosts import SECONDS_PER_TURN, Host, dismiss
from rtd3.system.progress import say


class SetupError(Rtd3Error):
    """A mistake that every episode would meet."""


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
        settings, applied = self._task.settings.eval, self._task.settings.env.applied_action
        if self._env is None:
            torch.set_num_threads(1)  # More could round differently.
            try:
                self._policy, self._env = self._task.saved.policy(), self._task.make_env()
            except Rtd3Error as error:
                raise SetupError(str(error)) from None
            warnings = [unsaved_statistics(self._env), *self._task.saved.layout.left_out(self._env)]
            for warning in filter(None, warnings if index == 0 else ()):
                say(f"warning: {warning}")
            if settings.dataset:
                self._env = Recorder(self._env, self._task.saved.layout, applied)
        rollout = self._rollout or Rollout(
            self._policy,
            self._env,
            settings.seed + index,
            settings.max_steps,
            settings.wipe_state,
            applied,
        )
        episode = rollout.advance(SECONDS_PER_TURN)
        self._rollout = None if episode.ended else rollout
        if episode.ended and isinstance(self._env, Recorder):
            return episode._replace(record=self._env.record(episode))
        return episode

    def close(self) -> None:
        if self._env is not None:
            calls.close(self._env)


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

    def close(self, seconds: float) -> None:
        self._runner.close()


class HostedWorker:
    def __init__(self, new_host: Callable[[], Host], task: Task) -> None:
        self._host = new_host()
        self._host.make(functools.partial(Runner, task))

    def advance(self, index: int) -> Future[Episode]:
        return self._host.call("advance", index)

    def close(self, seconds: float) -> None:
        dismiss([self._host], seconds)


Worker = InlineWorker | HostedWorker
