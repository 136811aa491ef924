"""`eval.dataset` leaves a dataset that Minari reads, or nothing."""

from pathlib import Path

import minari
import numpy as np
import pytest
from gymnasium.vector.utils import batch_space, iterate
from minari.dataset._storages.hdf5_storage import HDF5Storage

from tests.support.logs import LOGS, Grid, stored
from tests.support.runs import ENVS, quick, rows

SAVING = "eval.dataset=log-v0", "eval.episodes=3", "eval.seed=500", "out=a.csv"
OFFLINE = "train.steps=0", "train.offline_updates=2", "data.dataset=log-v0"


def saved():
    return minari.MinariDataset("log-v0/data")


@pytest.mark.long
@pytest.mark.parametrize(
    "task",
    [
        ("env=Pendulum-v1", "+env.kwargs.g=3", "env.max_episode_steps=6"),
        (f"env={LOGS}:Filtered-v0", "env.wrappers=[RecordEpisodeStatistics,TimeAwareObservation]"),
        (f"env={ENVS}:Walk", f"env.wrappers=[{ENVS}:Bonus]", "+eval.env_kwargs.length=4"),
        ("env=tests.support.masked:legal", "env.kwargs.actions=mixed"),
    ],
)
def test_the_environment_that_minari_recovers_repeats_the_episodes(cli, task):
    assert cli("eval", f"run={quick(*task)}", *SAVING)[0] == 0
    env, episode = saved().recover_environment(), saved()[1]
    env.reset(seed=501)
    actions = iterate(batch_space(env.action_space, len(episode)), episode.actions)
    for step, (action, reward) in enumerate(zip(actions, episode.rewards, strict=True)):
        _, paid, terminated, truncated, _ = env.step(action)
        assert (paid, terminated or truncated) == (reward, step == len(episode) - 1)


def test_a_grid_and_a_text_are_stored_exactly(cli):
    cli("eval", f"run={quick(f'env={LOGS}:Grid', '+env.kwargs.text=true')}", *SAVING)
    seen = saved()[0].observations
    np.testing.assert_array_equal(seen["grid"][0], Grid().reset(seed=500)[0]["grid"])
    assert seen["task"] == ["go"] * 4


@pytest.mark.parametrize("key", ["filter/done", "/cmd_vel"])
def test_an_applied_action_whose_key_has_a_slash_comes_back(cli, key):
    task = f"env={LOGS}:Filtered", f"+env.kwargs.key={key}", f"env.applied_action={key}"
    assert cli("eval", f"run={quick(*task)}", *SAVING)[0] == 0
    run = quick(*task, *OFFLINE)
    assert len(stored(run, "action")) == 30
    np.testing.assert_allclose(stored(run, "applied"), stored(run, "action") / 2, atol=1e-7)


def test_what_minari_cannot_read_back_leaves_no_folder(cli):
    run = quick(f"env={LOGS}:Grid", "+env.kwargs.key=camera/left")
    code, output = cli("eval", f"run={run}", *SAVING)
    assert (code, list(Path().glob("*log*")), list(Path().glob(".dataset*"))) == (2, [], [])
    assert "Minari cannot hold these episodes" in output
    assert len(rows("a.csv")) == 1


@pytest.mark.parametrize("written", [0, 2])
def test_a_full_disk_leaves_the_episodes_that_were_written(cli, trained, monkeypatch, written):
    update = HDF5Storage.update_episodes

    def until_full(storage, episodes):
        if storage.total_episodes == written:
            raise OSError(28, "No space left on device")
        update(storage, episodes)

    monkeypatch.setattr(HDF5Storage, "update_episodes", until_full)
    code, output = cli("eval", f"run={trained}", *SAVING, "eval.max_steps=3")
    assert (code, "No space left" in output) == (2, True)
    assert Path("log-v0").exists() == bool(written)
    assert not written or [len(episode) for episode in saved()] == [3, 3]


def test_a_dataset_that_lacks_episodes_is_said_to(cli):
    run = quick(f"env={LOGS}:Filtered")
    code, output = cli("eval", f"run={run}", *SAVING, "+env.kwargs.breaks_from=502")
    assert (code, len(saved())) == (2, 2)
    assert "1 of 3 episodes did not finish" in output
    assert "with a new eval.dataset=FOLDER" in output
