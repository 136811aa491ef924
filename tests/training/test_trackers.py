"""Against the real libraries, offline. They have telemetry, so `make test` leaves these out."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import rtd3
from rtd3.training.callbacks.mlflow_tracker import MLflow
from rtd3.training.callbacks.wandb_tracker import WeightsAndBiases
from tests.support.callbacks import Notes
from tests.support.runs import ENVS, evaluations, finish, posix, quick, same_weights, summary
from tests.support.simulators import none_is_left

pytestmark = pytest.mark.tracker
RUN = f"env={ENVS}:GlobalNoise", "eval.every=100", "callbacks=[tests.support.callbacks:StopAt]"


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("DATA", "CACHE", "CONFIG"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "wandb_home"))


def tracked_and_resumed(tracker, capsys):
    run = quick(*RUN, f"tracker={tracker}", "tracker.project=plant", "algo.tau=0.25")
    rtd3.train(f"resume={run}", "train.steps=300", "callbacks=[]")
    assert "warning" not in capsys.readouterr().out
    untracked = quick(*RUN, "algo.tau=0.25")
    assert same_weights(run, rtd3.train(f"resume={untracked}", "train.steps=300", "callbacks=[]"))
    return run, [(int(row["step"]), float(row["mean_return"])) for row in evaluations(run)]


def test_mlflow_gets_one_run_with_its_settings_metrics_and_best(capsys):
    import mlflow

    run, returns = tracked_and_resumed("mlflow", capsys)
    client = mlflow.MlflowClient()
    (tracked,) = client.search_runs([client.get_experiment_by_name("plant").experiment_id])
    assert (tracked.info.status, tracked.data.params["algo.tau"]) == ("FINISHED", "0.25")
    assert (tracked.data.tags["now.train.steps"], tracked.data.metrics["my chart _mine_"]) == (
        "300",
        7,
    )
    history = client.get_metric_history(tracked.info.run_id, "eval/mean_return")
    assert sorted((x.step, x.value) for x in history) == returns
    best = Path(client.download_artifacts(tracked.info.run_id, "best.pt"))
    assert best.read_bytes() == (run / "checkpoints/best.pt").read_bytes()


def test_an_mlflow_server_that_is_away_does_not_end_the_training(monkeypatch, capsys):
    with socket.socket() as closed:  # It is bound and does not listen, so it refuses.
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert summary(quick("tracker=mlflow"))["status"] == "finished"
    assert "tracker=mlflow failed" in capsys.readouterr().out


def test_an_mlflow_server_that_never_answers_holds_nothing_up(monkeypatch, capsys):
    monkeypatch.setattr("rtd3.training.callbacks.tracking.SECONDS_TO_END", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        silent.settimeout(120)
        asked = []  # The run goes on while MLflow waits for the answer.
        notes = Notes("episode", 1, lambda _: asked.append(silent.accept()[0]))
        assert summary(quick("tracker=mlflow", callbacks=[notes]))["status"] == "finished"
        with asked[0] as connection:
            assert b"/api/2.0/mlflow/" in connection.recv(4096)
    assert "tracker=mlflow did not finish" in capsys.readouterr().out


def test_a_resume_whose_mlflow_run_is_gone_starts_a_new_one(tmp_path):
    import mlflow

    def resumed(earlier):
        tracker = MLflow()
        new = tracker.open("plant", tmp_path, earlier, {})
        tracker.log([(3, {"mine": 7.0})])
        tracked = mlflow.get_run(new)
        assert (new != earlier, tracked.data.metrics) == (True, {"mine": 7.0})
        return tracked.info

    first = resumed(32 * "a")  # as from another server
    mlflow.delete_run(first.run_id)
    second = resumed(first.run_id)
    mlflow.delete_experiment(second.experiment_id)
    assert mlflow.get_experiment(resumed(second.run_id).experiment_id).name == "plant-2"


JOB = """
import sys, mlflow.store.tracking.sqlalchemy_store
from pathlib import Path
from rtd3.training.callbacks.mlflow_tracker import MLflow
print(flush=True)
sys.stdin.read()
MLflow().open("plant", Path(sys.argv[1]), None, {})
"""


def test_jobs_that_meet_an_empty_database_at_once_all_get_a_run():
    import mlflow

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    jobs = [subprocess.Popen([sys.executable, "-c", JOB, name], **pipes) for name in "abc"]
    for job in jobs:
        job.stdout.readline()
    for job in jobs:
        job.stdin.close()
        job.stdin = None
    assert [finish(job)[0] for job in jobs] == [0, 0, 0]
    client = mlflow.MlflowClient()
    tracked = client.search_runs([client.get_experiment_by_name("plant").experiment_id])
    assert sorted(x.info.run_name for x in tracked) == list("abc")


def records(file):
    """An offline run's log: a header, then blocks of 32 KB with fragments of records."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, pending = file.read_bytes(), 7, b""
    while at + 7 <= len(data):
        if (left := 32768 - at % 32768) < 7:
            at += left
            continue
        size, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
        pending, at = pending + data[at + 7 : at + 7 + size], at + 7 + size
        if kind in (1, 4):  # whole, or the last fragment
            yield Record.FromString(pending)
            pending = b""


def values(items):
    return {x.key or ".".join(x.nested_key): json.loads(x.value_json) for x in items}


def test_wandb_gets_one_run_with_its_settings_metrics_and_best(capsys):
    run, returns = tracked_and_resumed("wandb", capsys)
    logged = [x for file in sorted(run.glob("wandb/offline-run-*/*.wandb")) for x in records(file)]
    assert len({(x.run.run_id, x.run.project) for x in logged if x.HasField("run")}) == 1
    settings = values(item for x in logged for item in x.config.update)
    assert (settings["algo.tau"], settings["train.steps"]) == (0.25, 300)
    rows = [values(x.history.item) for x in logged]
    assert [(x["steps"], x["eval/mean_return"]) for x in rows if "eval/mean_return" in x] == returns
    files = [
        entry for x in logged for entry in x.artifact.manifest.contents if entry.path == "best.pt"
    ]
    assert Path(files[-1].local_path).read_bytes() == (run / "checkpoints/best.pt").read_bytes()


@posix
def test_a_wandb_that_never_finishes_is_ended(monkeypatch, capsys):
    monkeypatch.setattr("rtd3.training.callbacks.tracking.SECONDS_TO_END", 1)
    services = []

    def freeze(run):
        deadline = time.monotonic() + 120
        while not (run.folder / "tracker.json").exists():
            assert time.monotonic() < deadline
            time.sleep(0.1)
        services.extend(x for x in psutil.Process().children(True) if x.name() == "wandb-core")
        for service in services:
            service.suspend()

    run = quick("tracker=wandb", callbacks=[Notes("end", 1, freeze)])
    assert summary(run)["status"] == "finished"
    assert "tracker=wandb did not finish" in capsys.readouterr().out
    assert services
    for service in services:
        Path(f"{service.pid}.pid").touch()
    assert none_is_left(".")


def test_a_resume_whose_wandb_run_was_deleted_starts_a_new_one(monkeypatch, tmp_path):
    import wandb

    def refusing(real=wandb.init, **options):  # Offline there is no server to say so.
        if options.get("id") == "deleted":
            raise wandb.errors.CommError("run deleted was previously created and deleted")
        return real(**options)

    monkeypatch.setattr(wandb, "init", refusing)
    tracker = WeightsAndBiases()
    new = tracker.open("plant", tmp_path, "deleted", {})
    tracker.close("finished")
    (file,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
    assert {x.run.run_id for x in records(file) if x.HasField("run")} == {new} != {"deleted"}
