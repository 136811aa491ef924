"""The environments of a run: the training copies, one to evaluate on, and one to ask of goals."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

import numpy as np

from rtd3.envs import calls
from rtd3.envs.copies import share_state, trace
from rtd3.envs.generators import preserved_generators
from rtd3.envs.goals import restored
from rtd3.envs.layout import Layout
from rtd3.envs.make import Env, EnvFactory, make_env
from rtd3.envs.vectors import FirstCopy
from rtd3.errors import Rtd3Error, describe
from rtd3.settings import Settings


class Environments:
    def __init__(self, settings: Settings, factory: EnvFactory | None) -> None:
        self._settings, self._factory = settings, factory
        self._open: list[Env] = []
        self.copies = [self._make()]
        self._evaluation: Env | None = None
        self._judge: Env | None = None
        self._spare: Env | None = None
        # True if evaluating would disturb a running training episode.
        self.exclusive = settings.env.single_instance or not settings.train.steps

    @property
    def is_single(self) -> bool:
        """Whether there is one copy only, and so perhaps a real plant whose episodes are dear."""
        return self._settings.env.single_instance or (
            self.exclusive and bool(self._settings.train.steps)
        )

    def _make(self, kwargs: dict[str, Any] | None = None) -> Env:
        self._open.append(make_env(self._settings.env, self._factory, kwargs))
        return self._open[-1]

    def _close(self, env: Env) -> None:
        self._open = [other for other in self._open if other is not env]
        calls.close(env)

    def for_survey(self) -> Env:
        """A spare copy where there would be a second anyway, so that training's starts unused."""
        if self._settings.eval.every and not (self.exclusive or self._settings.env.in_workers):
            with preserved_generators(), suppress(Exception):  # `make_others` says why.
                self._spare = self._make()
        return self._spare or self.copies[0]

    def make_others(self, layout: Layout, say: Callable[[str], None]) -> None:
        if self._settings.env.in_workers:  # They have the others, so this one is free to judge.
            if self._settings.replay.her:
                step = np.zeros((1, layout.actions.size))
                trace(self.copies[0], layout, 0, [step])  # Some attributes only a step sets.
                self._judge = self.copies[0]
            return
        wanted = 1 if isinstance(self.copies[0], FirstCopy) else self._settings.env.num_envs
        while len(self.copies) < wanted:
            self.copies.append(self._make())
        if len(self.copies) > 1 and share_state(self.copies[1], self.copies[0], layout):
            raise Rtd3Error(
                f"env.num_envs={len(self.copies)}, but the copies of this environment share "
                "their state. Set env.num_envs=1, or env.backend=process for a process each."
            )
        with preserved_generators():
            evaluates = self._settings.eval.every and not self.exclusive
            if evaluates and (reason := self._make_for_evaluation(layout)):
                self.exclusive = True
                say(f"{reason}, so evaluations wait for the end of a training episode.")
            if self._settings.replay.her and not self.exclusive:
                self._make_judge(layout)

    def _make_for_evaluation(self, layout: Layout) -> str | None:
        """Returns why it cannot run beside the training copies, if so."""
        try:
            kwargs = self._settings.eval.env_kwargs
            self._evaluation = self._spare if self._spare and not kwargs else self._make(kwargs)
        except Exception as error:
            if isinstance(error, Rtd3Error) or len(self.copies) > 1:
                raise
            return f"A second copy of the environment failed to start ({describe(error)})"
        if mismatch := layout.mismatch(self._evaluation, self._settings.env.keep):
            raise Rtd3Error(f"eval.env_kwargs must not change the spaces: {mismatch}.")
        if share_state(self._evaluation, self.copies[0], layout):
            return "Copies of the environment share their state"
        return None

    def _make_judge(self, layout: Layout) -> None:
        try:
            judge = self._make()
        except Exception:
            return  # No more copies may exist, so one that is in use must serve.
        # The trial also gives it the attributes that only a step sets.
        self._judge = None if share_state(judge, self.copies[0], layout) else judge

    def judge(self) -> AbstractContextManager[Env]:
        """The copy whose `compute_reward` and `compute_terminated` hindsight calls."""
        return nullcontext(self._judge) if self._judge else restored(self.copies[0])

    @contextmanager
    def for_evaluation(self) -> Iterator[Env]:
        with preserved_generators():
            if self._evaluation is not None:
                yield self._evaluation
            elif not self._settings.eval.env_kwargs:
                yield self.copies[0]
            else:  # The one copy that may exist gives way to one with other arguments.
                self._close(self.copies.pop())
                yield (env := self._make(self._settings.eval.env_kwargs))
                self._close(env)
                self.copies.append(self._make())

    def close(self) -> None:
        while self._open:
            self._close(self._open[0])
