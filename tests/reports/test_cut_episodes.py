"""Without a time limit, evaluation cuts episodes. Only like returns are compared."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

import rtd3
from rtd3.reports.examining import stored_verdict
from rtd3.reports.overview import Overview
from rtd3.runs.folder import RunFolder
from rtd3.runs.outcome import read_outcome
from tests.support.faults import BRISK, FAULTS
from tests.support.runs import evaluations


def write_run(name, lengths, reward=1, **summary):
    """Every step pays the same, so the returns differ only by the episodes' lengths."""
    (folder := Path(name)).mkdir()
    config = {"env": {"id": "A-v0"}, "model": {"core": name}, "seed": 0}
    (folder / "config.yaml").write_text(yaml.dump(config))
    (folder / "summary.json").write_text(json.dumps({"status": "finished", "steps": 9, **summary}))
    lines = [f"{step},{step},{reward * x},{x}\n" for step, x in enumerate(lengths, 1)]
    (folder / "eval.csv").write_text(
        "step,train_seconds,mean_return,mean_length\n" + "".join(lines)
    )
    return read_outcome(RunFolder(folder))


@pytest.mark.parametrize(
    ("lengths", "reward", "summary", "found"),
    [
        ([1000, 1000, 1000, 3000], 1, {}, []),
        ([1000, 1000, 1000, 3000], 1, {"long_evaluations": "damaged"}, []),
        ([1000, 1000, 1000, 3000], 1, {"long_evaluations": {}}, ["still improving"]),
        ([990, 990, 990, 3000], 1, {}, ["still improving"]),
        ([1000, 1000, 3000, 3000], -1, {}, []),
        ([990, 990, 3000, 3000], -1, {}, ["collapsed"]),
        ([1000, 1000, 300, 300], 1, {}, ["collapsed"]),  # The cut would not have touched these.
        ([2500, 7000], 1, {"long_evaluations": {"1": [2500, True], "2": [7000, True]}}, []),
    ],
)
def test_a_cut_that_is_lifted_is_no_finding(lengths, reward, summary, found):
    run = write_run("run", lengths, reward, **summary)
    assert [x.name for x in stored_verdict(run).findings] == found


def test_a_run_that_was_cut_is_not_ranked_against_a_longer_one():
    write_run("cut", [1000], -1)
    write_run("quick", [1000, 400], -1)
    assert [x.score for x in Overview(Path(), None).sections[0].groups] == [-400, -1000]
    write_run("whole", [1000, 3000], -1)
    overview = Overview(Path(), target=-2000)
    groups = overview.sections[0].groups
    assert [(x.score, x.to_target()[0]) for x in groups] == [(-400, 1), (-3000, 0)]
    assert "cut at 1,000 steps" in overview.notes[Path("cut")]


@pytest.mark.long
def test_an_evaluation_of_which_only_one_episode_was_cut_is_left_out():
    task = f"env={FAULTS}:Uneven", "eval.episodes=2", "eval.playoffs=0", "eval.every=700"
    task = *BRISK, *task, "train.updates_per_step=0.01", "hydra.run.dir=runs/long"
    rtd3.train(*task, "train.steps=700")
    shutil.copytree("runs/long", "runs/short")
    run = rtd3.train(*task, "resume=auto", "train.steps=1400")
    assert [row["mean_length"] for row in evaluations(run)] == ["550.0", "650.0"]
    assert read_outcome(RunFolder(run)).returns.tolist() == [-650]
    overview = Overview(Path("runs"), None)
    assert "cut at 1,000 steps" in overview.notes[Path("runs/short")]
    assert "highest return" not in overview.sections[0].tally
