"""A reward counts as it was paid, however rare and large it is."""

import math

import numpy as np
import pytest

import rtd3
from rtd3.replay.outliers import RewardOutliers
from tests.support.rare import Lottery
from tests.support.runs import HABITS, checkpoint, collect, quick, trainer_for
from tests.support.stored import Level

ONE_STEP = "model.lstm=false", "algo.gamma=0", "algo.n_step=1", "eval.every=0"


def test_a_rare_prize_is_learnt_in_full():
    """Gambling is worth 10, and playing safe 1."""
    run = rtd3.train(f"env={HABITS}:Gamble", *ONE_STEP, "train.steps=2000")
    assert rtd3.load(run).act([0]) == 1


@pytest.mark.long
@pytest.mark.parametrize("recipe", ["default", "plain"])
@pytest.mark.parametrize(("loss", "action"), [(600, 0), (40, 1)])
def test_a_rare_loss_is_risked_only_if_that_pays(recipe, loss, action):
    """It comes twice in the warm-up's 500 tries, and makes the lottery worth -2 or 0.8."""
    pace = "train.steps=1400", "train.updates_per_step=1"
    run = rtd3.train(*ONE_STEP, *pace, f"recipe={recipe}", env=lambda: Lottery(200, loss))
    assert rtd3.load(run).act([0]) == action


class Throttle(Level):
    """The action is the reward. Training meets two losses of `loss`, and evaluation none."""

    def __init__(self, loss):
        self.loss, self.steps = loss, 0

    def step(self, action):
        obs, _, *rest = super().step(action)
        self.steps += 1
        return obs, float(action[0]) - self.loss * (self.steps in (60, 90)), *rest


class Worsen(rtd3.Callback):
    def on_evaluation(self, run, evaluation):
        run.trainer.learner.net.head.layers[-1].bias.data -= 1


@pytest.mark.parametrize(("loss", "best"), [(1e5, 200), (0, 100)])
def test_an_evaluation_that_cannot_see_a_rare_loss_does_not_pick_the_bolder_policy(
    loss, best, capsys
):
    given = f"+env.kwargs.loss={loss}", "+eval.env_kwargs.loss=0", "recipe=plain", "eval.every=100"
    run = quick(*given, "eval.episodes=1", env=Throttle, callbacks=[Worsen()])
    assert checkpoint(run, "best.pt")["steps"] == best
    assert ("for its rare losses" in capsys.readouterr().out) == bool(loss)


@pytest.mark.parametrize("size", [-29, -1000, -1e5, 1e5])
def test_a_batch_holds_each_reward_as_it_was_paid(size):
    fault = f"env={HABITS}:Glitch", f"env.kwargs.reward={size}", "env.kwargs.at=[30]"
    trainer = trainer_for(*fault, "algo.n_step=1")
    collect(trainer, 40)
    seen = np.concatenate([trainer.replay.sample()[0].returns.flatten() for _ in range(30)])
    assert max(seen, key=abs) == size


@pytest.mark.parametrize(("apart", "alone"), [(1, True), (50, False)])
def test_a_burst_of_rewards_is_one_event(apart, alone):
    outliers, rewards = RewardOutliers(), np.ones(500)
    rewards[200 : 200 + 5 * apart : apart] = 1e6
    outliers.add(rewards)
    assert (outliers.tail.huber < math.inf) == alone
    assert ("At step 201 the reward was 1e+06" in (outliers.news() or "")) == alone


@pytest.mark.parametrize("rewards", [np.linspace(0, 50, 500), np.arange(500) == 400, [-1] * 500])
def test_ordinary_and_sparse_rewards_have_no_tail(rewards):
    outliers = RewardOutliers()
    outliers.add(np.array(rewards, float))
    assert (*outliers.tail, outliers.news()) == (math.inf, math.inf, None)
