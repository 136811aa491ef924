"""Joining the user's loop to a learner, which is in this process or, with overlap, in another."""

import dataclasses
import functools
import math
import sys
from typing import Any

from rtd3.acting.stepwise import Stepwise
from rtd3.acting.weights import Replica
from rtd3.data.controller import UsersController
from rtd3.envs.generators import preserved_generators
from rtd3.errors import Rtd3Error, describe
from rtd3.training.learning import Learning, News, Request
from rtd3.workers.pool import Answer, WorkerPool
from rtd3.workers.processes import ProcessWorker
from rtd3.workers.worker import InlineWorker


class OwnLoop:
    def __init__(self, request: Request, controller: UsersController | None) -> None:
        self._folder, self._overlaps = request.folder, request.settings.train.overlap
        new_worker = ProcessWorker if self._overlaps else InlineWorker
        self._pool = WorkerPool(
            1, new_worker, lambda _: functools.partial(Learning, request), math.inf
        )
        self.is_learning = True
        try:
            job, count, news = self._ask("begin")
            with preserved_generators():
                self._replica = Replica(job.settings.model, job.layout, count)
            job = dataclasses.replace(job, nets=self._replica.nets, controller=controller)
            self.acting = Stepwise(job, news.steps)
            self._take(news)
        except BaseException:
            self._pool.close()
            raise

    def exchange(self) -> None:
        """Hand the learner the new steps if it is free, and take any new weights."""
        self._receive(0)
        if self.is_learning and not self._pool.busy(0) and (chunk := self.acting.chunk()):
            self._pool.call(0, "learn", chunk)
            self._receive(0)

    def close(self, status: str) -> None:
        try:
            self.acting.finish()
            for _ in range(2):  # for what it is learning now, and for the steps since
                self.exchange()
                while self._pool.busy(0):
                    self._receive(0.1)
            if self.is_learning:
                self._ask("end", status)
        finally:
            self.is_learning = False
            self._pool.close()

    def abandon(self) -> None:
        """The program is ending, or has dropped the agent. A process can no longer be asked."""
        if self._overlaps:
            self._pool.kill()
        else:
            self.close("interrupted")

    def _ask(self, method: str, *arguments: Any) -> Any:
        self._pool.call(0, method, *arguments)
        while not (answer := next(self._pool.answers(0.1), None)):
            pass
        if answer.error:
            raise answer.error
        return answer.value

    def _receive(self, seconds: float) -> None:
        for answer in self._pool.answers(seconds):
            if answer.error:
                self._lose_learner(answer)
            else:
                self._take(answer.value)

    def _take(self, news: News) -> None:
        self._learnt = news.steps
        if news.weights:
            self._replica.take(news.weights)
        if news.is_over:
            self._settle()

    def _settle(self) -> None:
        self.is_learning = False
        self.acting.settle(self._learnt)

    def _lose_learner(self, answer: Answer) -> None:
        assert answer.error
        self._settle()
        if not self._overlaps:
            raise answer.error
        cause = answer.error if isinstance(answer.error, Rtd3Error) else describe(answer.error)
        print(
            f"[rtd3] warning: Learning has ended at step {self._learnt:,}: {cause}\n"
            "[rtd3] The agent goes on acting with its latest weights, and no longer explores. "
            f"A new Agent on {self._folder} goes on from the last checkpoint.",
            file=sys.stderr,
        )
