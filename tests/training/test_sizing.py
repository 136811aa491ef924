"""The defaults of a task with many actions."""

from operator import attrgetter

import numpy as np
import pytest
import torch
from gymnasium import spaces

import rtd3
from benchmarks.common import decided, trainer
from rtd3.learner.schedules import earliness
from tests.support.faults import Dial
from tests.support.runs import checkpoint, same_weights


class Body(Dial):
    def __init__(self, joints=6):
        self.action_space = spaces.Box(-1, 1, (joints,))


def rest(obs):
    return np.zeros(6)


BODY, LONG = f"env={__name__}:Body", "env.max_episode_steps=1000"
SHORT = "train.warmup_steps=100", "train.steps=110", "eval.every=0"
GOALS = "env=rtd3.envs.probes:PointGoal", "replay.her=true"


def chosen(*overrides):
    return decided(*overrides)[0]


def saved(*overrides):
    return checkpoint(rtd3.train(BODY, *SHORT, *overrides))["settings"]


@pytest.mark.parametrize(
    ("given", "is_large"),
    [
        ([BODY], True),
        ([BODY, "+env.kwargs.joints=5"], False),
        ([BODY, "+env.kwargs.joints=3", LONG], True),
        ([BODY, "+env.kwargs.joints=2", LONG], False),
        ([BODY, "recipe=plain"], False),
        (GOALS, True),
        ([*GOALS, "+env.kwargs.discrete=true"], False),
    ],
)
def test_a_task_is_large_by_its_actions_and_its_episodes(given, is_large):
    assert (chosen(*given).model.head_sizes == [128, 128]) == is_large


def test_the_recipe_gives_a_small_task_what_a_body_gets():
    body, small = chosen(BODY, LONG), chosen("env=Pendulum-v1", "recipe=large", "algo=td3")
    parts = attrgetter("model", "algo", "replay", "train")
    assert parts(body) == parts(small)


def test_short_episodes_keep_a_horizon_that_follows_them():
    assert (chosen(BODY).algo.gamma, chosen(BODY).algo.final_gamma) == (None, None)


@pytest.mark.parametrize(
    ("key", "value", "stays_off"),
    [
        ("algo.lr", 0.01, "algo.final_lr"),
        ("algo.gamma", 0.9, "algo.final_gamma"),
        ("algo.noise", 0.5, "algo.final_noise"),
        ("train.updates_per_step", 1, "train.slow_after"),
        ("algo.name", "ddpg", "algo.target_noise"),
    ],
)
def test_a_given_value_stays(key, value, stays_off):
    settings = chosen(BODY, LONG, f"{key}={value}")
    assert (attrgetter(key)(settings), bool(attrgetter(stays_off)(settings))) == (value, False)


@pytest.mark.parametrize("given", ["env.single_instance=true", f"data.controller={__name__}:rest"])
def test_nothing_is_curious_on_a_plant(given):
    assert not saved(given, "train.warmup_updates=0")["algo"]["curiosity"]


def test_a_small_policy_starts_a_run_with_its_own_networks():
    origin = rtd3.train(BODY, *SHORT, "recipe=plain")
    assert saved(f"init={origin}")["model"] == checkpoint(origin)["settings"]["model"]


def test_an_extended_run_equals_a_long_one():
    whole = rtd3.train(BODY, LONG, *SHORT, "train.steps=120")
    for steps in (110, 120):
        run = rtd3.train(
            BODY, LONG, *SHORT, f"train.steps={steps}", "hydra.run.dir=run", "resume=auto"
        )
    assert same_weights(whole, run)


@pytest.mark.parametrize("shared", [True, False])
def test_the_encoder_takes_its_share_of_a_step_and_the_head_all_of_it(shared):
    first = "train.steps=102", "algo.policy_delay=1", f"model.shared_encoder={shared}"
    start, slow, quick = (
        checkpoint(rtd3.train(BODY, *SHORT, *first, *given))["policy"]
        for given in (["algo.lr=1e-12"], ["algo.encoder_rate=0.25"], ["algo.encoder_rate=1"])
    )
    for name, share in ("encoder.embedding.bias", 0.25), ("head.layers.0.bias", 1):
        steps = [(x[name] - start[name]).abs().max().item() for x in (slow, quick)]
        assert steps[0] == pytest.approx(share * steps[1], rel=0.02)
        assert steps[1] > 1e-3


@pytest.mark.parametrize("algo", ["td3", "sac"])
@pytest.mark.parametrize(("steps", "left"), [(1, 1), (150_000, 0.25), (200_000, 0)])
def test_the_memory_decay_shrinks_only_what_the_heads_read_of_the_core(algo, steps, left):
    """The core puts out 96 numbers, and the actor learns half as often as the critics."""
    learner = trainer(BODY, f"algo={algo}", "algo.memory_decay=50").learner
    online, before = learner.online, learner.target.state_dict()
    online.decay(learner.net, 0.001, earliness(steps))
    for name, rate in ("critics.weight0", 0.05), ("actor.layers.0.weight", 0.025):
        before[name][:, :96] *= np.exp(-rate * left)
    torch.testing.assert_close(online.state_dict(), before)


def test_a_trained_memory_does_not_decay_in_the_run_that_it_starts():
    assert not saved(f"init={rtd3.train(BODY, *SHORT)}")["algo"]["memory_decay"]
