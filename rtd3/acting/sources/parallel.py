"""Each copy runs in a worker of its own, which holds a policy and sends chunks.

Without `train.overlap` they go in rounds: all get the same weights and take as many steps, and the
learner then works through those in the copies' order. So timing decides nothing. With it, a worker
goes on whenever the learner has used its earlier steps.
"""

import contextlib
import dataclasses
import functools
import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from torch import nn

from rtd3.acting.source import SOURCES, Assignment, Source
from rtd3.acting.workers.collector import Collector, weights_of
from rtd3.acting.workers.crew import Crew
from rtd3.acting.workers.evaluators import Evaluators
from rtd3.acting.workers.hiring import hosts_for
from rtd3.envs.columns import Chunk
from rtd3.envs.make import portable
from rtd3.settings.pace import step_of, updates_due
from rtd3.settings.schema import TrainSettings

_AHEAD = 2  # orders are the most that a worker is ahead of the learner
_STEPS_TO_PROVE = 100  # A worker that fails after so many has not failed repeatedly.


def order_size(train: TrainSettings, steps: int) -> int:
    """How many steps a worker takes for one round trip and one set of weights, after `steps`.

    As many as earn eight updates. So where updates are few, messages are few too, and the weights
    age no further. The upper limit bounds what a failing worker loses.
    """
    update = updates_due(train, steps) + 1
    return min(max(step_of(train, update + 8) - step_of(train, update), 16), 64)


@dataclass
class _Lane:
    owed: range = range(0)  # the run's steps that it has yet to take in this round
    arrived: list[Chunk] = field(default_factory=list)  # those that it has taken
    waiting: int = 0  # its chunks that the learner has not finished
    weights: bytes | None = None  # those that its worker has
    steps: int = 0  # that its worker has taken
    workers: int = 0  # that it has had


@SOURCES.register("process", "ray")
class Parallel(Source):
    def __init__(self, job: Assignment) -> None:
        self._job, self._settings = job, job.settings
        self._make_env = portable(job.settings.env, job.factory)
        self._lanes = [_Lane() for _ in range(job.settings.env.num_envs)]
        # Each with the number of steps at which its weights were sent.
        self._ready: deque[tuple[Chunk, int]] = deque()
        self._weights: bytes | None = None  # the latest, once a worker has needed them
        self._taken = 0
        with contextlib.ExitStack() as stack:
            new_host = stack.enter_context(hosts_for(job.settings))
            names = [f"The worker of copy {copy}" for copy in range(len(self._lanes))]
            self._crew = Crew(names, new_host, self._recruit, job.settings.env.timeout)
            self.evaluators = Evaluators(job.settings, job.layout, self._make_env, new_host)
            for crew in self._crew, self.evaluators.crew:
                stack.callback(crew.close)
            self.evaluators.start()
            self._stack = stack.pop_all()

    def _recruit(self, copy: int) -> Callable[[], Collector]:
        lane, job = self._lanes[copy], self._job
        anew = self._taken or lane.workers
        seeds = job.fresh_seeds(self._taken, lane.workers) if anew else job.seeds
        lane.workers, lane.steps = lane.workers + 1, 0
        own = dataclasses.replace(
            job, envs=[], nets=nn.ModuleList(), seeds=seeds, factory=None, copy=copy
        )
        return functools.partial(Collector, own, len(job.nets), self._make_env)

    def take(self, nets: nn.ModuleList) -> None:
        self._weights = None

    def collect(self, steps: range) -> Chunk | None:
        self._taken = steps.start
        if self._settings.train.overlap:
            self._receive(0)
            self._check()
            self._keep_busy()
        elif not self._ready:
            self._go_round()
        if not self._ready:
            self._receive(0.1)
            self._check()
        return self._hand_out(len(steps)) if self._ready else None

    def _check(self) -> None:
        self._crew.check()
        list(self.evaluators.crew.answers(0))  # One that cannot start is known before it is needed.
        self.evaluators.crew.check()

    def _keep_busy(self) -> None:
        start = self._taken + sum(len(chunk) for chunk, _ in self._ready)
        size = order_size(self._settings.train, self._taken)
        for copy, lane in enumerate(self._lanes):
            for _ in range(_AHEAD - lane.waiting - self._crew.busy(copy)):
                self._order(copy, range(start, start + size))

    def _go_round(self) -> None:
        if not any(lane.owed for lane in self._lanes):
            size = order_size(self._settings.train, self._taken)
            for copy, lane in enumerate(self._lanes):
                lane.owed = range(start := self._taken + copy * size, start + size)
        for copy, lane in enumerate(self._lanes):
            if lane.owed and not self._crew.busy(copy):
                self._order(copy, lane.owed)

    def _order(self, copy: int, steps: range) -> None:
        lane = self._lanes[copy]
        self._weights = self._weights or weights_of(self._job.nets)
        news = None if lane.weights is self._weights else self._weights
        self._crew.ask(copy, self._taken, "collect", steps, news)
        lane.weights = self._weights

    def _receive(self, seconds: float) -> None:
        for copy, sent_at, chunk in self._crew.answers(seconds):
            lane = self._lanes[copy]
            if chunk is None:  # Its next step is a first one, which cuts its episode off.
                lane.weights = None
                continue
            lane.steps += len(chunk)
            if lane.steps >= _STEPS_TO_PROVE:
                self._crew.has_worked(copy)
            lane.arrived.append(chunk)
            lane.owed = lane.owed[len(chunk) :]
            if not any(x.owed for x in self._lanes):
                self._release(sent_at)

    def _release(self, sent_at: int) -> None:
        for lane in self._lanes:
            if lane.arrived:
                self._ready.append((Chunk.of(lane.arrived), sent_at))
                lane.arrived, lane.waiting = [], lane.waiting + 1

    def _hand_out(self, count: int) -> Chunk:
        chunk, sent_at = self._ready.popleft()
        if count < len(chunk):
            self._ready.appendleft((chunk.rows(slice(count, None)), sent_at))
            chunk = chunk.rows(slice(count))
        else:
            self._lanes[chunk.copy[0]].waiting -= 1
        train = self._settings.train
        age = updates_due(train, self._taken) - updates_due(train, sent_at)
        return dataclasses.replace(chunk, numbers=(*chunk.numbers, {"speed/weights_age": age}))

    def warnings(self) -> Iterable[str]:
        news = *self._crew.news(), *self.evaluators.crew.news()
        return [f"At step {self._taken:,}: {text}" for text in news]

    def _ask_all(self, method: str, given: dict[int, tuple[Any, ...]], **limit: float) -> list[Any]:
        """None for a worker that is not asked, or lost."""
        for copy, arguments in given.items():
            self._crew.ask(copy, method, method, *arguments, **limit)
        answers: dict[int, Any] = {}
        while any(map(self._crew.busy, given)):
            answers |= {copy: value for copy, _, value in self._crew.answers(0.1)}
        for copy, value in answers.items():
            if value is None:
                self._lanes[copy].weights = None
        return [answers.get(copy) for copy in range(len(self._lanes))]

    def state_dict(self) -> dict[str, Any]:
        """With the steps that the workers have taken ahead of the learner."""
        copies = range(len(self._lanes))
        while any(map(self._crew.busy, copies)):
            self._receive(0.1)
        started = [copy for copy in copies if self._crew.is_filled(copy)]
        return {
            "workers": self._ask_all("state_dict", dict.fromkeys(started, ())),
            "owed": [(lane.owed.start, lane.owed.stop) for lane in self._lanes],
            "arrived": [[*map(vars, lane.arrived)] for lane in self._lanes],
            "ready": [(vars(chunk), sent_at) for chunk, sent_at in self._ready],
        }

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        self._taken = state["taken"]
        if "workers" not in state:
            return False
        for lane, owed, arrived in zip(self._lanes, state["owed"], state["arrived"], strict=True):
            lane.owed, lane.arrived = range(*owed), [*map(Chunk.restored, arrived)]
        for saved, sent_at in state["ready"]:
            self._ready.append((chunk := Chunk.restored(saved), sent_at))
            self._lanes[chunk.copy[0]].waiting += 1
        if self._settings.train.overlap:  # It may have been off, in the middle of a round.
            for lane in self._lanes:
                lane.owed = range(0)
            self._release(self._taken)
        given = {copy: (saved,) for copy, saved in enumerate(state["workers"]) if saved}
        # Repeating an episode takes as long as its steps did.
        repeated = self._ask_all("load_state_dict", given, limit=math.inf)
        self._crew.check()
        return all(repeated) or not self._taken

    def close(self) -> None:
        self._stack.close()
