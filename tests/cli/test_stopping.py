"""Closed pipes, hangs, requeued jobs and absurd sizes."""

import os
import signal
import time
from pathlib import Path

import psutil
import pytest

from tests.support.runs import (
    ENVS,
    HABITS,
    QUICK,
    checkpoint,
    finish,
    posix,
    quick,
    same_weights,
    start,
    steps_done,
    summary,
    wait_for,
)

pytestmark = [posix, pytest.mark.long]


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_reader_that_goes_away_loses_nothing(interrupted):
    slow = (
        "env.kwargs.pause=0.002",
        f"train.steps={10**6 if interrupted else 400}",
        "eval.every=100",
    )
    process = start("train", *QUICK, f"env={HABITS}:Chatty", *slow, "hydra.run.dir=run")
    wait_for(lambda: steps_done("run") >= 100, process)
    process.stdout.close()
    if interrupted:
        process.send_signal(signal.SIGINT)
    ending = (130, "interrupted") if interrupted else (0, "finished")
    assert (process.wait(60), summary("run")["status"]) == ending
    assert checkpoint("run")["steps"] == summary("run")["steps"] >= 100


@pytest.mark.parametrize(
    ("command", "how"),
    [
        ("train", "python"),
        ("train", "native"),
        ("sweep", "native"),
        ("eval", "native"),
        ("workers", "native"),
    ],
)
def test_a_second_sigterm_ends_a_hang_and_leaves_no_process(command, how):
    env = f"env={HABITS}:Hangs"
    arguments = ["train", *["-m"] * (command == "sweep"), *QUICK, env]
    if command in ("eval", "workers"):
        workers = f"eval.workers={1 + (command == 'workers')}"
        arguments = ["eval", f"run={quick(env)}", "eval.episodes=20", workers]
    process = start(*arguments, f"env.kwargs.how={how}")
    try:
        wait_for(lambda: any(Path().glob("hung_*")), process)
        family = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        time.sleep(1.3)
        process.terminate()
        assert process.wait(30) in (143, -15)
        assert "Traceback" not in finish(process)[1]  # It waits for all that share the pipe.
    finally:
        for member in family:
            if member.is_running():
                member.kill()
        process.kill()


def test_a_job_that_slurm_requeues_goes_on(monkeypatch):
    quick("hydra.run.dir=run", "train.steps=150")
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    assert same_weights(quick("hydra.run.dir=run"), quick())


def test_a_sweeps_job_that_its_launcher_starts_again_goes_on(cli, monkeypatch):
    from rtd3.cli.job import Job

    once = Job.__call__
    monkeypatch.setattr(Job, "__call__", lambda *given: [once(*given), once(*given)][1])
    code, output = cli("train", "-m", *QUICK)
    assert (code, "Finished already" in output) == (0, True)


def test_a_sweeps_job_that_exits_with_zero_half_way_has_failed():
    code, output = finish(
        start("train", "-m", *QUICK, f"env={HABITS}:Exits", "env.kwargs.hard=true")
    )
    assert (code, "1 of the jobs failed" in output) == (2, True)


@pytest.mark.parametrize(
    "key",
    [
        *("model.hidden_size", "model.layers", "model.embedding_size", "algo.critics", "threads"),
        *("algo.n_step", "replay.batch_size", "replay.burn_in", "eval.episodes", "env.num_envs"),
    ],
)
def test_an_absurd_size_is_refused_with_its_limit(cli, key):
    code, output = cli("train", f"{key}=1000000000", "--cfg", "job")
    assert (code, f"{key}=1000000000 is out of range" in output, "at most" in output) == (
        2,
        True,
        True,
    )


@pytest.mark.parametrize(
    "size", ["model.hidden_size=9000", "replay.batch_size=100000", "replay.capacity=12000000"]
)
def test_what_exceeds_ulimit_is_refused_by_name(size):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (5 * 10**9,) * 2)

    code, output = finish(start("train", "train.steps=1010", size, preexec_fn=limit))
    assert (code, size in output, "GB is free" in output) == (2, True, True), output


@pytest.mark.parametrize(
    ("membership", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_what_exceeds_the_cgroup_of_a_job_is_refused(cli, monkeypatch, membership, file):
    from rtd3.system import ram

    Path("cgroup", file).parent.mkdir(parents=True)
    Path("cgroup", file).write_text(str(psutil.Process(os.getpid()).memory_info().rss + 10**8))
    Path("own").write_text(f"{membership}\n")
    monkeypatch.setattr(ram, "_CGROUPS", Path("cgroup"))
    monkeypatch.setattr(ram, "_OWN_CGROUPS", Path("own"))
    code, output = cli("check", f"env={ENVS}:Walk")
    assert (code, "0.1 GB is free" in output) == (1, True)
