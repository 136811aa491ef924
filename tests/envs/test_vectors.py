"""Vector environments, in each autoreset mode and with the habits of real simulators."""

from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest

import rtd3
from rtd3.envs.vectors import Copies, FirstCopy
from tests.support.runs import checkpoint, evaluations, quick
from tests.support.simulators import Counter, episodes_in, length_of, vector
from tests.support.vectors import Brief, Homemade, Pool

VECTOR = "env=tests.support.simulators:vector"


@pytest.mark.long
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


def played(env, seeds):
    """Each episode's observations, rewards and ends, with one action throughout."""
    seen = []
    for seed in seeds:
        seen.append(env.reset(seed=seed)[0].tolist())
        ended = False
        while not ended:
            obs, reward, terminated, truncated, _ = env.step(np.float32([0.5]))
            seen.append((obs.tolist(), reward, ended := terminated or truncated))
    return seen


@pytest.mark.parametrize("kind", [Counter, Brief])
def test_without_shared_memory_each_episode_is_that_of_its_seed(kind):
    with closing(gym.vector.AsyncVectorEnv([kind] * 3, shared_memory=False)) as envs:
        for _ in range(2):  # Training and evaluation may each wrap the same one.
            assert played(FirstCopy(envs), range(12)) == played(kind(), range(12))


def test_without_shared_memory_no_false_step_is_stored_after_an_evaluation():
    with closing(gym.vector.AsyncVectorEnv([Counter] * 3, shared_memory=False)) as only:
        assert any(episodes_in(quick("eval.every=50", env=lambda: only)))


@pytest.mark.parametrize(
    "habits",
    [
        {"final": "final_obs"},
        {"final": "final_observation"},
        {"final": "final_observation", "mode": "SameStep", "tensors": True},
        {"same_step": False, "mode": "NextStep", "tensors": True},
    ],
    ids=str,
)
def test_a_simulators_own_class_gives_true_steps(habits):
    run = quick(env=lambda: Homemade(**habits))
    assert sum(not whole for whole in episodes_in(run)) <= 3
    assert played(FirstCopy(Homemade(**habits)), range(3)) == played(Counter(), range(3))


@pytest.mark.parametrize("same_step", [True, False])
def test_a_mode_that_cannot_be_told_is_refused_with_a_remedy_that_works(same_step):
    envs = Homemade(same_step=same_step)
    with pytest.raises(rtd3.Rtd3Error, match=r"does not say when it resets.*autoreset_mode"):
        played(FirstCopy(envs), [0])
    envs.metadata = {**envs.metadata, "autoreset_mode": "SameStep" if same_step else "NextStep"}
    assert len(played(FirstCopy(envs), [0])) == len(played(Counter(), [0]))


def test_a_mode_that_is_unknown_or_untrue_is_refused():
    with pytest.raises(rtd3.Rtd3Error, match="autoreset_mode is 'same'"):
        FirstCopy(Homemade("same"))
    envs = Homemade("NextStep")
    envs.copies = [Brief() for _ in envs.copies]
    with pytest.raises(rtd3.Rtd3Error, match="should only reset a copy has ended an episode"):
        quick(env=lambda: envs)
    envs.auto_reset = False
    with pytest.raises(rtd3.Rtd3Error, match="auto_reset=False"):
        FirstCopy(envs)


def test_a_lost_last_observation_is_never_taken_from_the_next_episode():
    store = checkpoint(quick(env=lambda: Homemade("SameStep")))["training"]["replay"]["store"]
    columns = (store[name] for name in ("vector", "reward", "step"))
    for obs, reward, step in zip(*columns, strict=True):
        episodes = np.split(np.arange(len(step)), np.flatnonzero(step == 0)[1:])
        assert len(episodes) > 4
        for rows in episodes[:-1]:
            (name,) = set(obs[rows, 0].tolist())
            length = int(length_of(name))
            assert reward[rows].tolist() == [*range(length + 1)]
            assert obs[rows, 1].tolist() == [*range(length), length - 1]


@pytest.mark.filterwarnings("ignore:.*WARN")
def test_a_last_observation_that_a_wrapper_did_not_change_is_not_used():
    envs = gym.wrappers.vector.TransformObservation(Homemade(final="final_obs"), lambda x: x + 100)
    assert all(obs[1] >= 100 for obs, *_ in played(FirstCopy(envs), [0])[1:])


def test_each_copy_gets_its_row_of_info_and_what_holds_for_all():
    copies = Copies(Homemade("SameStep", "final_observation", tensors=True))
    copies.reset(0)
    for _ in range(30):
        for obs, *_, info in copies.step(np.zeros((3, 1), np.float32)).values():
            assert info == {"time": obs[1], "gravity": 9.5, "scene": "lab", "wind": 2}


def test_a_list_of_infos_is_read_as_it_is():
    envs = gym.wrappers.vector.DictInfoToList(vector("SameStep"))
    assert played(FirstCopy(envs), range(3)) == played(Counter(), range(3))


def test_the_info_numbers_of_every_step_reach_the_charts():
    class Times(rtd3.Callback):
        paid = shown = 0

        def on_steps(self, run):
            if run.chunk:
                self.paid += run.chunk.reward.sum()
                self.shown += sum(numbers["info/time"] for numbers in run.chunk.numbers)

    quick(VECTOR, callbacks=[times := Times()])
    assert times.shown >= times.paid > 0  # The last round's numbers may come ahead of its steps.


@pytest.mark.parametrize("nested", [False, True])
def test_observations_are_split_by_one_copys_space(nested):
    copies = Copies(Pool(nested))
    copies.reset(0)
    seen = [obs for obs, *_ in copies.step(np.zeros(3, int)).values()]
    assert seen == ([{"at": (1, 3)}, {"at": (2, 2)}, {"at": (3, 1)}] if nested else [1, 2, 3])
    assert checkpoint(quick(env=lambda: Pool(nested)))["steps"] == 200


def test_a_batch_with_too_few_rows_is_refused():
    envs = Pool()
    envs.num_envs = 4
    with pytest.raises(rtd3.Rtd3Error, match=r"num_envs=4, but returned the shape \(3,\) for obs"):
        quick(env=lambda: envs)
