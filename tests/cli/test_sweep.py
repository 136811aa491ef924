import multiprocessing
import shlex
import signal
import sys
from pathlib import Path

import pytest

from tests.support.runs import (
    CORES,
    ENVS,
    QUICK,
    checkpoint,
    evaluations,
    finish,
    posix,
    quick,
    same_weights,
    start,
    steps_done,
    summary,
    wait_for,
)

pytestmark = pytest.mark.long

WALK = [f"env={ENVS}:Walk", "eval.every=100"]


def sweep(*overrides):
    return start("train", "-m", *QUICK, "hydra.sweep.dir=my sweep é", *overrides)


def job(number):
    return Path("my sweep é") / str(number)


@pytest.mark.parametrize(
    "launcher", ["basic", "joblib", "submitit_local", pytest.param("ray", marks=pytest.mark.ray)]
)
def test_jobs_equal_runs_alone_and_those_that_fail_hide_no_other(launcher):
    Path("local_code.py").write_text(f"from {ENVS} import Walk\nfrom {CORES} import Elman")
    Path("conf/env").mkdir(parents=True)
    Path("conf/env/mine.yaml").write_text("id: local_code:Walk\nkwargs: {at: 150}")
    common = [
        "--config-dir",
        "conf",
        "env=mine",
        "model.core=local_code:Elman",
        "eval.every=100",
        "seed=5",
    ]
    code, output = finish(
        sweep(*common, f"launcher={launcher}", "env.kwargs.fault=dies,raises,null")
    )
    assert code == 2
    _, _, ending = output.partition("2 of the jobs failed")
    for number, why in enumerate(
        ["died with exit code 7", "ZeroDivisionError: the simulator broke"]
    ):
        assert summary(job(number))["status"] == "failed"
        assert why in summary(job(number))["error"]
        assert f"job {number} (" in ending
        assert why in ending
    alone = quick(*WALK, f"model.core={CORES}:Elman", "seed=5")
    assert same_weights(job(2), alone)
    assert evaluations(job(2)) == evaluations(alone)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("launcher", "stop"), [("basic", "SIGTERM"), ("joblib", "SIGKILL")])
def test_a_stopped_sweep_continues_and_finishes_each_job_once(launcher, stop):
    slow = [*WALK, "env.kwargs.pause=0.002", "train.steps=600", "checkpoint.every=100"]
    command = [*slow, f"launcher={launcher}", "resume=auto", "algo.gamma=0.5,7,0.6,0.7"]
    process = sweep(*command)
    wait_for(lambda: steps_done(job(3)) >= 200 and summary(job(0))["status"] == "finished", process)
    process.send_signal(getattr(signal, stop))
    process.wait()
    process.stdout.close()
    finished_at = (job(0) / "checkpoints/last.pt").stat().st_mtime_ns
    assert summary(job(3))["status"] != "finished"

    code, output = finish(sweep(*command))
    assert code == 2
    assert "1 of the jobs failed:\n  job 1 " in output
    assert "algo.gamma=7" in summary(job(1))["error"]
    assert "[job 3] Resuming at step" in output
    assert (job(0) / "checkpoints/last.pt").stat().st_mtime_ns == finished_at
    assert [summary(job(number))["status"] for number in (0, 2, 3)] == ["finished"] * 3
    alone = quick(*slow, "algo.gamma=0.7")
    assert same_weights(job(3), alone)
    assert evaluations(job(3)) == evaluations(alone)


def test_a_folder_with_other_settings_is_refused_and_left_as_it_was():
    quick("algo.gamma=0.5", f"hydra.run.dir={job(0)}")
    code, output = finish(sweep("resume=auto", "algo.gamma=0.6"))
    assert code == 2
    assert "other settings: algo.gamma is 0.5 there and 0.6 here" in output
    assert (summary(job(0))["status"], checkpoint(job(0))["settings"]["algo"]["gamma"]) == (
        "finished",
        0.5,
    )


def test_a_search_ends_with_its_best_settings_ready_to_paste(cli):
    code, output = finish(
        sweep(*WALK, "search=optuna", "launcher=joblib", "hydra.sweeper.n_trials=3")
    )
    assert code == 0, output
    best = max(range(3), key=lambda number: summary(job(number))["final_return"])
    assert len({checkpoint(job(number))["settings"]["algo"]["lr"] for number in range(3)}) == 3
    pasted = shlex.split(output.partition("Its settings:\n")[2].splitlines()[0])
    assert cli("train", *pasted, "hydra.run.dir=again")[0] == 0
    assert same_weights("again", job(best))


HABITUAL = f"""
import atexit, multiprocessing, os, pathlib, time
from {ENVS} import Walk

class Plant(Walk):
    def __init__(self, crash):
        super().__init__()
        if crash:
            if not os.fork():  # It holds every pipe of the job's but its output.
                os.closerange(1, 3)
                while not pathlib.Path("over").exists():
                    time.sleep(0.1)
            os._exit(7)
        atexit.register(pathlib.Path("method.txt").write_text, multiprocessing.get_start_method())
"""


@posix
def test_a_job_starts_and_exits_as_a_program_and_its_forks_hide_no_crash(cli):
    Path("habitual.py").write_text(HABITUAL)
    try:
        code, output = cli("train", "-m", *QUICK, "env=habitual:Plant", "+env.kwargs.crash=0,1")
    finally:
        Path("over").touch()
    assert (code, "1 of the jobs failed" in output, "exit code 7" in output) == (2, True, True)
    assert Path("method.txt").read_text() == multiprocessing.get_all_start_methods()[0]


def test_a_misspelt_key_stops_the_sweep_before_any_job(cli):
    code, output = cli("train", "-m", "+algo.gama=0.9,0.99")
    assert (code, Path("outputs").exists()) == (2, False)
    assert "Did you mean algo.gamma?" in output
