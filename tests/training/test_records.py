"""Recorded episodes, from Python and from Minari, and training on them offline."""

import copy
import itertools
import types
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pandas as pd
import pytest
import torch

import rtd3
from benchmarks.head_start.tasks import at_random, record
from benchmarks.real_plants.tasks import exact_swing_up
from rtd3.envs.probes import Cue, PointGoal
from rtd3.planning.footprint import room_for_replay
from rtd3.replay import mixture
from rtd3.spaces.layout import Layout
from tests.support.envs import Walk
from tests.support.faults import FAULTS, Dial
from tests.support.runs import (
    ENVS,
    QUICK,
    checkpoint,
    quick,
    rows,
    same_weights,
    settings_for,
    summary,
)

WALK = f"env={ENVS}:Walk", "train.offline_updates=6"
LOG = record(Walk(), at_random, range(3))


class Watch(rtd3.Callback):
    def on_end(self, run):
        self.trainer = run.trainer


def test_they_outlast_the_replay_feed_their_share_and_need_not_be_given_again():
    task, watch = (
        (*WALK, "replay.capacity=30", "data.share=0.25", "model.obs_averages=[3]"),
        Watch(),
    )
    parts = quick(*task, "train.steps=50", episodes=(types.SimpleNamespace(**x) for x in LOG))
    rtd3.train(f"resume={parts}", "train.steps=200")
    assert same_weights(parts, quick(*task, episodes=LOG, callbacks=[watch]))
    trainer, recorded = watch.trainer, np.concatenate([x["observations"] for x in LOG])
    store = trainer.records.store
    np.testing.assert_array_equal(store.data["vector"][:30], recorded)
    np.testing.assert_allclose(store.data["action"][1:10], LOG[0]["actions"])
    np.testing.assert_allclose(store.data["averages"][1], (2 * recorded[0] + recorded[1]) / 3)
    assert store.states.any()  # They had none, and updates have written some.
    batch, _ = mixture.sample([(trainer.replay, 0.75), (trainer.records, 0.25)])
    theirs = np.isin(batch.obs["vector"][batch.burn_in, :, 0], recorded[:, 0])
    assert theirs.tolist() == [False, False, False, True]
    assert batch.weight[theirs[batch.places % 4]].sum() == pytest.approx(0.25)
    led_to = batch.prev_action[batch.burn_in + 1 :].flatten(0, 1)[batch.places]
    assert (led_to == batch.action).all()
    assert set(np.unique(batch.bootstrap - batch.places)) <= {
        4 * n for n in range(1, trainer.settings.algo.n_step + 1)
    }


def test_each_batch_has_its_share_of_them(monkeypatch):
    shares, sample = [], mixture.sample
    monkeypatch.setattr(mixture, "sample", lambda x: shares.append([s for _, s in x]) or sample(x))
    quick(*WALK, "data.share=0.25", episodes=LOG)
    assert shares == [[0, 1]] * 6 + [[0.75, 0.25]] * 25


def spoilt(field, change):
    log = copy.deepcopy(LOG)
    log[2][field] = change(np.array(log[2][field]))
    return log


def at(index, value):
    def change(array):
        array[index] = value
        return array

    return change


@pytest.mark.parametrize(
    ("field", "change", "words"),
    [
        ("observations", at((4, 1), np.nan), r"step 4, field observations: .*obs\[1\] is nan"),
        ("observations", lambda x: x[:-1], "field observations: .*Give 10 rows"),
        ("observations", lambda x: x[:, :1], r"field observations: obs has the shape \(1,\)"),
        ("observations", lambda x: [*x[:5], [1], *x[6:]], "step 5, field observations"),
        ("actions", at(3, 1.5), r"step 3, field actions: action is \[1.5\], which is outside"),
        ("actions", at(0, np.nan), "step 0, field actions"),
        ("actions", lambda x: x[1:], "field actions: action has the shape"),
        ("rewards", at(8, np.inf), "step 8, field rewards: it is inf"),
        ("rewards", lambda x: None, "field rewards: it is missing"),
        ("rewards", lambda x: [], "field rewards: it has the shape"),
        ("terminations", at(1, True), "step 1, field terminations: .*Split it there"),
        ("truncations", lambda x: ["no"] * 9, "field truncations: it must hold numbers"),
    ],
)
def test_a_bad_one_is_refused_by_episode_step_and_field(field, change, words):
    with pytest.raises(rtd3.Rtd3Error, match=f"Recorded episode 2, {words}"):
        quick(*WALK, episodes=spoilt(field, change))
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("overrides", "episodes", "words"),
    [
        (["train.offline_updates=5"], None, "needs recorded episodes"),
        ([], [], "no recorded episodes"),
        ([], LOG[0], "Give a list of episodes"),
        (["data.dataset=none/such-v0"], None, "minari download none/such-v0"),
        (["data.dataset=log.csv"], None, "make episodes of it in Python"),
        (
            ["train.steps=0"],
            [LOG[0] | {"observations": np.full((10, 2), np.nan)}],
            "episode 0, step 0",
        ),
        (["data.dataset=."], None, "cannot be read as a Minari dataset"),
    ],
)
def test_data_that_is_not_there_is_explained(overrides, episodes, words, monkeypatch, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    with pytest.raises(rtd3.Rtd3Error, match=words):
        quick(*overrides, episodes=episodes)


@pytest.mark.long
@pytest.mark.parametrize("discrete", [False, True])
def test_offline_and_without_an_environment_it_learns_a_teachers_memory(cli, discrete):
    def teacher(env, rng):
        right = env.cue if env.time == env.delay else rng.choice([-1, 1])
        return int(right > 0) if discrete else np.array([right], np.float32)

    log = record(Cue(3, discrete), teacher, range(60))
    offline = "train.steps=0", "train.offline_updates=150", "replay.batch_size=16"
    space = None if discrete else gym.spaces.Box(-1, 1, (1,))
    run = rtd3.train(*offline, episodes=log, action_space=space)
    assert (summary(run)["steps"], summary(run)["updates"]) == (0, 150)
    env = "env=rtd3.envs.probes:Cue", "env.kwargs.delay=3", f"env.kwargs.discrete={discrete}"
    assert "success rate 100.0%" in cli("eval", f"run={run}", *env, "eval.episodes=20")[1]
    assert "trained without an environment" in cli("eval", f"run={run}")[1]


def test_offline_training_is_evaluated_resumes_and_goes_online():
    task = f"env={ENVS}:Walk", "eval.every=100"
    parts = quick(*task, "train.steps=0", "train.offline_updates=20", episodes=LOG)
    rtd3.train(f"resume={parts}", "train.offline_updates=40", "train.steps=200")
    assert same_weights(parts, quick(*task, "train.offline_updates=40", episodes=LOG))
    done = [(x["step"], x["updates"]) for x in rows(parts / "eval.csv")]
    assert done == [("0", "20"), ("0", "40"), ("100", "40"), ("200", "65")]


def test_a_resume_says_that_it_takes_no_new_ones(capsys):
    rtd3.train(f"resume={quick(WALK[0])}", "train.steps=204", episodes=LOG)
    assert "episodes= has no effect on a resume" in capsys.readouterr().out


def test_they_work_with_hindsight_and_keep():
    log, watch = record(PointGoal(), at_random, range(2)), Watch()
    quick(
        "env=point_goal", "env.keep=[0]", "train.offline_updates=4", episodes=log, callbacks=[watch]
    )
    batch, _ = watch.trainer.records.sample()
    assert batch.obs["vector"].shape[2] == 1 + 3
    assert {x["rewards"].max() for x in log} == {-1}
    assert batch.judged_reward.max() == 0  # A goal that it did reach.


@pytest.mark.long
def test_eval_saves_a_dataset_that_minari_reads_and_training_takes(cli, monkeypatch):
    env = "env=tests.support.masked:legal", "env.kwargs.actions=mixed", "env.kwargs.sees=all"
    command = (
        "eval",
        f"run={quick(*env)}",
        "eval.episodes=3",
        "out=e.csv",
        "eval.dataset=all/log-v0",
    )
    assert cli(*command, "eval.workers=2")[0] == 0
    assert "exists already" in cli(*command)[1]
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("all").absolute()))
    episodes = list(minari.load_dataset("log-v0"))
    expected = sorted(float(x["return"]) for x in rows("e.csv"))
    assert sorted(x.rewards.sum() for x in episodes) == pytest.approx(expected)

    offline = "train.offline_updates=4", "train.steps=0"
    alone = checkpoint(rtd3.train(*QUICK, *offline, "data.dataset=all/log-v0"))
    beside = checkpoint(quick(*env, *offline, "data.dataset=log-v0"))
    for saved in alone, beside:
        store = saved["training"]["records"]["store"]
        frames = np.concatenate([x.observations["camera"] for x in episodes])
        assert torch.equal(store["obs.camera"][0], torch.tensor(frames))
        masks = (np.split(y, [3, 5]) for x in episodes for y in x.infos["action_mask"])
        assert store["mask"][0].tolist() == [[*map(all, itertools.product(*x))] for x in masks]
    episodes[1].infos["action_mask"][2, :3] = np.arange(3) != episodes[1].actions["gear"][2]
    with pytest.raises(rtd3.Rtd3Error, match="episode 1, step 2, field actions: the action mask"):
        quick(*env, episodes=episodes)
    with pytest.raises(rtd3.Rtd3Error, match=r"episode 0, field infos\.action_mask"):
        quick(*env, episodes=[vars(episodes[0]) | {"infos": None}])


def test_a_table_reads_like_arrays():
    log = record(gym.make("Pendulum-v1", max_episode_steps=9), at_random, range(1))
    table = {name: pd.Series(np.ravel(x)) for name, x in log[0].items()}
    table["observations"] = pd.DataFrame(log[0]["observations"]).convert_dtypes()
    offline = "env=pendulum_p", "train.steps=0", "train.offline_updates=4"
    assert same_weights(quick(*offline, episodes=log), quick(*offline, episodes=[table]))


def test_an_offline_update_that_outgrows_the_memory_is_refused():
    huge = "replay.batch_size=100000", "replay.sequence_length=100000", "replay.burn_in=0"
    settings = settings_for(f"env={ENVS}:Walk", "train.steps=0", "train.offline_updates=9", *huge)
    with pytest.raises(rtd3.Rtd3Error, match=r"Lower one of replay\.batch_size"):
        room_for_replay(settings, Layout.of(Walk()), None, torch.device("cpu"))


@pytest.mark.long
def test_a_log_without_noise_is_copied_well_enough_to_swing_up(monkeypatch):
    """Its controller earns -122 on these seeds. The control copies from the previous action."""
    episodes = record(gym.make("Pendulum-v1"), exact_swing_up, range(3000, 3030))
    task = "env=pendulum_p", "train.steps=0", "train.offline_updates=1200", "eval.episodes=20"
    assert summary(rtd3.train(*task, episodes=episodes))["best_return"] > -250
    monkeypatch.setattr("rtd3.learner.losses.behaviour_cloning._SHORT", 0)
    assert summary(rtd3.train(*task, episodes=episodes))["best_return"] < -400


def test_beside_a_log_a_policy_does_not_copy_its_own_actions():
    """Those are random here, so a copy of both would lie half way to 0."""
    episodes = record(Dial(), lambda *_: np.float32([-0.6]), range(10))
    leashed = "data.leash=0.002", "train.offline_updates=0", "train.warmup_steps=300"
    task = f"env={FAULTS}:Dial", "train.steps=310", "train.warmup_updates=400"
    policy = rtd3.load(quick(*task, *leashed, episodes=episodes))
    policy.reset()
    assert policy.act(Dial().reset()[0])[0] == pytest.approx(-0.6, abs=0.08)
