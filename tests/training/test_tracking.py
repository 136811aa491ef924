"""What holds for every tracker, shown on a stand-in."""

import multiprocessing
import time
from pathlib import Path

import pytest

import rtd3
from tests.support.callbacks import Notes
from tests.support.runs import ENVS, quick, same_weights, summary
from tests.support.trackers import calls, in_place_of_mlflow, steps_with

NOISY = f"env={ENVS}:GlobalNoise"


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    in_place_of_mlflow(monkeypatch)


@pytest.mark.long
@pytest.mark.parametrize("failing", ["open", "log", "upload", "close"])
def test_a_tracker_that_fails_does_not_end_the_training(capsys, failing):
    Path(f"{failing}_fails").touch()
    assert same_weights(quick(NOISY, "tracker=mlflow"), quick(NOISY))
    assert capsys.readouterr().out.count("tracker=mlflow failed, and training goes on") == 1


def test_the_tracker_gets_what_a_callback_logs_first_and_last():
    logging = [Notes(at, 1, lambda run: run.log("mine", 1)) for at in ("start", "end")]
    quick("tracker=mlflow", callbacks=logging)
    assert steps_with("mine") == [0, 200]


@pytest.mark.parametrize("failing", ["open", "log"])
def test_a_server_that_comes_back_gets_every_point_once(monkeypatch, failing):
    monkeypatch.setattr("rtd3.training.callbacks.tracking._SECONDS_BETWEEN_SENDS", 0)
    (away := Path(f"{failing}_fails")).touch()
    logged = []

    def outage(run):
        while len(calls(failing, failed=True)) < 5 and len(logged) < 2000:
            run.log("mine", 1)
            logged.append(run.steps)
            time.sleep(0.01)
        away.unlink()

    quick("tracker=mlflow", callbacks=[Notes("episode", 1, outage)])
    assert steps_with("mine") == logged
    assert calls("close") == [["finished"]]


@pytest.mark.long
@pytest.mark.parametrize("hanging", ["open", "close"])
def test_a_tracker_that_hangs_is_ended(monkeypatch, capsys, hanging):
    monkeypatch.setattr("rtd3.training.callbacks.tracking.SECONDS_TO_END", 2)
    Path(f"{hanging}_hangs").touch()
    before = multiprocessing.active_children()
    assert summary(quick("tracker=mlflow"))["status"] == "finished"
    assert "tracker=mlflow did not finish" in capsys.readouterr().out
    assert set(multiprocessing.active_children()) <= set(before)


@pytest.mark.long
@pytest.mark.parametrize("text", ["", "[1]"])
def test_a_damaged_note_of_the_id_starts_a_new_tracked_run(text):
    run = quick("tracker=mlflow")
    (run / "tracker.json").write_text(text)
    rtd3.train(f"resume={run}", "train.steps=220")
    assert calls("open") == [[None], [None]]


def test_a_job_of_a_pool_is_tracked(monkeypatch):
    """Such a job is a daemon, and joblib gives it a start method that a new process lacks."""
    monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", True)
    context = multiprocessing.context
    foreign = type("Foreign", (context.SpawnContext,), {"_name": "foreign"})()
    monkeypatch.setitem(context._concrete_contexts, "foreign", foreign)
    monkeypatch.setattr(context._default_context, "_actual_context", foreign)
    quick("tracker=mlflow")
    assert calls("close") == [["finished"]]
    assert multiprocessing.current_process().daemon
    assert multiprocessing.get_start_method() == "foreign"
