"""The learner's side of `rtd3.Agent`: a worker's object, which holds the run."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from gymnasium import Space
from torch import nn

from rtd3.acting.source import Assignment
from rtd3.acting.sources.fed import Fed
from rtd3.acting.weights import acting_nets, weights_of
from rtd3.data.datasets import WithSpaces
from rtd3.settings import Settings
from rtd3.settings.open_keys import OpenKeys
from rtd3.spaces.columns import Chunk
from rtd3.training import handover, loop
from rtd3.training.start import opened, process_state
from rtd3.workers.processes import ProcessWorker
from rtd3.workers.worker import SECONDS_PER_TURN


@dataclasses.dataclass(frozen=True)
class Request:
    settings: Settings
    folder: Path
    chosen: list[str]
    open_keys: OpenKeys
    spaces: tuple[Space[Any], Space[Any]]  # of the observations, and of the actions
    episodes: Any


class News(NamedTuple):
    steps: int
    weights: bytes | None  # if they have changed
    is_over: bool


class Learning:
    def __init__(self, request: Request) -> None:
        self._request, self._stack, self._has_ended = request, contextlib.ExitStack(), True

    def begin(self) -> tuple[Assignment, int, News]:
        """What acting needs: its job, without the networks, and their number."""
        request = self._request
        with process_state(request.settings), contextlib.ExitStack() as stack:
            episodes = WithSpaces(request.episodes, *request.spaces)
            given = request.chosen, (), request.open_keys, episodes
            run = stack.enter_context(
                opened(request.settings, request.folder, None, "[rtd3] ", *given, is_fed=True)
            )
            assert run and isinstance(run.trainer.source, Fed)
            self._run, self._source, self._has_ended = run, run.trainer.source, False
            with self._turn():
                loop.begin(run)
            self._stack = stack.pop_all()
        self._began = time.monotonic() - run.history.seconds
        job = dataclasses.replace(
            run.trainer.job, envs=[], nets=nn.ModuleList(), factory=None, new_worker=ProcessWorker
        )
        return job, len(run.trainer.acting), self._news()

    def learn(self, chunk: Chunk) -> News:
        """With overlap, the updates that do not fit into a turn are left out. Else the learner
        would fall ever further behind a loop that is quicker."""
        run, overlaps = self._run, self._run.settings.train.overlap
        deadline = time.monotonic() + SECONDS_PER_TURN
        run.history.seconds = time.monotonic() - self._began  # Saves are paced by the plant's time.
        self._source.feed(chunk)
        with self._turn():
            while self._source.waiting and not (run.is_over or run.error):
                loop.advance(run, learns=not overlaps or time.monotonic() < deadline)
            if self._source.has_changed:
                run.trainer.check_finite()
        return self._news()

    def end(self, status: str) -> None:
        if not self._has_ended:
            self._run.error = KeyboardInterrupt() if status == "interrupted" else None
            self._end()

    def close(self) -> None:
        self._stack.close()

    def _news(self) -> News:
        trainer, has_changed = self._run.trainer, self._source.has_changed
        self._source.has_changed, nets = False, trainer.acting
        if self._has_ended:  # From now on the saved policy acts.
            nets, has_changed = acting_nets([trainer.learner.policy(), *nets[1:]]), True
            nets.get_buffer("freedom").fill_(trainer.learner.feedback.freedom)
        return News(trainer.steps, weights_of(nets) if has_changed else None, self._has_ended)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """Between turns, the process is the user's. A turn that ends the run also saves it."""
        run, threads = self._run, torch.get_num_threads()
        torch.set_num_threads(run.settings.threads)
        try:
            with torch.inference_mode(False), torch.enable_grad(), loop.noting_errors(run):
                yield
        finally:
            torch.set_num_threads(threads)
        if run.error or run.is_over:
            self._end()
        if run.error:
            raise run.error

    def _end(self) -> None:
        before, self._has_ended = self._run.error, True
        with self._stack:
            loop.end(self._run)
            if word := handover.settle(self._run):
                self._run.progress.say(word)
        if (error := self._run.error) and error is not before:  # The last save failed.
            raise error
