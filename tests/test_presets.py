"""The presets of the hard tasks are what their page says that they are."""

import json
from pathlib import Path

import pytest

from benchmarks.common import Point
from benchmarks.hard_tasks.page import kept
from benchmarks.hard_tasks.runs import OCCLUDED, Result, stored
from tests.support.runs import settings_for

RESULTS = sorted((Path(__file__).parents[1] / "benchmarks/hard_tasks/results").glob("*.json"))
# The name in PyBullet, the joints, and the feet.
BODIES = {
    "ant": ("Ant", 8, 4),
    "cheetah": ("HalfCheetah", 6, 6),
    "hopper": ("Hopper", 3, 1),
    "walker": ("Walker2D", 6, 2),
}


@pytest.mark.parametrize("name", OCCLUDED)
def test_an_occluded_task_keeps_the_velocities_or_all_else(name):
    """The observation is 8 numbers of the torso, each joint's angle and speed, and the contacts."""
    body, joints, feet = BODIES[name[:-2]]
    velocities = [3, 4, 5, *range(9, 8 + 2 * joints, 2)]
    others = [i for i in range(8 + 2 * joints + feet) if i not in velocities]
    env = settings_for(f"env={name}").env
    assert env.id == f"pybullet_envs_gymnasium:{body}BulletEnv-v0"
    assert env.keep == (velocities if name.endswith("_v") else others)


@pytest.mark.parametrize("name", [*OCCLUDED, "locomotion"])
def test_a_body_sets_nothing_of_the_learner(name):
    own, usual = settings_for(f"env={name}"), settings_for()
    assert (own.model, own.algo, own.replay) == (usual.model, usual.algo, usual.replay)


@pytest.mark.parametrize("name", ["point_goal", "fetch_reach", "fetch_push"])
def test_a_task_with_goals_has_hindsight(name):
    assert settings_for(f"env={name}").replay.her


@pytest.mark.parametrize("path", RESULTS, ids=lambda path: path.stem)
def test_a_stored_result_was_made_with_todays_settings(path):
    saved = json.loads(path.read_text(encoding="utf-8"))["settings"]
    pytest.importorskip(saved["env"]["id"].rpartition(":")[0] or "mujoco")
    assert saved["seed"] in [result.seed for result in stored(path.name.partition(".")[0])]


@pytest.mark.parametrize(("returns", "share"), [([5], 1), ([2, 4], 1), ([1, 8, 8, 8, 2, 2], 0.5)])
def test_a_run_is_held_against_its_best_three_evaluations_in_a_row(returns, share):
    assert kept(Result(0, "", [Point(0, 0, x) for x in returns])) == share
