"""The pool alone, with objects that need no simulator."""

import math
import os
import time
from pathlib import Path

import pytest

from rtd3.errors import WorkersFailed
from rtd3.workers.pool import WorkerPool
from rtd3.workers.processes import ProcessWorker
from rtd3.workers.watchdog import is_alive
from rtd3.workers.worker import InlineWorker


class Faulty:
    def pid(self):
        return os.getpid()

    def dies(self):
        os._exit(7)

    def raises(self):
        raise ConnectionError("away")

    def hangs(self):
        time.sleep(600)

    def close(self):
        Path(f"closed_{os.getpid()}").touch()


@pytest.fixture
def pool():
    pool = WorkerPool(1, ProcessWorker, lambda _: Faulty, math.inf)
    yield pool
    pool.kill()


def answer_to(pool, method, **options):
    pool.call(0, method, **options)
    while not (answers := list(pool.answers(0.1))):
        pass
    return answers[0]


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "cause"),
    [("dies", "ended with code 7"), ("raises", "ConnectionError: away"), ("hangs", "no answer")],
)
def test_a_worker_that_fails_is_ended_reported_and_replaced(pool, fault, cause):
    first = answer_to(pool, "pid").value
    assert cause in str(answer_to(pool, fault, limit=0.3 if fault == "hangs" else None).error)
    assert not is_alive(first)
    assert Path(f"closed_{first}").exists() == (fault == "raises")
    (warning,) = pool.warnings()
    assert "Worker 0 failed, and is replaced" in warning
    assert answer_to(pool, "pid").value not in (first, None)
    pool.check()


def test_only_three_failures_in_a_row_end_the_run(pool):
    answer_to(pool, "dies")
    pool.reset_failures(0)
    for _ in range(3):
        pool.check()
        answer_to(pool, "dies")
    with pytest.raises(WorkersFailed, match="3 times in a row"):
        pool.check()


def test_an_inline_workers_failure_is_the_original_exception():
    pool = WorkerPool(1, InlineWorker, lambda _: Faulty, math.inf)
    answer_to(pool, "raises")
    with pytest.raises(ConnectionError, match="away"):
        pool.check()
