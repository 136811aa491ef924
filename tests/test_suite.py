"""The suite's scores, and which stored results it believes."""

import json
from pathlib import Path

import pytest

import rtd3
from benchmarks.suite import plants, results
from benchmarks.suite.controllers import play
from benchmarks.suite.tasks import TASKS, Task


def test_a_score_runs_from_random_play_to_the_mark():
    task = Task("", 1, floor=-10, mark=30)
    assert [task.score(x) for x in ([0, 10, 20], [-50], [50])] == [0.5, 0, 1]
    assert task.is_steady([30, 30, 30, 27, 27, 27])
    assert not task.is_steady([30, 30, 30, 25, 25, 25])


def test_a_cost_is_scored_by_its_ratio_to_the_marks():
    task = Task("", 1, floor=-2000, mark=-50, by_cost=True)
    assert [task.score(x) for x in ([-300, -500], [-25])] == [0.125, 1]
    assert task.ratio([-25]) == 2


@pytest.mark.parametrize(
    ("name", "travel"),
    [("Reactor", 0.011), ("Warehouse", 0.15), ("Ferry", 0.05), ("Miswired", 0.098)],
)
def test_a_plants_mark_is_what_its_controller_earns(name, travel):
    task, env = TASKS[name], getattr(plants, name)()
    earned, moved = play(env, task.controller(), task.episodes)
    assert earned == pytest.approx(task.mark, rel=0.005)
    assert moved == pytest.approx(travel, rel=0.1)


@pytest.mark.parametrize("name", TASKS)
def test_a_task_sets_nothing_about_learning(name):
    assert all(x.startswith(("env", "eval.", "train.steps=")) for x in TASKS[name].overrides())


def test_a_result_holds_only_for_its_settings_and_its_code(tmp_path, monkeypatch):
    overrides, file = ["train.steps=1010", "eval.episodes=1"], tmp_path / "result.json"
    made = results.run("pendulum_p", overrides, file)
    assert results.current(file, [*overrides, "threads=2"]) == made
    assert results.current(file, [*overrides, "algo.tau=0.5"]) is None
    monkeypatch.setattr(results, "code", lambda: "other")
    assert results.current(file, overrides) is None


@pytest.mark.parametrize("pattern", results._LEARNER)
def test_the_stamp_of_the_code_names_files_that_exist(pattern):
    assert any(Path(rtd3.__file__).parent.glob(pattern))


def test_comments_are_not_code():
    plain = results.without_prose("def f():\n    return 1")
    assert results.without_prose('def f():\n    "Why."\n    return (1)  # one') == plain
    assert results.without_prose("def f():\n    return 2") != plain


def test_only_a_result_of_the_named_code_and_the_same_settings_is_adopted(tmp_path):
    overrides, file = ["train.steps=1010", "eval.episodes=1"], tmp_path / "result.json"
    file.write_text(
        json.dumps({"made_by": results.identity(overrides, ["train.overlap"]) | {"code": "old"}})
    )
    results.adopt(file, overrides, "another", ["train.overlap"])
    results.adopt(file, [*overrides, "algo.tau=0.5"], "old", ["train.overlap"])
    assert json.loads(file.read_text())["made_by"]["code"] == "old"
    results.adopt(file, overrides, "old", ["train.overlap"])
    assert results.current(file, overrides)
