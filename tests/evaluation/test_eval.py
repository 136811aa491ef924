import csv
import json
import shutil
import tracemalloc
from pathlib import Path

import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pytest
from scipy import stats

import rtd3
from rtd3.envs.probes import ConstantReward
from rtd3.evaluation.intervals import mean_interval
from rtd3.evaluation.rollout import Rollout
from rtd3.system import progress
from tests.support.faults import FAULTS, Dial
from tests.support.logs import ODD_NAME
from tests.support.runs import CORES, ENVS, PROBES, finish, quick, rows, start, summary, wait_for


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uneven")
    return quick(
        f"env={ENVS}:SeedLengths",
        f"model.core={CORES}:Elman",
        "eval.episodes=8",
        f"hydra.run.dir={folder}",
    )


@pytest.fixture
def alone(cli, run):
    assert cli("eval", f"run={run}", "out=alone.csv")[0] == 0
    return Path("alone.csv").read_bytes()


def test_an_episode_is_what_the_users_own_loop_gets_and_what_training_measured(cli, trained):
    _, output = cli("eval", f"run={trained}", "out=episodes.csv")
    table = rows("episodes.csv")
    policy, env, total = rtd3.load(trained), gym.make("Pendulum-v1"), 0.0
    obs, _ = env.reset(seed=10_001)
    for _ in range(200):
        obs, reward, *_ = env.step(policy.act(obs))
        total += reward
    assert float(table[1].pop("return")) == pytest.approx(total, rel=1e-12)
    assert table[1] == {
        "episode": "1",
        "seed": "10001",
        "length": "200",
        "terminated": "False",
        "truncated": "True",
        "success": "",
    }
    assert f"Mean return {summary(trained)['best_return']:.6g} (95% confidence interval" in output


@pytest.mark.parametrize("count", [2, 3, 5, 6, 10, 200])
def test_the_interval_is_students(count):
    values = np.random.default_rng(count).normal(size=count)
    assert mean_interval(values) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval(), abs=1e-3
    )


@pytest.mark.long
def test_workers_give_the_same_episodes_as_one_process(run, alone):
    code, output = finish(start("eval", f"run={run}", "eval.workers=3", "out=three.csv"))
    assert (code, Path("three.csv").read_bytes()) == (0, alone)
    assert "success rate 50.0%" in output


def test_a_long_episode_takes_no_memory_and_its_return_is_exact():
    policy = rtd3.load(quick(f"env={PROBES}:ConstantReward"))
    peaks = []
    for steps in (100, 5000):
        tracemalloc.start()
        episode = Rollout(policy, ConstantReward(reward=0.1), seed=0, max_steps=steps).advance()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (episode.total_reward, episode.length, episode.terminated, episode.truncated) == (
        500.0,
        5000,
        False,
        True,
    )
    assert peaks[1] < peaks[0] + 10_000


def test_progress_shows_inside_an_episode(cli, run, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_PER_LINE", 0)
    _, output = cli(
        "eval",
        f"run={run}",
        "eval.episodes=1",
        "eval.seed=3",
        "env.kwargs.pause=0.006",
        "out=a.csv",
    )
    assert "episode 0: step " in output


@pytest.mark.long
def test_after_a_kill_only_the_missing_episodes_run(cli, run, alone):
    command = ["eval", f"run={run}", "env.kwargs.pause=0.004", "out=a.csv"]
    process = start(*command, "eval.workers=2")
    wait_for(lambda: Path("a.csv").exists() and len(rows("a.csv")) >= 2, process)
    process.kill()
    finish(process)  # It returns only once the workers, which share its pipe, have gone too.
    done = len(rows("a.csv"))
    with Path("a.csv").open("a") as file:
        file.write("7,10007,-1.5,123,False,True,")  # A line that the kill cut short.
    _, output = cli(*command)
    assert f"holds {done} of the episodes" in output
    assert Path("a.csv").read_bytes() == alone


def test_a_file_that_a_spreadsheet_saved_is_continued(cli, run, alone):
    cli("eval", f"run={run}", "eval.episodes=3", "out=a.csv")
    text = Path("a.csv").read_text().replace(",", ";").replace(".", ",").replace("True", "TRUE")
    Path("a.csv").write_text(text, "utf-8-sig", newline="\r\n")
    assert "holds 3 of the episodes" in cli("eval", f"run={run}", "out=a.csv")[1]
    assert Path("a.csv").read_bytes() == alone


@pytest.mark.long
@pytest.mark.parametrize(
    "other",
    [
        "eval.seed=1",
        "eval.max_steps=2",
        "eval.wipe_state=true",
        "env.kwargs.reward_scale=2",
        "policy",
        "no note",
    ],
)
def test_another_evaluations_file_is_never_mixed_in_or_overwritten_unasked(cli, run, alone, other):
    if other == "policy":
        other = f"run={quick(f'env={ENVS}:SeedLengths', 'eval.episodes=8')}"
    elif other == "no note":
        Path("alone.csv.json").unlink()
        other = "eval.seed=5"
    code, output = cli("eval", f"run={run}", "out=alone.csv", other)
    assert (code, Path("alone.csv").read_bytes()) == (2, alone)
    assert "overwrite=true" in output
    assert cli("eval", f"run={run}", "out=alone.csv", other, "overwrite=true")[0] == 0
    assert len(rows("alone.csv")) == 8
    assert Path("alone.csv").read_bytes() != alone


@pytest.mark.long
def test_a_worker_that_dies_is_reported_and_the_rest_is_kept(run, alone):
    command = ["eval", f"run={run}", "env.kwargs.deadly=10002", "eval.workers=2", "out=a.csv"]
    code, output = finish(start(*command))
    assert code == 2
    assert "The worker of episode 2 died" in output
    assert [row["episode"] for row in rows("a.csv")] == list("0134567")
    Path("cured").touch()
    assert finish(start(*command))[0] == 0
    assert Path("a.csv").read_bytes() == alone


def test_wiping_the_state_makes_every_step_a_first_one(cli, trained):
    cli("eval", f"run={trained}", "eval.wipe_state=true", "eval.max_steps=20", "out=a.csv")
    policy, env, total = rtd3.load(trained), gym.make("Pendulum-v1"), 0.0
    obs, _ = env.reset(seed=10_000)
    for _ in range(20):
        policy.reset()
        obs, reward, *_ = env.step(policy.act(obs))
        total += reward
    assert float(rows("a.csv")[0]["return"]) == pytest.approx(total, rel=1e-12)


@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_a_video_has_a_frame_for_each_observation(cli, trained, name):
    assert (
        cli("eval", f"run={trained}", "eval.max_steps=10", f"eval.video={name}", "out=a.csv")[0]
        == 0
    )
    header, *frames = imageio_ffmpeg.read_frames(name, output_params=["-fps_mode", "passthrough"])
    assert (header["size"], len(frames)) == ((500, 500), 11)
    assert frames[0] != frames[-1]


def test_a_lone_checkpoint_evaluates_and_a_wrong_environment_is_refused(cli, trained):
    shutil.copy(trained / "checkpoints/best.pt", "best.pt")
    assert cli("eval", "run=best.pt")[0] == 0
    assert (
        json.loads(next(Path().glob("episodes_*.json")).read_text())["identity"]["env.id"]
        == "Pendulum-v1"
    )
    code, output = cli("eval", "run=best.pt", "env=CartPole-v1")
    assert code == 2
    assert "does not fit" in output


def test_a_policy_that_reads_rewards_asks_for_them():
    policy = rtd3.load(quick("model.prev_reward=true"))
    policy.act([1, 0])
    with pytest.raises(rtd3.Rtd3Error, match=r"act\(obs, reward\)"):
        policy.act([1, 0])


@pytest.mark.parametrize(("overrides", "length"), [([], "4"), (["+env.kwargs.length=6"], "6")])
def test_the_runs_held_out_arguments_apply_unless_others_are_given(cli, overrides, length):
    run = quick(f"env={ENVS}:Walk", "+eval.env_kwargs.length=4")
    cli("eval", f"run={run}", "out=a.csv", *overrides)
    assert rows("a.csv")[0]["length"] == length


def test_held_out_arguments_stay_with_their_environment(cli):
    run = quick(f"env={ENVS}:Walk", "+eval.env_kwargs.length=4")
    cli("eval", f"run={run}", "out=a.csv", f"env={ENVS}:Licensed")
    assert rows("a.csv")[0]["length"] == "9"


def test_episodes_with_an_applied_action_are_not_taken_for_those_without(cli):
    run = quick("env=tests.support.guides:Halving", "env.applied_action=done")
    cli("eval", f"run={run}")
    cli("eval", f"run={run}", "env.applied_action=null")
    first, second = (rows(file)[0]["return"] for file in run.glob("episodes_*.csv"))
    assert first != second


def test_the_file_has_the_info_numbers_under_their_own_names(cli):
    command = "eval", f"run={quick('env=tests.support.logs:Meters')}", "eval.seed=0", "out=a.csv"
    cli(*command, "eval.episodes=1")
    _, output = cli(*command, "eval.episodes=3")
    assert "holds 1 of the episodes" in output
    assert "info/Seed 1," in output  # the mean of 0, 1 and 2
    table = [{key: x for key, x in row.items() if "info" in key} for row in rows("a.csv")]
    assert table == [
        {"info/Seed": "0.0", "info/time": "5.0", f"info/{ODD_NAME}": ""},
        {"info/Seed": "1.0", "info/time": "5.0", f"info/{ODD_NAME}": "0.25"},
        {"info/Seed": "2.0", "info/time": "5.0", f"info/{ODD_NAME}": ""},
    ]
    with Path("a.csv").open(encoding="utf-8", newline="") as file:
        header, *cells = csv.reader(file)
    with Path("a.csv").open("w", encoding="utf-8-sig", newline="") as file:
        saved = [[cell.replace(".", ",") for cell in row] for row in cells]
        csv.writer(file, delimiter=";").writerows([header, *saved])
    assert f"info/{ODD_NAME} 0.25" in cli(*command, "eval.episodes=3")[1]


def test_a_file_without_info_columns_is_continued(cli):
    command = "eval", f"run={quick('env=tests.support.logs:Meters')}", "eval.seed=0", "out=a.csv"
    cli(*command, "eval.episodes=1")
    header = "episode,seed,return,length,terminated,truncated,success"
    Path("a.csv").write_text(f"{header}\n0,0,-1.5,9,False,True,\n")
    assert "of the 2 that have any: info/Seed 1.5" in cli(*command, "eval.episodes=3")[1]
    assert [row["info/Seed"] for row in rows("a.csv")] == ["", "1.0", "2.0"]
    assert rows("a.csv")[0]["return"] == "-1.5"


def test_a_finished_evaluation_is_played_anew_unless_its_file_is_named(monkeypatch):
    run, step = quick(f"env={FAULTS}:Dial"), Dial.step
    before = rtd3.evaluate(run, "eval.episodes=3").mean_return
    rtd3.evaluate(run, "out=kept.csv")
    monkeypatch.setattr(Dial, "step", lambda *x: ((y := step(*x))[0], y[1] + 1, *y[2:]))
    assert rtd3.evaluate(run).mean_return == pytest.approx(before + 12)
    assert len(rows(next(run.glob("episodes_*.csv")))) == 3
    assert rtd3.evaluate(run, "out=kept.csv").mean_return == pytest.approx(before)


def test_another_controller_makes_other_episodes_under_a_correction_alone(cli):
    task, clumsy = f"env={FAULTS}:Dial", f"data.controller={FAULTS}:clumsy"
    run = quick(task, f"data.controller={FAULTS}:exact", "data.correction=0.01")
    assert rtd3.evaluate(run).mean_return == pytest.approx(12, abs=0.01)
    other = rtd3.evaluate(run, clumsy, "eval.episodes=3")
    assert other.mean_return == pytest.approx(12 * (1 - 0.7**2), abs=0.4)
    assert "plays the policy alone" not in cli("eval", f"run={run}", clumsy)[1]
    assert "plays the policy alone" in cli("eval", f"run={quick(task)}", clumsy)[1]
