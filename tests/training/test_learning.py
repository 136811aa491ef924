"""Whole runs on tasks whose answer is known. Each has a control that must fail."""

import gymnasium as gym
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rtd3
from tests.support.runs import CORES, ENVS, PROBES, quick, rows

pytestmark = pytest.mark.long


def success(*overrides, **options):
    return float(rows(rtd3.train(*overrides, **options) / "eval.csv")[-1]["success_rate"])


CUE = ("env=cue", "train.steps=3000", "eval.every=3000", "eval.episodes=200")
# Rounding differs between processors, and with it the step at which the cue is learnt.
UNTIL_LEARNT = ("train.steps=8000", "eval.every=1000", "train.target_return=0.9")


@pytest.mark.parametrize(
    "variant",
    [
        ["algo=td3"],
        ["env.kwargs.discrete=true"],
        ["env.kwargs.discrete=true", f"model.core={CORES}:WrappedLSTM", "replay.prioritized=true"],
        [f"env.wrappers=[{{id: {ENVS}:Awkward, kwargs: {{offset: 0}}}}]"],
        [f"env.wrappers=[{{id: {ENVS}:Awkward, kwargs: {{offset: 1e6}}}}]"],
    ],
    ids=["td3", "r2d2", "own core", "extreme scales", "small signal on a large offset"],
)
def test_a_cue_is_remembered_for_ten_steps(variant):
    assert success(*CUE, *UNTIL_LEARNT, *variant) >= 0.95


def test_with_an_average_a_cue_outlasts_the_window():
    longer = "env.kwargs.delay=40", "replay.sequence_length=4", "replay.batch_size=64"
    assert success(*CUE, *UNTIL_LEARNT, *longer, "model.obs_averages=[40]") >= 0.95


@pytest.mark.parametrize(
    ("change", "steps", "low", "high"),
    # Chance is 0.25. `plain` is the first release's, and makes five times the updates even so.
    [
        ([], 16000, 0.9, 1.01),
        (["model.lstm=false"], 16000, 0.15, 0.35),
        (["recipe=plain"], 5000, 0.15, 0.35),
    ],
    ids=["defaults", "no memory", "plain"],
)
def test_the_defaults_name_the_card_from_twelve_steps_ago(change, steps, low, high):
    pace = f"train.steps={steps}", "eval.every=1000", "eval.episodes=20", "train.target_return=0.9"
    run = rtd3.train(f"env={ENVS}:Echo", *change, *pace)
    assert low <= float(rows(run / "eval.csv")[-1]["mean_return"]) <= high


def test_without_memory_the_cue_is_a_guess():
    assert 0.38 < success(*CUE, "model.lstm=false") < 0.62


def test_the_default_task_is_solved_and_the_loaded_policy_solves_it_too():
    policy = rtd3.load(rtd3.train("train.steps=8000", "train.target_return=-200"))
    env, total = gym.make("Pendulum-v1"), 0
    for seed in range(10_000, 10_020):
        obs, _ = env.reset(seed=seed)
        policy.reset()
        for _ in range(200):
            obs, reward, *_ = env.step(policy.act(obs[:2]))
            total += reward
    assert total / 20 > -200


@pytest.mark.parametrize(("her", "low", "high"), [("true", 0.8, 1), ("false", 0, 0.2)])
def test_a_sparse_goal_with_hidden_velocity_needs_hindsight(her, low, high):
    class Enough(rtd3.Callback):
        def on_evaluation(self, run, evaluation):
            if evaluation.success_rate >= 0.8:
                run.stop()

    # Without hindsight there is next to no reward, however many updates there are.
    pace = "train.steps=10000", "eval.every=1000", f"train.updates_per_step={0.5 if low else 0.1}"
    assert (
        low <= success("env=point_goal", f"replay.her={her}", *pace, callbacks=[Enough()]) <= high
    )


@pytest.mark.parametrize("algo", ["td3", "r2d2"])
@pytest.mark.parametrize(
    ("terminates", "expected"),
    # Reward 2, gamma 0.8. Ending after 4 steps: the mean of 2 (1 - 0.8^k) / 0.2 for k = 1 to 4.
    [("true", (2 + 3.6 + 4.88 + 5.904) / 4), ("false", 2 / (1 - 0.8))],
)
def test_learnt_values_match_the_closed_form(terminates, expected, algo):
    discrete = ["env.wrappers=[{id: DiscretizeAction, kwargs: {bins: 2}}]"] * (algo == "r2d2")
    run = quick(
        *(f"env={PROBES}:ConstantReward", "env.kwargs.length=4", "env.kwargs.reward=2", *discrete),
        *(f"env.kwargs.terminates={terminates}", "algo.gamma=0.8", "algo.n_step=2", "algo.tau=0.1"),
        *("train.steps=1250", "train.updates_per_step=1", "replay.batch_size=16", "recipe=plain"),
    )
    assert EventAccumulator(str(run)).Reload().Scalars("q/mean")[-1].value == pytest.approx(
        expected, rel=0.03
    )
