"""A vector environment, in each autoreset mode."""

import gymnasium as gym
import numpy as np
import pytest

import rtd3
from tests.support.runs import checkpoint, evaluations, quick
from tests.support.simulators import episodes_in, vector

VECTOR = "env=tests.support.simulators:vector"


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_no_false_step_is_stored_and_evaluation_equals_one_copys(mode, copy):
    run = quick(VECTOR, f"+env.kwargs.mode={mode}", f"+env.kwargs.copy={copy}", "eval.every=100")
    assert sum(not whole for whole in episodes_in(run)) <= 3
    assert checkpoint(run)["settings"]["env"]["num_envs"] == 3
    assert evaluations(run) == evaluations(
        quick("env=tests.support.simulators:Counter", "eval.every=100")
    )


def test_a_resume_cuts_the_running_episodes_off(capsys):
    command = VECTOR, "hydra.run.dir=run", "resume=auto"
    quick(*command, "train.steps=131")
    assert 3 < sum(not whole for whole in episodes_in(quick(*command))) <= 6
    assert "begins a new episode" in capsys.readouterr().out


def test_one_that_exists_once_is_lent_to_evaluation():
    only = vector()
    assert 3 < sum(not x for x in episodes_in(quick("eval.every=50", env=lambda: only))) <= 12


def test_a_native_one_with_discrete_actions_follows_its_physics(cli):
    native = (
        "env=gymnasium.envs.classic_control.cartpole:CartPoleVectorEnv",
        "env.kwargs.num_envs=4",
    )
    assert cli("check", *native)[0] == 0
    store, env = (
        checkpoint(quick(*native))["training"]["replay"]["store"],
        gym.make("CartPole-v1").unwrapped,
    )
    for obs, action, step in zip(store["vector"], store["action"], store["step"], strict=True):
        for row in np.flatnonzero(step.numpy()):
            env.reset()
            env.state = obs[row - 1].numpy()
            np.testing.assert_allclose(env.step(int(action[row].argmax()))[0], obs[row], atol=1e-5)


@pytest.mark.parametrize(
    "setting", ["env.num_envs=2", "env.backend=process", "env.max_episode_steps=5"]
)
def test_a_setting_that_cannot_apply_to_it_is_refused(setting):
    with pytest.raises(rtd3.Rtd3Error, match="is a vector environment"):
        quick(VECTOR, setting)
