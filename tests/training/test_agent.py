import random
import signal
import subprocess
import sys

import gymnasium as gym
import numpy as np
import psutil
import pytest
import torch

import rtd3
from rtd3.training.callbacks import saving
from tests.support.corrected import Counting, Valve, short
from tests.support.envs import Walk
from tests.support.runs import QUICK, checkpoint, posix, quick, summary

SMALL = [x for x in QUICK if not x.startswith(("eval.", "train.steps"))]


def agent_for(env, *overrides, **options):
    spaces = env.observation_space, env.action_space
    return rtd3.Agent(*spaces, *SMALL, *overrides, **{"folder": "run"} | options)


def drive(agent, env, steps, beside=lambda obs: {}):
    """Returns each step's observation, action and reward."""
    obs, taken = env.reset(seed=0)[0], []
    for _ in range(steps):
        action = agent.act(obs, **beside(obs))
        after, reward, *ends, info = env.step(action)
        agent.observe(after, reward, *ends, info)
        taken.append((obs, action, reward))
        obs = env.reset()[0] if any(ends) else after
    return [np.array(x) for x in zip(*taken, strict=True)]


def stored(run, name):
    return checkpoint(run)["training"]["replay"]["store"][name][0].numpy()


@pytest.mark.parametrize("overlap", [False, True])
def test_its_folder_is_a_run_that_holds_every_step(overlap):
    with agent_for(Walk(), f"train.overlap={overlap}") as agent:
        obs, actions, rewards = drive(agent, Walk(), 140)
    arrived = stored("run", "step") > 0
    np.testing.assert_array_equal(stored("run", "vector")[np.roll(arrived, -1)], obs)
    np.testing.assert_array_equal(stored("run", "action")[arrived], actions)
    np.testing.assert_allclose(stored("run", "reward")[arrived], rewards, rtol=1e-6)
    assert (summary("run")["status"], summary("run")["steps"]) == ("finished", 140)
    assert overlap or summary("run")["updates"] == 10
    assert list(agent.folder.glob("events.*"))
    assert rtd3.evaluate("run", env=Walk).mean_length == 9


def test_it_goes_on_with_the_run_in_its_folder():
    run = quick("hydra.run.dir=run", "eval.every=100", env=Walk)
    for steps in 240, 280:
        with rtd3.Agent(Walk().observation_space, Walk().action_space, folder=run) as agent:
            drive(agent, Walk(), 40)
        assert (summary(run)["steps"], summary(run)["updates"]) == (steps, (steps - 100) // 4)
    assert list(run.glob("checkpoints/best_step_*.pt"))
    rtd3.train("resume=run", "train.steps=300", env=Walk)
    assert summary(run)["updates"] == 50


@pytest.mark.parametrize(("lr", "learns"), [(3e-3, True), (1e-30, False)])
def test_it_learns(lr, learns):
    with agent_for(Valve(), f"algo.lr={lr}", "algo.gamma=0", "replay.batch_size=16") as agent:
        rewards = drive(agent, Valve(), 900)[2]
    assert (rewards[-180:].mean() > -15) == learns
    assert (rtd3.evaluate("run", env=Valve).mean_return > 9 * -10) == learns


def test_after_its_steps_it_acts_as_the_saved_policy():
    with agent_for(Walk(), "train.steps=135") as agent:
        obs, actions, _ = drive(agent, Walk(), 153)
        assert not agent.is_learning
    policy = rtd3.load("run")
    np.testing.assert_array_equal([*map(policy.act, obs[144:])], actions[144:])
    assert summary("run")["steps"] == 135


def test_calls_out_of_order_and_bad_values_are_refused_and_lose_nothing():
    def refused(said, call, *arguments, **options):
        with pytest.raises(rtd3.Rtd3Error, match=said):
            call(*arguments, **options)

    obs = np.float32([1, 2])
    with agent_for(Walk()) as agent:
        refused("without an act", agent.observe, obs, 0)
        refused(r"obs\[0\] is nan", agent.act, obs * np.nan)
        refused("cannot take base=", agent.act, obs, base=[0])
        refused("env.applied_action", agent.act, obs, applied=[0])
        agent.act(obs)
        refused("called twice", agent.act, obs)
        refused("reward is nan", agent.observe, obs, np.nan)
        refused("has the shape", agent.observe, obs[:1], 0)
        agent.observe(2 * obs, 7)
        refused("without an act", agent.observe, obs, 0)
        refused("Another process is writing", agent_for, Walk())
    refused("closed", agent.act, obs)
    refused("does not apply to an Agent", agent_for, Walk(), "eval.every=10")
    refused("for a space", rtd3.Agent, Walk(), "seed=1")
    np.testing.assert_array_equal(stored("run", "vector"), [obs, 2 * obs])
    np.testing.assert_array_equal(stored("run", "reward"), [0, 7])


@pytest.mark.parametrize("controller", [Counting, Counting()])
def test_its_controller_takes_the_warm_up(controller):
    given = "data.noise=0", "train.warmup_updates=4"
    with agent_for(Valve(), *given, controller=controller) as agent:
        actions = drive(agent, Valve(), 18)[1]
    np.testing.assert_allclose(actions[:, 0], [*range(5, 50, 5)] * 2, atol=1e-4)
    with pytest.raises(rtd3.Rtd3Error, match="Give it again as controller="):
        agent_for(Valve())


@pytest.mark.parametrize("is_told", [False, True])
def test_it_corrects_a_controller_that_it_has_or_is_told_of(is_told):
    given = "data.correction=0.1", "algo.noise=3"
    with agent_for(Valve(), *given, controller=None if is_told else short) as agent:
        obs, actions, _ = drive(
            agent, Valve(), 120, lambda x: {"base": short(x)} if is_told else {}
        )
    assert 9.9 < np.abs(actions - short(obs).clip(0, 100)).max() < 10.0001
    assert rtd3.load(rtd3.export("run", "policy.onnx")).act(obs[0], base=[50]).shape == (1,)


def test_it_learns_from_a_log_before_its_first_step():
    ends = {"terminations": [0] * 9, "truncations": [0] * 9}
    log = [{"observations": np.ones((10, 1)), "actions": [[70]] * 9, "rewards": [0] * 9, **ends}]
    given = "train.offline_updates=150", "algo.noise=0", "algo.lr=0.01"
    for _ in range(2):  # The second finds the log in the checkpoint.
        with agent_for(Valve(), *given, episodes=iter(log)) as agent:
            assert agent.act([1.0]) == pytest.approx(70, abs=3)
        assert summary("run")["updates"] == 150


@pytest.mark.parametrize("masks", [False, True])
def test_masks_hold_and_the_saved_policy_then_asks_for_them(masks):
    env = gym.make("CartPole-v1")
    with agent_for(env) as agent:
        actions = drive(agent, env, 130, lambda _: {"mask": [0, 1]} if masks else {})[1]
    assert actions.all() == masks
    policy = rtd3.load(rtd3.export("run", "policy.onnx"))
    with pytest.raises(rtd3.Rtd3Error, match="mask"):
        policy.act(np.zeros(4), mask=None if masks else [0, 1])


def test_the_applied_action_comes_with_the_info_or_with_the_next_call():
    obs = np.float32([1, 2])
    with agent_for(Walk(), "env.applied_action=real") as agent:
        agent.act(obs)
        agent.observe(obs, 0, info={"real": [0.25]})
        agent.act(obs)
        agent.observe(obs, 0)
        last = agent.act(obs, applied=[0.5])
        agent.observe(obs, 0)
    np.testing.assert_array_equal(stored("run", "applied")[1:], [[0.25], [0.5], last])


def test_it_leaves_the_programs_generators_and_gradient_mode_alone():
    before = random.getstate(), np.random.get_state()[1].copy(), torch.get_rng_state()
    with torch.no_grad(), agent_for(Walk()) as agent:
        drive(agent, Walk(), 120)
        assert not torch.is_grad_enabled()
    after = random.getstate(), np.random.get_state()[1], torch.get_rng_state()
    assert before[0] == after[0]
    assert all(map(np.array_equal, before[1:], after[1:]))
    assert summary("run")["updates"] == 5


def test_saves_follow_the_plants_time(monkeypatch):
    monkeypatch.setattr(saving, "_SECONDS_BETWEEN_SAVES", 1)
    monkeypatch.setattr(saving, "_SAVING_SHARE", 1)
    with agent_for(Walk()) as agent:
        drive(agent, Walk(pause=0.3), 6)
        assert checkpoint("run")["steps"] > 0


class CtrlC(rtd3.Callback):
    def on_steps(self, run):
        if run.steps == 110:
            signal.raise_signal(signal.SIGINT)


def test_ctrl_c_within_a_call_saves(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell may ignore it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    with pytest.raises(KeyboardInterrupt), agent_for(Walk(), f"callbacks=[{__name__}:CtrlC]") as x:
        drive(x, Walk(), 200)
    assert (summary("run")["status"], checkpoint("run")["steps"]) == ("interrupted", 111)


@posix
def test_with_overlap_no_call_waits_for_the_learner_and_it_acts_on_without_one(capsys):
    others = set(psutil.Process().children())
    with agent_for(Valve(), "train.overlap=true", "data.noise=0.3", controller=short) as agent:
        children = set(psutil.Process().children()) - others
        (learner,) = (x for x in children if "spawn_main" in " ".join(x.cmdline()))
        learner.suspend()
        drive(agent, Valve(), 135)
        learner.kill()
        while agent.is_learning:
            drive(agent, Valve(), 9)
        obs, actions, _ = drive(agent, Valve(), 9)
    assert "goes on acting" in capsys.readouterr().err
    # No step was learnt from, so the controller stays in charge.
    np.testing.assert_allclose(actions, short(obs).clip(0, 100), atol=1e-4)


@pytest.mark.long
@pytest.mark.parametrize("overlap", [False, True])
def test_a_program_that_never_closes_it_ends(overlap):
    program = (
        "from tests.training.test_agent import *\n"
        f"drive(agent := agent_for(Walk(), 'train.overlap={overlap}'), Walk(), 20)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, timeout=200)
    assert overlap or checkpoint("run")["steps"] == 20
    agent_for(Walk()).close()
