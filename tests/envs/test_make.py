from pathlib import Path

import gymnasium as gym
import pytest

import rtd3
from rtd3.envs.make import make_env
from tests.support import envs
from tests.support.runs import ENVS, checkpoint, quick, settings_for
from tests.support.vectors import Batched


def rewards(*overrides):
    env = make_env(settings_for(*overrides).env)
    env.reset(seed=0)
    seen, ended = [], False
    while not ended:
        _, reward, terminated, truncated, _ = env.step(env.action_space.sample())
        seen.append(reward)
        ended = terminated or truncated
    return seen


@pytest.mark.parametrize(
    ("overrides", "length"),
    [
        ([f"env={ENVS}:Walk"], 9),
        ([f"env={ENVS}:Walk", "+env.kwargs.length=3"], 3),
        ([f"env={ENVS}:Walk", "env.max_episode_steps=2"], 2),
        ([f"env={ENVS}:make_walk"], 4),
        ([f"env={ENVS}:Walk-v0"], 7),
        ([f"env={ENVS}:Walk-v0", "env.max_episode_steps=30", "+env.kwargs.length=20"], 20),
        (["env=Pendulum-v1"], 200),
    ],
)
def test_each_way_to_name_an_environment(overrides, length):
    assert len(rewards(*overrides)) == length


def test_wrappers_apply_innermost_first_with_their_arguments():
    wrappers = f"[{{id: ClipReward, kwargs: {{min_reward: 5, max_reward: 6}}}}, {ENVS}:Bonus]"
    assert set(rewards(f"env={ENVS}:Walk", f"env.wrappers={wrappers}")) == {105}


def test_a_module_in_the_working_directory_is_found():
    Path("my_plant.py").write_text(f"from {ENVS} import Walk as Plant")
    assert len(rewards("env=my_plant:Plant")) == 9


def test_a_factory_gets_none_of_the_default_preset_and_is_recorded_by_name():
    saved = checkpoint(quick(env=envs.make_walk))["settings"]["env"]
    assert (saved["id"], saved["keep"]) == (f"{ENVS}:make_walk", None)


def test_keep_can_leave_out_a_space_that_is_not_supported():
    policy = rtd3.load(quick(f"env={ENVS}:chatty", "env.keep=[x]"))
    assert policy.act({"x": 1, "log": "text"}) in (-7, -6, -5)


@pytest.mark.parametrize("spaces_of", ["one", "all", "both"])
def test_a_batch_of_copies_in_one_env_is_named(spaces_of):
    with pytest.raises(rtd3.Rtd3Error, match=r"a batch of 4 copies.*gymnasium.vector.VectorEnv"):
        quick(env=lambda: Batched(spaces_of))


@pytest.mark.parametrize(
    ("module", "base", "words"),
    [
        ("pettingzoo.utils.env", "AECEnv", "a PettingZoo environment.*rtd3 trains one"),
        ("pettingzoo.utils.env", "ParallelEnv", "a PettingZoo environment.*rtd3 trains one"),
        ("stable_baselines3.common.vec_env.base_vec_env", "VecEnv", "VecEnv.*set env.num_envs"),
    ],
)
def test_another_librarys_environment_is_named(module, base, words, monkeypatch):
    kind = type("Mine", (type(base, (), {"__module__": module}),), {})
    monkeypatch.setitem(gym.registry, "Mine-v0", gym.envs.registration.EnvSpec("Mine-v0", kind))
    for overrides, env in ([], kind), ([], kind()), (["env=Mine-v0"], None):
        with pytest.raises(rtd3.Rtd3Error, match=words):
            quick(*overrides, env=env)
