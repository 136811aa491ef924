"""Records reach training as they were logged, in whatever form they come."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces

import rtd3
from rtd3.data.records import read_records
from rtd3.envs.probes import PointGoal
from rtd3.spaces.layout import Layout
from tests.support.logs import LOGS, Filtered, Grid, collected, stored
from tests.support.runs import checkpoint, quick

OFFLINE = "train.steps=0", "train.offline_updates=2"
FILTERED = f"env={LOGS}:Filtered"
CHOSEN = np.linspace(-0.9, 0.9, 9)
APPLIED = CHOSEN / 2

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:minari")


@pytest.fixture(autouse=True)
def own_datasets(monkeypatch, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))


def episode(actions, **more):
    count = len(actions)
    return {
        "observations": np.linspace(0, 1, 2 * count + 2).reshape(-1, 2),
        "actions": actions,
        "rewards": np.zeros(count),
        "terminations": np.zeros(count, bool),
        "truncations": np.arange(count) == count - 1,
    } | more


INFOS = {
    "list": [{"done": [x]} for x in APPLIED],
    "list with the reset's": [{}, *({"done": np.array([x])} for x in APPLIED)],
    "array of mappings": np.array([{"done": x} for x in APPLIED]),
    "table": pd.DataFrame({"done": APPLIED, "shift": "late"}, index=range(70, 79)),
    "table of arrays": pd.DataFrame({"done": list(APPLIED[:, None])}),
    "series": {"done": pd.Series(APPLIED, index=range(9, 0, -1))},
    "structured array": np.rec.fromarrays([APPLIED], names="done"),
}


@pytest.mark.parametrize("infos", INFOS.values(), ids=INFOS)
def test_the_applied_action_is_read_from_any_form_of_infos(infos):
    log, space = [episode(CHOSEN, infos=infos)], spaces.Box(-1, 1, (1,))
    (record,) = read_records(log, Layout.of(Filtered()), "done")
    np.testing.assert_allclose(record.applied[:, 0], APPLIED, atol=1e-6)
    run = quick(*OFFLINE, "env.applied_action=done", episodes=log, action_space=space)
    np.testing.assert_allclose(stored(run, "applied")[1:10, 0], APPLIED, atol=1e-6)


@pytest.mark.parametrize("key", ["filter/done", "a/b/c"])
def test_a_key_with_a_slash_is_found_in_a_minari_dataset(key):
    collected(Filtered(key), "log-v0")
    run = quick(FILTERED, *OFFLINE, f"env.applied_action={key}", "data.dataset=log-v0")
    assert stored(run, "action").any()
    np.testing.assert_allclose(stored(run, "applied"), stored(run, "action") / 2)


def test_compute_reward_gets_each_steps_info_from_a_list_or_a_table():
    env = PointGoal()
    layout, log = Layout.of(env, goals=True), episode([env.action_space.sample()] * 2)
    log["observations"] = [env.reset(seed=0)[0]] * 3
    for infos in [{}, {"cost": 1.5}, {"cost": 2.5}], pd.DataFrame({"cost": [1.5, 2.5]}, [8, 9]):
        (record,) = read_records([log | {"infos": infos}], layout, None)
        assert record.info == ['{"cost":1.5}', '{"cost":2.5}']


@pytest.mark.parametrize(
    ("infos", "words"),
    [
        (list(APPLIED), "field infos: .*list of mappings"),
        ({"done": np.zeros(20)}, "field infos.done: give 9 rows"),
        ([{"done": 0.0}] * 4 + [{}] * 5, "step 4, field infos.done"),
    ],
)
def test_infos_that_cannot_be_matched_to_the_steps_are_refused(infos, words):
    with pytest.raises(rtd3.Rtd3Error, match=words):
        quick(FILTERED, "env.applied_action=done", episodes=[episode(CHOSEN, infos=infos)])


def test_a_slight_excess_is_clipped_and_said(capsys):
    log = [episode([0.5, 0.25]), episode([1.01, -1.05, 1.0])]
    run = quick(FILTERED, *OFFLINE, "env.applied_action=done", episodes=log)
    assert stored(run, "action")[4:7, 0].tolist() == [1, -1, 1]
    output = capsys.readouterr().out
    assert "clipped to their bounds at 2 of 5 steps, first in episode 1" in output
    assert "2 of 2 recorded episodes have no infos['done']" in output


def test_symbols_that_jpeg_has_changed_are_refused_unless_they_are_left_out():
    dataset, env = collected(Grid(), "grid-v0"), f"env={LOGS}:Grid"
    true = Grid().reset(seed=0)[0]["grid"]
    assert (dataset[0].observations["grid"][0] != true).mean() > 0.5
    for overrides, episodes in [
        ([env, "data.dataset=grid-v0"], None),
        (["data.dataset=grid-v0"], None),
        ([env], dataset),
    ]:
        with pytest.raises(rtd3.Rtd3Error, match=r"obs.grid as JPEG.*jpeg_encoding=False"):
            quick(*OFFLINE, *overrides, episodes=episodes)
    assert len(stored(quick(*OFFLINE, env, "env.keep=[x]", episodes=dataset), "vector")) == 4

    exact = collected(Grid(), "exact-v0", jpeg_encoding=False)
    np.testing.assert_array_equal(stored(quick(*OFFLINE, episodes=exact), "obs.grid")[0], true)


def test_pictures_in_jpeg_are_taken_and_named(capsys):
    quick(*OFFLINE, episodes=collected(Grid(top=256), "camera-v0"))
    assert "stores obs.grid as JPEG" in capsys.readouterr().out


@pytest.mark.parametrize(
    "actions",
    [
        np.tile([0.0, 1.0, 2.0], 20),
        np.arange(20, 80),
        np.arange(60.0),
        np.tile([0, 50, 100], 20),
        np.tile([0, 0.5, 1], 20),
        pd.DataFrame({"gear": np.tile([0, 1, 2], 20), "throttle": np.linspace(0, 1, 60)}),
        [{"gear": 1}] * 60,
    ],
    ids=["float choices", "percent", "float percent", "gaps", "halves", "mixed", "dict"],
)
def test_an_action_space_that_the_episodes_leave_open_is_not_guessed(actions):
    with pytest.raises(rtd3.Rtd3Error, match=r"do not tell the action space.*action_space="):
        quick(*OFFLINE, episodes=[episode(actions)])
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("actions", "given", "expected"),
    [
        (np.tile([0.0, 1.0, 2.0], 20), spaces.Discrete(4), {"size": 4, "start": 0}),
        (np.arange(20, 80), spaces.Box(0, 100, (1,)), {"low": [0], "high": [100]}),
        (np.tile([0, 1, 2], 20), None, {"size": 3, "start": 0}),
        (np.linspace(2, 7.5, 60), None, {"low": [2], "high": [7.5]}),
    ],
)
def test_the_action_space_is_the_given_one_or_else_the_evident_one(actions, given, expected):
    run = quick(*OFFLINE, episodes=iter([episode(actions)]), action_space=given)
    assert checkpoint(run)["layout"]["actions"].items() >= expected.items()
    more = f"resume={run}", "train.offline_updates=4"
    with pytest.raises(rtd3.Rtd3Error, match=r"also when it is resumed.*episodes= and any spaces"):
        rtd3.train(*more)
    rtd3.train(*more, episodes=[episode(actions)], action_space=given)


def test_a_given_observation_space_makes_categories_of_numbers():
    log = [episode([0, 1], observations=np.array([2.0, 0.0, 1.0]))]
    run = quick(*OFFLINE, episodes=log, observation_space=spaces.Discrete(3))
    assert stored(run, "vector")[:3].tolist() == [[0, 0, 1], [1, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    ("overrides", "space", "words"),
    [([FILTERED], spaces.Discrete(2), "has its own"), ([], 2, "one of gymnasium.spaces")],
)
def test_a_space_that_cannot_apply_is_refused(overrides, space, words):
    with pytest.raises(rtd3.Rtd3Error, match=words):
        quick(*OFFLINE, *overrides, episodes=[episode([0, 1])], action_space=space)
