"""Handing episodes to workers: each takes the next as it finishes."""

import contextlib
from collections import deque
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait

from rtd3.envs.columns import Episode
from rtd3.evaluation.workers import (
    InlineWorker,
    ProcessWorker,
    SetupError,
    Task,
    Worker,
    WorkerFactory,
)
from rtd3.system.imports import require


def evaluate(
    task: Task, indices: list[int]
) -> Generator[tuple[int, Episode | BaseException], None, None]:
    """Yields each episode's totals as it goes and when it ends, or else why it failed."""
    waiting = deque(indices)
    running: dict[Future[Episode], tuple[Worker, int]] = {}
    with _backend(task) as (make_worker, room):
        workers = min(task.settings.eval.workers, room, len(indices))

        def give(worker: Worker, index: int) -> None:
            running[worker.advance(index)] = worker, index

        failures_in_a_row = 0
        try:
            for _ in range(workers):
                give(make_worker(task), waiting.popleft())
            while running:
                future = next(iter(wait(running, return_when=FIRST_COMPLETED).done))
                worker, index = running[future]
                error = future.exception()
                result = worker.explain(error) if error else future.result()
                if isinstance(result, SetupError):
                    raise result
                yield index, result
                del running[future]
                if isinstance(result, Episode) and not result.ended:
                    give(worker, index)
                    continue
                failures_in_a_row = failures_in_a_row + 1 if error else 0
                if failures_in_a_row >= workers + 2:  # The rest would fail the same way.
                    waiting.clear()
                if error or not waiting:
                    worker.close()
                if waiting:
                    give(make_worker(task) if error else worker, waiting.popleft())
        finally:
            with contextlib.ExitStack() as stack:  # A second signal skips none of them.
                for worker, _ in running.values():
                    stack.callback(worker.abandon)


def _backend(task: Task) -> contextlib.AbstractContextManager[tuple[WorkerFactory, int]]:
    """How to make a worker, and how many there is room for."""
    settings = task.settings.eval
    if settings.backend == "ray":
        require("eval.backend=ray", "ray", "ray")
        from rtd3.evaluation.ray_workers import cluster

        return cluster(task)
    kind: WorkerFactory = InlineWorker if settings.workers == 1 else ProcessWorker
    return contextlib.nullcontext((kind, settings.workers))
