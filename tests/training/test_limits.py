"""`train.limits`."""

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rtd3
from rtd3.learner import multiplier
from tests.support.faults import BRISK, FAULTS, Scripted
from tests.support.limited import LIMITED, Stove
from tests.support.runs import (
    QUICK,
    checkpoint,
    collect,
    quick,
    same_weights,
    summary,
    trainer_for,
)

STOVE = f"env={LIMITED}:Stove"
STILL = "algo.lr=1e-9", "train.updates_per_step=0.1"


@pytest.mark.long
@pytest.mark.parametrize(
    "task",
    [
        [f"env={LIMITED}:Slow"],
        [STOVE, "algo=sac"],
        [STOVE, f"env.wrappers=[{LIMITED}:Notched]"],
        [STOVE, f"env.wrappers=[{FAULTS}:Switched]"],
    ],
    ids=["td3", "sac", "r2d2", "hybrid"],
)
def test_each_algorithm_comes_near_to_its_limit_and_passes_it_without(monkeypatch, task):
    for name in "_E_FOLD", "_BACKLOG", "_SMOOTHING":
        monkeypatch.setattr(multiplier, name, 200)
    short = *BRISK, *task, "train.updates_per_step=1", "algo.calm_episodes=0.5"
    free = rtd3.evaluate(rtd3.train(*short))
    held = rtd3.evaluate(rtd3.train(*short, "train.steps=1200", "+train.limits.heat=0.1"))
    assert -0.2 < held.info["heat"] <= 0.1 < 0.25 < free.info["heat"]


@pytest.mark.parametrize("n_step", [1, 3])
def test_a_batch_has_each_steps_numbers_beside_its_rewards(n_step):
    limits = "+train.limits.pan.wear=0", "+train.limits.heat=1"
    trainer = trainer_for(STOVE, *limits, f"algo.n_step={n_step}", "algo.gamma=0.5")
    collect(trainer, 60)
    batch, _ = trainer.replay.sample()
    heat, wear = batch.costs.numpy().T
    np.testing.assert_array_equal(heat[0], batch.action[:, 0])
    np.testing.assert_array_equal(wear == 1, heat > 0.3)
    rewards = np.nan_to_num(1 - (heat - 0.5) ** 2)
    np.testing.assert_allclose(0.5 ** np.arange(n_step) @ rewards, batch.returns, atol=1e-5)


@pytest.mark.parametrize("limit", [0.001, 0.02])
def test_the_price_settles_where_a_rare_breach_keeps_within_its_limit(limit):
    price, rng, means = multiplier.Multiplier(), np.random.default_rng(0), []
    for _ in range(20_000):
        means.append(10 * limit * (rng.random() < 0.2 / price.value))
        price.add(means[-1], 200, limit)
    assert limit / 5 < np.mean(means[2000:]) < limit


@pytest.mark.parametrize(
    ("actions", "step", "is_within"),
    [
        ((0, 0.5, -0.4, 0.5, 0.1, 0.4), 250, True),
        ((0.7, 0.6, 0.3, 0.5, 0.5), 150, False),
    ],
)
def test_best_pt_keeps_the_limit_or_comes_nearest(capsys, actions, step, is_within):
    given = STOVE, *STILL, "+train.limits.heat=0.2", "train.target_return=11.9"
    run = rtd3.train(*BRISK, *given, callbacks=[Scripted(*actions)])
    assert checkpoint(run, "best.pt")["steps"] == step
    assert summary(run)["limits"] == pytest.approx({"info/heat": actions[step // 50 - 1]}, abs=1e-4)
    assert summary(run)["steps"] == 400  # A return beyond the limit does not reach the target.
    assert ("No policy kept within its limits" in capsys.readouterr().out) != is_within
    tags = EventAccumulator(str(run)).Reload().Tags()["scalars"]
    assert {f"limits/heat/{x}" for x in ("limit", "multiplier", "trained", "evaluated")} < {*tags}


def test_best_pt_is_not_one_whose_breach_is_too_rare_for_an_evaluation():
    given = f"env={LIMITED}:Flaring", *STILL, "+train.limits.flare=0.01", "train.steps=3000"
    run = rtd3.train(*BRISK, *given, "eval.every=1000", callbacks=[Scripted(0.1, 0.5, 0.5)])
    assert rtd3.load(run).act(np.zeros(1)) == pytest.approx(0.1, abs=1e-3)


@pytest.mark.parametrize("limit", ["haet=1", "pan=1"])
def test_a_key_that_info_lacks_fails_within_the_first_episode(limit):
    with pytest.raises(rtd3.Rtd3Error, match="no step has given such a number") as caught:
        quick(STOVE, f"+train.limits.{limit}", "hydra.run.dir=run")
    assert summary("run")["steps"] <= 12
    assert ("Did you mean heat" in str(caught.value)) == ("haet" in limit)
    assert "no step has given" in rtd3.check(STOVE, f"+train.limits.{limit}").problems[0]


@pytest.mark.parametrize("value", ["high", "nan", "true", "[1]", "null"])
def test_a_limit_is_a_number(value):
    with pytest.raises(rtd3.Rtd3Error, match="a finite number for each"):
        quick(STOVE, f"+train.limits.heat={value}")


@pytest.mark.long
@pytest.mark.parametrize("backend", ["inline", "process"])
def test_a_resume_is_exact_and_may_move_a_limit_but_not_add_one(backend):
    task = STOVE, "+train.limits.heat=0", "env.num_envs=2", f"env.backend={backend}"
    parts = quick(*task, "train.steps=133")
    rtd3.train(f"resume={parts}", "train.steps=200")
    assert same_weights(parts, quick(*task))
    rtd3.train(f"resume={parts}", "train.steps=210", "train.limits.heat=0.3")
    with pytest.raises(rtd3.Rtd3Error, match="init=RUN"):
        rtd3.train(f"resume={parts}", "train.steps=220", "+train.limits.pan.wear=0.3")


def test_a_log_gives_its_numbers_and_needs_them_offline():
    heat = np.linspace(-1, 1, 12)
    episode = {"observations": np.zeros((13, 1)), "actions": heat[:, None], "rewards": heat}
    episode |= {"terminations": [0] * 12, "truncations": [0] * 12}
    offline = STOVE, "+train.limits.heat=0", "train.steps=0", "train.offline_updates=2"
    run = quick(*offline, episodes=[episode | {"infos": {"heat": heat, "other": [1]}}])
    stored = checkpoint(run)["training"]["records"]["store"]["costs"][0]
    np.testing.assert_allclose(stored[1:, 0], heat, atol=1e-6)
    with pytest.raises(rtd3.Rtd3Error, match="no recorded episode's infos hold that number"):
        quick(*offline, episodes=[episode])


def test_an_agent_says_that_its_episodes_passed_the_limit(capsys):
    env, own = Stove(), [x for x in QUICK if not x.startswith("eval.")]
    with rtd3.Agent(
        env.observation_space, env.action_space, *own, "+train.limits.heat=-2"
    ) as agent:
        for _ in range(3):
            obs, _ = env.reset()
            for _ in range(12):
                agent.observe(*env.step(agent.act(obs)))
    assert "were not within the limits: heat" in capsys.readouterr().out
