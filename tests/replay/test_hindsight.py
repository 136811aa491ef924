"""Goals enter after the recurrence, and relabelled rewards against the environment's own."""

import numpy as np
import pytest
import torch

import rtd3
from benchmarks.common import decided
from rtd3.acting.net_policy import NetModel
from rtd3.acting.policy import Policy
from rtd3.envs.probes import PointGoal
from rtd3.replay.windows import gather
from tests.support import replays
from tests.support.runs import ENVS, HABITS, PROBES, collect, quick, trainer_for


def collected(env, *overrides):
    """An trainer after 200 steps, and what its environment gave at each row of the store."""
    trainer = trainer_for(
        f"env={env}",
        "env.kwargs.radius=0.3",
        "replay.her=true",
        "algo.gamma=0.5",
        "algo.n_step=3",
        *overrides,
    )
    env, log = trainer.envs[0], []
    reset, step = env.reset, env.step

    def logged_reset(**kwargs):
        obs, info = reset(**kwargs)
        log.append({**obs, "time": 0, "end": False})
        return obs, info

    def logged_step(action):
        obs, _, terminated, truncated, info = result = step(action)
        log.append(
            {**obs, "info": info, "time": log[-1]["time"] + 1, "end": terminated or truncated}
        )
        return result

    env.reset, env.step = logged_reset, logged_step
    collect(trainer, 200)
    log[-1]["end"] = True
    return trainer, env.unwrapped, log


def trained_steps(trainer, batches):
    for _ in range(batches):
        batch, windows = trainer.replay.sample()
        rows = [row + t for row, n, _ in zip(*windows, strict=True) for t in range(n)]
        assert len(rows) == len(batch.returns)
        for at, row in enumerate(rows):
            yield batch, at, row


@pytest.mark.parametrize(
    "name",
    [
        f"{PROBES}:PointGoal",
        *(f"{ENVS}:{n}" for n in ("OneGoalAtATime", "MisleadingShapes", "ReadsInfo", "EndsAtGoal")),
    ],
)
def test_every_reward_and_termination_in_a_return_is_the_environments_own_for_the_new_goal(name):
    trainer, env, log = collected(name, "env.wrappers=[RecordEpisodeStatistics]")
    discounts = set()
    for batch, at, row in trained_steps(trainer, batches=25):
        goal, expected, discount = batch.goal[at].numpy(), 0.0, 1.0
        for after in log[row + 1 : row + 4]:
            reward = env.compute_reward(after["achieved_goal"], goal, after["info"])
            expected, discount = expected + discount * reward, discount / 2
            if name.endswith("EndsAtGoal"):
                crash = after["time"] == 13 and env.compute_reward(
                    after["achieved_goal"], after["desired_goal"], {}
                )
                discount *= not (reward == 0 or crash)
            if after["end"] or not discount:
                break
        assert batch.returns[at].item() == pytest.approx(expected, abs=1e-5)
        assert batch.discount[at].item() == discount
        assert torch.equal(batch.next_goal[at], batch.goal[at])
        discounts.add(discount)
    assert (0 in discounts) == name.endswith("EndsAtGoal")


def test_goals_come_from_later_in_the_episode():
    trainer, _, log = collected(f"{PROBES}:PointGoal")
    row_of = {entry["achieved_goal"].tobytes(): row for row, entry in enumerate(log)}
    real, sources = 0, []
    for batch, at, row in trained_steps(trainer, batches=60):
        goal = batch.goal[at].numpy()
        if np.array_equal(goal, log[row]["desired_goal"]):
            real += 1
        else:
            source = row_of[goal.tobytes()]
            assert source // 41 == row // 41  # An episode takes 41 rows.
            sources.append(
                "final" if log[source]["end"] else "later" if source > row else "earlier"
            )
    assert set(sources) == {"final", "later"}
    assert real / (real + len(sources)) == pytest.approx(0.2, abs=0.04)


def test_the_goal_changes_the_action_and_never_the_state():
    trainer, env, _ = collected(f"{PROBES}:PointGoal")
    obs, _ = env.reset(seed=0)
    policies, goals = (
        [Policy(NetModel(trainer.learner.net, trainer.layout)) for _ in range(2)],
        [np.zeros(3), np.ones(3)],
    )
    actions = [
        policy.act(obs | {"desired_goal": goal})
        for policy, goal in zip(policies, goals, strict=True)
    ]
    assert not np.allclose(*actions)
    assert np.array_equal(*(policy.state[:-3] for policy in policies))


def test_relabelling_leaves_the_history_as_it_was_stored():
    trainer, _, _ = collected(f"{PROBES}:PointGoal")
    replay = trainer.replay
    batch, windows = replay.sample()
    plain = gather(replay.store, windows, replay.burn_in, replay.n_step, replay.gamma)
    for name in ("obs", "state", "action"):
        torch.testing.assert_close(getattr(batch, name), getattr(plain, name), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("keep", "seen"),
    [
        ("[0,2]", {"observation": [0, 2], "achieved_goal": [0, 1, 2]}),
        ("[observation]", {"observation": [0, 1, 2]}),
    ],
)
def test_env_keep_hides_what_it_says_and_never_the_desired_goal(keep, seen):
    policy = rtd3.load(quick("env=point_goal", f"env.keep={keep}"))

    def action(key=None, index=0):
        obs = {name: np.zeros(3) for name in ("observation", "achieved_goal", "desired_goal")}
        if key:
            obs[key][index] = 0.5
        policy.reset()
        return policy.act(obs).tolist()

    for key in ("observation", "achieved_goal", "desired_goal"):
        felt = [index for index in range(3) if action(key, index) != action()]
        assert felt == (seen | {"desired_goal": [0, 1, 2]}).get(key, [])


def test_a_wrapper_that_changes_the_reward_is_reported(capsys):
    quick("env=point_goal")
    assert "compute_reward" not in capsys.readouterr().out
    quick("env=point_goal", f"env.wrappers=[{ENVS}:Bonus]")
    assert "compute_reward does not give the reward" in capsys.readouterr().out


def slides(trainer, distances):
    """An episode for each distance, by which its achieved goal leaves its start and comes back."""
    replay = trainer.replay
    zeros = {name: np.zeros((7, *x.shape), x.dtype) for name, x in replay.store.columns.items()}
    actions, states = zeros.pop("action")[1:], zeros.pop("state")[1:]
    for distance in distances:
        observed = zeros | {"achieved_goal": np.outer(np.arange(7) == 1, [distance, 0, 0])}
        replay.add(replays.chunk(observed, actions, states, [-1] * 6, "truncated", info=["{}"] * 6))


def shares(trainer):
    """Of the trained steps, for each episode of seven rows."""
    windows = trainer.replay.sampler.sample(40_000)
    return np.bincount(windows.rows // 7, windows.lengths) / windows.lengths.sum()


@pytest.mark.parametrize("overrides", [[], ["model.lstm=false"], ["replay.prioritized=true"]])
def test_focus_favours_episodes_whose_goal_moved_until_they_are_overwritten(overrides):
    trainer = trainer_for("env=point_goal", "replay.her_focus=5", "replay.capacity=28", *overrides)
    slides(trainer, [0.5, 0, 0.05, 0.2])  # The target's radius is 0.1.
    assert shares(trainer) == pytest.approx(np.array([5, 1, 1, 5]) / 12, abs=0.01)
    slides(trainer, [0, 0.5, 0.5])
    assert shares(trainer) == pytest.approx(np.array([1, 5, 5, 5]) / 16, abs=0.01)


def test_a_goal_that_moves_pays_by_the_one_pursued_and_bootstraps_with_the_later_one():
    trainer, _, log = collected(f"{HABITS}:DriftingGoal", "replay.her_fraction=0")
    for batch, at, row in trained_steps(trainer, batches=5):
        time = log[row]["time"]
        steps = min(3, 40 - time)
        assert (batch.goal[at][0], batch.next_goal[at][0]) == (time, time + steps)
        assert batch.returns[at] == sum((time + k) / 2**k for k in range(steps))


def test_a_future_goal_is_never_the_steps_own_start():
    trainer, _, log = collected(f"{PROBES}:PointGoal", "replay.her_fraction=1")
    row_of = {entry["achieved_goal"].tobytes(): row for row, entry in enumerate(log)}
    gaps = {row_of[x.goal[at].numpy().tobytes()] - row for x, at, row in trained_steps(trainer, 20)}
    assert min(gaps) == 1


def bonuses(trainer, steps=1):
    """What the learner adds to each step's target, and whether that step moves the goal."""
    batch, windows = trainer.replay.sample()
    rows = np.array([row + t for row, n, _ in zip(*windows, strict=True) for t in range(n)])
    achieved, y = trainer.replay.store.data["achieved_goal"], torch.zeros(len(rows))
    transitions = trainer.learner._transitions(batch, steps)
    for added in trainer.learner.added.values():
        y = added.for_target(transitions, None, y)
    return y.numpy(), (achieved[rows + 1] != achieved[rows]).any(axis=1)


SEEKING = "env=point_goal", "replay.her_focus=5", "algo.n_step=1", "replay.batch_size=64"


def test_moving_the_goal_earns_a_bonus_that_is_zero_on_average_and_fades():
    slides(trainer := trainer_for(*SEEKING), [0.5, *[0] * 9])
    bonus, moves = bonuses(trainer)
    assert bonus[moves].min() > 0.5 > 0 > bonus[~moves].max()
    assert bonus.mean() == pytest.approx(0, abs=1e-6)
    assert not bonuses(trainer, 200_000)[0].any()


@pytest.mark.parametrize(
    ("distances", "overrides"),
    [([0.5] * 9 + [0], []), ([0] * 10, []), ([0.5, 0, 0], ["replay.her_focus=1"])],
)
def test_there_is_no_bonus_where_moves_are_usual_or_absent_or_not_sought(distances, overrides):
    slides(trainer := trainer_for(*SEEKING, *overrides), distances)
    assert not bonuses(trainer)[0].any()


def test_a_goal_far_away_is_learnt_with_as_much_weight_as_a_near_one():
    assert not decided("env=point_goal")[0].algo.value_weighting
    trainer, _, _ = collected(f"{PROBES}:PointGoal", "algo.value_weighting=false")
    transitions = trainer.learner._transitions(batch := trainer.replay.sample()[0], 1)
    learner = trainer.learner
    loss = learner.online.critic_loss(transitions, learner.target, learner.rng)
    learner._step_critic(transitions, loss, report=False)
    torch.testing.assert_close(transitions.weight, batch.weight)


class Trembling(PointGoal):
    """Its first reading trembles, and in every tenth episode it really moves."""

    episodes = 0

    def reset(self, **kwargs):
        self.episodes += 1
        return super().reset(**kwargs)

    def _observe(self):
        obs = super()._observe()
        obs["observation"][0] = self.np_random.normal(0, 1e-5 if self.episodes % 10 else 1)
        return obs


def test_the_rare_moves_of_an_object_set_its_scale():
    trainer = trainer_for(f"env={__name__}:Trembling", "replay.her=true", "train.warmup_steps=900")
    collect(trainer, 800)
    assert 1 / trainer.learner.net.inputs.scaler.scale.max() > 0.01
