"""Each copy runs in a worker of its own, which holds a policy and sends chunks.

Without `train.overlap` they go in rounds: all get the same weights and take as many steps, and the
learner then works through those in the copies' order. So timing decides nothing. With it, a worker
goes on whenever the learner has used its earlier steps.
"""

import dataclasses
import functools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from torch import nn

from rtd3.acting.curriculum import Call
from rtd3.acting.source import SOURCES, Assignment, Source
from rtd3.acting.sources.collector import Collector
from rtd3.acting.weights import weights_of
from rtd3.envs.make import portable
from rtd3.settings.pace import step_of, updates_due
from rtd3.settings.schema import TrainSettings
from rtd3.spaces.columns import Chunk
from rtd3.workers.pool import Answer, WorkerPool

_AHEAD = 2  # orders are the most that a worker is ahead of the learner
_HEALTHY_STEPS = 100  # A worker that fails after so many has not failed repeatedly.


def order_size(train: TrainSettings, steps: int) -> int:
    """How many steps a worker takes for one round trip and one set of weights, after `steps`.

    As many as earn eight updates. So where updates are few, messages are few too, and the weights
    age no further. The upper limit bounds what a failing worker loses.
    """
    update = updates_due(train, steps) + 1
    return min(max(step_of(train, update + 8) - step_of(train, update), 16), 64)


@dataclass
class _Copy:
    owed: range = range(0)  # the run's steps that it has yet to take in this round
    arrived: list[Chunk] = field(default_factory=list)  # those that it has taken
    waiting: int = 0  # its chunks that the learner has not finished
    weights: bytes | None = None  # those that its worker has
    steps: int = 0  # that its worker has taken
    workers: int = 0  # that it has had
    calls: list[Call] = field(default_factory=list)  # that its worker has not been sent

    def new_calls(self) -> list[Call]:
        calls, self.calls = self.calls, []
        return calls


@SOURCES.register("process", "ray")
class Parallel(Source):
    def __init__(self, job: Assignment) -> None:
        self._job, self._settings = job, job.settings
        self._make_env = portable(job.settings.env, job.factory)
        self._copies = [_Copy() for _ in range(job.settings.env.num_envs)]
        # Each with the number of steps at which its weights were sent.
        self._ready: deque[tuple[Chunk, int]] = deque()
        self._weights: bytes | None = None  # the latest, once a worker has needed them
        self._taken = 0
        self._pool = WorkerPool(
            len(self._copies),
            job.new_worker,
            self._collector_for,
            job.settings.env.timeout,
            "The worker of copy {}",
        )

    def _collector_for(self, copy: int) -> Callable[[], Collector]:
        own, job = self._copies[copy], self._job
        anew = self._taken or own.workers
        seeds = job.fresh_seeds(self._taken, own.workers) if anew else job.seeds
        own.workers, own.steps, own.weights, own.calls = own.workers + 1, 0, None, []
        nets = nn.ModuleList()
        sent = Assignment(
            job.settings, job.layout, job.columns, [], nets, seeds, copy=copy, calls=dict(job.calls)
        )
        return functools.partial(Collector, sent, len(job.nets), self._make_env)

    def take(self, nets: nn.ModuleList) -> None:
        self._weights = None

    def call(self, call: Call) -> None:
        for own in self._copies:
            own.calls.append(call)

    def collect(self, steps: range) -> Chunk | None:
        self._taken = steps.start
        if self._settings.train.overlap:
            self._receive(self._pool.answers(0))
            self._pool.check()
            self._keep_busy()
        elif not self._ready:
            self._fill_round()
        if not self._ready:
            self._receive(self._pool.answers(0.1))
            self._pool.check()
        return self._hand_out(len(steps)) if self._ready else None

    def _keep_busy(self) -> None:
        start = self._taken + sum(len(chunk) for chunk, _ in self._ready)
        size = order_size(self._settings.train, self._taken)
        for copy, own in enumerate(self._copies):
            for _ in range(_AHEAD - own.waiting - self._pool.busy(copy)):
                self._order(copy, range(start, start + size))

    def _fill_round(self) -> None:
        if not any(own.owed for own in self._copies):
            size = order_size(self._settings.train, self._taken)
            for copy, own in enumerate(self._copies):
                own.owed = range(start := self._taken + copy * size, start + size)
        for copy, own in enumerate(self._copies):
            if own.owed and not self._pool.busy(copy):
                self._order(copy, own.owed)

    def _order(self, copy: int, steps: range) -> None:
        own = self._copies[copy]
        self._weights = self._weights or weights_of(self._job.nets)
        self._pool.start(copy)  # A new worker has no weights.
        changed = None if own.weights is self._weights else self._weights
        self._pool.call(copy, "collect_with", steps, changed, own.new_calls(), tag=self._taken)
        own.weights = self._weights

    def _receive(self, answers: Iterable[Answer]) -> None:
        for copy, _, sent_at, chunk, error in answers:
            own = self._copies[copy]
            if error:  # The next worker's step is a first one, which cuts this episode off.
                continue
            own.steps += len(chunk)
            if own.steps >= _HEALTHY_STEPS:
                self._pool.reset_failures(copy)
            own.arrived.append(chunk)
            own.owed = own.owed[len(chunk) :]
            if not any(x.owed for x in self._copies):
                self._release(sent_at)

    def _release(self, sent_at: int) -> None:
        for own in self._copies:
            if own.arrived:
                self._ready.append((Chunk.of(own.arrived), sent_at))
                own.arrived, own.waiting = [], own.waiting + 1

    def _hand_out(self, count: int) -> Chunk:
        chunk, sent_at = self._ready.popleft()
        if count < len(chunk):
            self._ready.appendleft((chunk.rows(slice(count, None)), sent_at))
            chunk = chunk.rows(slice(count))
        else:
            self._copies[chunk.copy[0]].waiting -= 1
        train = self._settings.train
        age = updates_due(train, self._taken) - updates_due(train, sent_at)
        return dataclasses.replace(chunk, numbers=(*chunk.numbers, {"speed/weights_age": age}))

    def warnings(self) -> Iterable[str]:
        return [f"At step {self._taken:,}: {text}" for text in self._pool.warnings()]

    def _drain(self) -> Iterator[Answer]:
        while any(map(self._pool.busy, range(self._pool.size))):
            yield from self._pool.answers(0.1)

    def _await_all(self) -> list[Any]:
        """Each worker's answer to its one open call. None if it had none, or was lost."""
        values = {answer.worker: answer.value for answer in self._drain()}
        return [values.get(copy) for copy in range(self._pool.size)]

    def state_dict(self) -> dict[str, Any]:
        """With the steps that the workers have taken ahead of the learner."""
        self._receive(self._drain())
        for copy in filter(self._pool.is_started, range(self._pool.size)):
            self._pool.call(copy, "state_with", self._copies[copy].new_calls())
        return {
            "workers": self._await_all(),
            "owed": [(own.owed.start, own.owed.stop) for own in self._copies],
            "arrived": [[*map(vars, own.arrived)] for own in self._copies],
            "ready": [(vars(chunk), sent_at) for chunk, sent_at in self._ready],
        }

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        self._taken = state["taken"]
        if "workers" not in state:
            return False
        for own, owed, arrived in zip(self._copies, state["owed"], state["arrived"], strict=True):
            own.owed, own.arrived = range(*owed), [*map(Chunk.restored, arrived)]
        for saved, sent_at in state["ready"]:
            self._ready.append((chunk := Chunk.restored(saved), sent_at))
            self._copies[chunk.copy[0]].waiting += 1
        if self._settings.train.overlap:  # It may have been off, in the middle of a round.
            for own in self._copies:
                own.owed = range(0)
            self._release(self._taken)
        for copy, saved in enumerate(state["workers"]):
            if saved:  # Repeating an episode takes as long as its steps did.
                self._pool.call(copy, "load_state_dict", saved, limit=math.inf)
        repeated = self._await_all()
        self._pool.check()
        return all(repeated) or not self._taken

    def close(self) -> None:
        self._pool.close()
