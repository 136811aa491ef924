"""The episodes behind a verdict."""

import json
from pathlib import Path

import numpy as np
import pytest

import rtd3
from rtd3.envs.make import make_env
from rtd3.evaluation.comparison import Contender, wins
from rtd3.evaluation.short_memory import ShortMemory
from rtd3.runs.saved_policy import SavedPolicy
from tests.support.faults import BRISK, FAULTS, Scripted
from tests.support.runs import ENVS, PROBES, checkpoint, evaluations, quick, rows, settings_for


def trial(run):
    return json.loads(Path(run, "trial.json").read_bytes())


@pytest.mark.parametrize(
    ("more", "steps"),
    [
        ([], 50),
        (["eval.playoffs=0"], 100),
        (["env.single_instance=true", "train.warmup_steps=20"], 100),
        (["eval.metric=info/gain"], 50),
        (["eval.metric=-info/gain"], 100),
    ],
)
def test_a_lucky_evaluation_loses_the_playoff(more, steps):
    still = "algo.lr=1e-9", "train.updates_per_step=0.1", "train.steps=100"
    script = Scripted(0, 0.9)
    run = rtd3.train(*BRISK, f"env={FAULTS}:Lottery", *still, *more, callbacks=[script])
    sound, lucky = (float(row["mean_return"]) for row in evaluations(run))
    assert lucky > sound
    assert checkpoint(run, "best.pt")["steps"] == steps


def test_among_many_noisy_evaluations_playoffs_pick_a_better_policy_than_the_highest():
    rng, picked, highest, played = np.random.default_rng(0), [], [], []
    for _ in range(60):
        levels, entered, best = rng.normal(0, 0.5, 20), [], None
        for steps, level in enumerate(levels):
            episodes = [[x, x] for x in rng.normal(level, 2, 20)]
            new = Contender(steps, episodes[:5], lambda r, all=episodes: all[r.start : r.stop])
            entered.append(new)
            best = new if best is None or wins(new, best, 5, 3) else best
        picked.append(levels[best.steps])
        highest.append(levels[np.argmax([x.first(5).mean() for x in entered])])
        played += [len(x.results) for x in entered]
    assert np.mean(picked) > np.mean(highest) + 0.1
    assert np.mean(played) < 12


def test_a_clear_lead_costs_no_further_episode():
    old, new = ([[x, x] for x in np.arange(5.0) + lead] for lead in (0, 3))
    assert wins(Contender(2, new, None), Contender(1, old, None), 5, 3)
    assert not wins(Contender(2, old, None), Contender(1, new, None), 5, 3)


def test_the_new_episodes_are_those_that_eval_plays_with_their_seeds(cli, trained):
    held = trial(trained)
    cli("eval", f"run={trained}", "out=new.csv", "eval.seed=100010000", "eval.episodes=20")
    assert held["returns"] == pytest.approx([float(row["return"]) for row in rows("new.csv")])
    worst, env = held["worst"], make_env(settings_for().env)
    assert worst["total"] == min(held["returns"])
    obs, _ = env.reset(seed=worst["seed"])
    for step, action in enumerate(worst["actions"]["action[0]"][:20]):
        assert worst["observations"]["obs[1]"][step] == pytest.approx(obs[1], abs=1e-5)
        obs, reward, *_ = env.step(np.array([action], np.float32))
        assert worst["rewards"][step] == pytest.approx(reward, abs=1e-4)


@pytest.mark.long
@pytest.mark.parametrize(
    "more",
    [
        [],
        ["env.wrappers=[{id:tests.support.faults:Pressed}]"],
        ["env.wrappers=[{id:tests.support.faults:Switched}]", "model.lstm=true"],
    ],
    ids=["td3", "r2d2", "hybrid"],
)
def test_values_and_returns_are_those_of_the_geometric_series(more):
    paying = f"env={PROBES}:ConstantReward", "env.kwargs={length:30,terminates:false,reward:7}"
    values = trial(rtd3.train(*BRISK, *paying, *more, "eval.every=400"))["values"]
    assert np.array(values["earned"]) == pytest.approx(7 / (1 - 0.7), rel=0.01)
    assert np.array(values["expected"]) == pytest.approx(7 / (1 - 0.7), rel=0.1)


@pytest.mark.long
def test_values_that_count_a_bonus_in_are_not_judged():
    curious = "algo.dynamics_weight=1", "algo.curiosity=0.1"
    assert trial(rtd3.train(*BRISK, f"env={PROBES}:ConstantReward", *curious))["values"] is None


@pytest.mark.parametrize("span", [1, 3, 32, 70])
def test_a_short_memory_acts_as_the_policy_does_from_a_later_start(span):
    run = quick(f"env={ENVS}:Walk", "model.prev_reward=true", "model.core=lru")
    saved, rng = SavedPolicy.read(run), np.random.default_rng(0)
    agent, policy, history = ShortMemory(saved.model(), span), saved.policy(), []
    agent.reset()
    for step in range(150):
        before = history[-1][2] if history else None
        obs, reward = rng.normal(size=2).astype(np.float32), rng.normal()
        history.append((obs, reward, agent.act(obs, reward), before))
        if step % 21 == 2:
            answers = []
            for read in range(span, span - 1 - span // 16, -1):
                policy.reset()
                for obs, reward, _, before in history[-read:]:
                    action = policy.act(obs, reward, applied=before)
                answers.append(action)
            assert np.abs(np.array(answers) - history[-1][2]).min() < 1e-5


@pytest.mark.long
@pytest.mark.parametrize(
    "task",
    [
        ["env=point_goal", "model.shared_encoder=false"],
        [f"env={ENVS}:nested", "algo=sac"],
        [f"env={ENVS}:Walk", "env.privileged=[1]"],
        [f"env={PROBES}:Dispatch"],
        [f"env={PROBES}:Panel"],
        ["env=tests.support.guides:Halving", "env.applied_action=done"],
    ],
    ids=lambda task: task[0].rpartition(":")[2],
)
def test_every_kind_of_run_gets_every_part(cli, task):
    run = quick(*task, "eval.every=200", "eval.episodes=1")
    at_the_end = trial(run)
    assert np.isfinite(np.concatenate(at_the_end["values"]["expected"])).all()
    (run / "trial.json").unlink()
    code, output = cli("report", f"run={run}")
    assert code == 0
    assert "left out" not in output
    value = np.mean([np.mean(x) for x in at_the_end["values"]["expected"]])
    assert f">{value:.4g}, " in (run / "report.html").read_text(encoding="utf-8")


def test_an_episode_that_fails_leaves_the_run_finished(cli):
    failing = "eval.env_kwargs={fault:raises,at:50}", "eval.every=400"
    code, output = cli(
        "train", *BRISK, f"env={ENVS}:Walk", "train.steps=60", *failing, "eval.episodes=2"
    )
    assert code == 0
    assert "new episodes failed: ZeroDivisionError: the simulator broke" in output
