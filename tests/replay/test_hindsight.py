"""Rule 10, and relabelled rewards against the environment's own."""

import numpy as np
import pytest
import torch

import rtd3
from rtd3.replay.windows import gather
from tests.support.runs import ENVS, HABITS, PROBES, agent_for, quick


def collected(env, *overrides):
    """An agent after 200 steps, and what its environment gave at each row of the store."""
    agent = agent_for(
        f"env={env}",
        "env.kwargs.radius=0.3",
        "replay.her=true",
        "algo.gamma=0.5",
        "algo.n_step=3",
        *overrides,
    )
    env, log = agent.envs[0], []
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
    for _ in range(200):
        agent.collect()
    log[-1]["end"] = True
    return agent, env.unwrapped, log


def trained_steps(agent, batches):
    for _ in range(batches):
        batch, windows = agent.replay.sample()
        for t, b in batch.mask.nonzero().tolist():
            yield batch, (t, b), windows.rows[b] + t


@pytest.mark.parametrize(
    "name",
    [
        f"{PROBES}:PointGoal",
        *(f"{ENVS}:{n}" for n in ("OneGoalAtATime", "MisleadingShapes", "ReadsInfo", "EndsAtGoal")),
    ],
)
def test_every_reward_and_termination_in_a_return_is_the_environments_own_for_the_new_goal(name):
    agent, env, log = collected(name, "env.wrappers=[RecordEpisodeStatistics]")
    discounts = set()
    for batch, at, row in trained_steps(agent, batches=25):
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


@pytest.mark.parametrize("strategy", ["future", "final", "episode"])
def test_goals_come_from_where_the_strategy_says(strategy):
    agent, _, log = collected(f"{PROBES}:PointGoal", f"replay.her_strategy={strategy}")
    row_of = {entry["achieved_goal"].tobytes(): row for row, entry in enumerate(log)}
    real, sources = 0, []
    for batch, at, row in trained_steps(agent, batches=60):
        goal = batch.goal[at].numpy()
        if np.array_equal(goal, log[row]["desired_goal"]):
            real += 1
        else:
            source = row_of[goal.tobytes()]
            assert source // 41 == row // 41  # An episode takes 41 rows.
            sources.append(
                "final" if log[source]["end"] else "later" if source > row else "earlier"
            )
    expected = {
        "final": {"final"},
        "future": {"final", "later"},
        "episode": {"final", "later", "earlier"},
    }
    assert set(sources) == expected[strategy]
    assert real / (real + len(sources)) == pytest.approx(0.2, abs=0.04)


def test_the_goal_changes_the_action_and_never_the_state():
    agent, env, _ = collected(f"{PROBES}:PointGoal")
    obs, _ = env.reset(seed=0)
    policies, goals = [agent.policy(), agent.policy()], [np.zeros(3), np.ones(3)]
    actions = [
        policy.act(obs | {"desired_goal": goal})
        for policy, goal in zip(policies, goals, strict=True)
    ]
    assert not np.allclose(*actions)
    assert np.array_equal(*(policy._memory.states[0] for policy in policies))


def test_relabelling_leaves_the_history_as_it_was_stored():
    agent, _, _ = collected(f"{PROBES}:PointGoal")
    replay = agent.replay
    batch, windows = replay.sample()
    plain = gather(replay.store, windows, replay.burn_in, replay.n_step, replay.gamma)
    assert all(
        torch.equal(getattr(batch, name), getattr(plain, name))
        for name in ("obs", "state", "action")
    )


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


def slides(agent, distances):
    """An episode for each distance, by which its achieved goal leaves its start and comes back."""
    replay, zeros = agent.replay, np.zeros(3, np.float32)
    store = replay.store
    obs, state = np.zeros(store.obs_size), np.zeros(store.states.shape[1], np.float32)
    for distance in distances:
        store.begin(0, obs)
        for step in range(7):
            if step:
                store.add(0, state, zeros, -1, obs, False, step == 6)
            goals = {"achieved_goal": np.eye(3)[0] * distance * (step == 1), "desired_goal": zeros}
            replay.hindsight.record(store.latest_row(0), goals, {})
        replay.ended(0)


def shares(agent):
    """Of the trained steps, for each episode of seven rows."""
    windows = agent.replay.sampler.sample(40_000)
    return np.bincount(windows.rows // 7, windows.lengths) / windows.lengths.sum()


@pytest.mark.parametrize("overrides", [[], ["model.lstm=false"], ["replay.prioritized=true"]])
def test_focus_favours_episodes_whose_goal_moved_until_they_are_overwritten(overrides):
    agent = agent_for("env=point_goal", "replay.her_focus=5", "replay.capacity=28", *overrides)
    slides(agent, [0.5, 0, 0.05, 0.2])  # The target's radius is 0.1.
    assert shares(agent) == pytest.approx(np.array([5, 1, 1, 5]) / 12, abs=0.01)
    slides(agent, [0, 0.5, 0.5])
    assert shares(agent) == pytest.approx(np.array([1, 5, 5, 5]) / 16, abs=0.01)


def test_a_goal_that_moves_pays_by_the_one_pursued_and_bootstraps_with_the_later_one():
    agent, _, log = collected(f"{HABITS}:DriftingGoal", "replay.her_fraction=0")
    for batch, at, row in trained_steps(agent, batches=5):
        time = log[row]["time"]
        steps = min(3, 40 - time)
        assert (batch.goal[at][0], batch.next_goal[at][0]) == (time, time + steps)
        assert batch.returns[at] == sum((time + k) / 2**k for k in range(steps))


def test_a_future_goal_is_never_the_steps_own_start():
    agent, _, log = collected(f"{PROBES}:PointGoal", "replay.her_fraction=1")
    row_of = {entry["achieved_goal"].tobytes(): row for row, entry in enumerate(log)}
    gaps = {row_of[x.goal[at].numpy().tobytes()] - row for x, at, row in trained_steps(agent, 20)}
    assert min(gaps) == 1
