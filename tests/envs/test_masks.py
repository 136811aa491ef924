"""A mask holds everywhere. These environments raise at an illegal action."""

import numpy as np
import pytest

import rtd3
from tests.support.masked import legal
from tests.support.runs import quick, same_weights, summary

LEGAL = "env=tests.support.masked:legal"
STRAYING = "algo.pushes=0.5", "algo.epsilon_ladder=0", "eval.every=100"


@pytest.mark.long
@pytest.mark.parametrize(
    ("actions", "where"), [("discrete", "method"), ("multi", "obs"), ("mixed", "info")]
)
def test_no_command_sends_an_illegal_action_and_a_resume_is_exact(cli, actions, where):
    env = LEGAL, f"env.kwargs.actions={actions}", f"env.kwargs.where={where}", "env.kwargs.sees=all"
    code, output = cli("check", *env)
    assert code == 0
    assert "action masks, the pixels of obs." in output
    assert "the symbols of obs." in output
    parts = quick(*env, *STRAYING, "env.num_envs=2", "train.steps=133")
    rtd3.train(f"resume={parts}", "train.steps=200")
    assert same_weights(parts, quick(*env, *STRAYING, "env.num_envs=2"))
    assert cli("eval", f"run={parts}")[0] == 0


@pytest.mark.long
def test_workers_obey_them():
    env = LEGAL, "env.kwargs.actions=mixed", "env.kwargs.sees=all", "model.shared_encoder=false"
    assert summary(quick(*env, *STRAYING, "env.backend=process"))["status"] == "finished"


@pytest.mark.long
@pytest.mark.parametrize(
    ("mode", "where"), [("NextStep", "method"), ("SameStep", "info"), ("Disabled", "obs")]
)
def test_a_vector_environments_copies_each_have_their_own(mode, where):
    env = "env=tests.support.masked:vector", f"env.kwargs.mode={mode}", f"env.kwargs.where={where}"
    assert summary(quick(*env, *STRAYING))["status"] == "finished"


@pytest.mark.parametrize(
    ("actions", "mask", "words"),
    [
        ("discrete", "[0,0,0,0]", "allows no action"),
        ("multi", "[1,0,0,0,0,1,1]", "allows no action for choice 1"),
        ("discrete", "[1,1]", "Make it 4 values"),
        ("discrete", "[0,1,2,3]", "true or 1 where"),
    ],
)
def test_a_bad_mask_is_refused_with_its_step(actions, mask, words):
    with pytest.raises(rtd3.Rtd3Error, match=f"step 3 of its episode.*{words}"):
        quick(LEGAL, f"env.kwargs.actions={actions}", f"env.kwargs.spoil={mask}")


def test_a_mask_that_reset_lacks_is_refused():
    def late():
        env = legal()
        reset = env.reset
        env.reset = lambda **given: (reset(**given)[0], env.legal[0].fill(True) or {})
        return env

    with pytest.raises(rtd3.Rtd3Error, match=r"Return the mask from reset\(\) too"):
        quick(env=late)


def test_a_policy_takes_its_mask_in_each_form_and_says_when_it_has_none(trained):
    policy, obs = rtd3.load(quick(LEGAL, "env.kwargs.actions=multi")), np.zeros(2)
    parts = np.array([0, 0, 1], np.int8), np.array([0, 1], np.int8), np.array([1, 0], np.int8)
    for mask in parts, np.concatenate(parts), [False, False, True, False, True, True, False]:
        assert policy.act(obs, mask=mask).tolist() == [3, 1, -4]
    masks = [np.concatenate(parts), [1, 0, 0, 1, 0, 0, 1]]
    assert policy.batch(2).act([obs, obs], mask=masks).tolist() == [[3, 1, -4], [1, 0, -3]]
    with pytest.raises(rtd3.Rtd3Error, match="trained with action masks, and got none"):
        policy.act(obs)
    with pytest.raises(rtd3.Rtd3Error, match="trained with action masks, and got none"):
        policy.batch(2).act(np.zeros((2, 2)))
    with pytest.raises(rtd3.Rtd3Error, match="leading axis of 2"):
        policy.batch(2).act([obs, obs], mask=masks[0])
    with pytest.raises(rtd3.Rtd3Error, match="trained without action masks"):
        rtd3.load(trained).act(obs, mask=[1])
