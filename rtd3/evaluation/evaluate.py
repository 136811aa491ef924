"""Handing episodes to workers: each takes the next as it finishes."""

import contextlib
import functools
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait

from rtd3.envs.columns import Episode
from rtd3.envs.make import named_code
from rtd3.evaluation.workers import (
    HostedWorker,
    InlineWorker,
    SetupError,
    Task,
    Worker,
)
from rtd3.system.hosts import SECONDS_PER_TURN, SECONDS_TO_CLOSE, ProcessHost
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
                result = error or future.result()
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
                    worker.close(SECONDS_TO_CLOSE)
                if waiting:
                    give(make_worker(task) if error else worker, waiting.popleft())
        finally:
            with contextlib.ExitStack() as stack:  # A second signal skips none of them.
                for worker, _ in running.values():
                    stack.callback(worker.close, 4 * SECONDS_PER_TURN)  # It may be hanging.


@contextlib.contextmanager
def _backend(task: Task) -> Iterator[tuple[Callable[[Task], Worker], int]]:
    """How to make a worker, and how many there is room for."""
    settings, workers = task.settings, task.settings.eval.workers
    if settings.eval.backend != "ray":
        yield (
            InlineWorker if workers == 1 else functools.partial(HostedWorker, ProcessHost),
            workers,
        )
        return
    require("eval.backend=ray", "ray", "ray")
    from rtd3.system.ray_hosts import RayHosts, cluster

    with cluster([*named_code(settings.env), settings.model.core], workers) as free:
        room = min(max(int(free.get("CPU", 0)), 1), workers)
        yield functools.partial(HostedWorker, RayHosts(reserving=room)), room
