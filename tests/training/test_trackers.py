"""Against the real libraries, offline. They have telemetry, so `make test` leaves these out."""

import json
import socket
from pathlib import Path

import pytest

import rtd3
from tests.support.runs import ENVS, evaluations, quick, same_weights, summary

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
    import wandb

    try:
        run, returns = tracked_and_resumed("wandb", capsys)
    finally:
        wandb.teardown()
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
