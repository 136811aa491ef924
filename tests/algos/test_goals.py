"""A value is judged by its step's goal, and its target by the goal at the bootstrap step."""

import dataclasses

import pytest
import torch

from rtd3.algos.r2d2 import unsquash
from tests.support import reference
from tests.support.reference import ACTIONS, OBS, Weights
from tests.support.runs import learner_for, sizes_of


@pytest.mark.parametrize("discrete", [False, True])
def test_the_errors_with_moving_goals_match_a_step_by_step_calculation(discrete):
    sizes = sizes_of(OBS, ACTIONS, 2, discrete)
    algorithm = learner_for(sizes, "model.prev_reward=true", "algo.target_noise=0")
    net = algorithm.net
    reference.scramble(algorithm)
    net.goal_scaler.mean.fill_(1), net.goal_scaler.scale.fill_(0.5)
    data, weights = reference.episodes(16, discrete), Weights(algorithm)
    goals = torch.randn(2, sum(n for *_, n in reference.WINDOWS), 2)
    batch = dataclasses.replace(reference.batch_of(data), goal=goals[0], next_goal=goals[1])
    learned = algorithm.update(batch, report=True)
    errors, encoder = (
        learned.errors,
        "encoder" if discrete else "actor_encoder",
    )

    def values(which, features):
        output = weights.mlp(f"{which}.head", features)
        return output[0] + output[1:] - output[1:].mean()

    chosen, guesses, outcomes = [], [], []
    for row, (_, episode, start, t, _) in enumerate(reference.trained_steps(data)):

        def seen(which, step, goal, where=(episode, start), at=row):
            features = weights.features(f"{which}.{encoder}", *where, step)
            return torch.cat([features, (goal[at] - 1) * 0.5])

        rewards, later, discount = reference.n_step(episode, t)
        rewards, action = rewards / reference.value_unit(data), torch.tensor(episode.actions[t])
        now, after = seen("online", t, goals[0]), seen("target", later, goals[1])
        if discrete:
            best = values("online", seen("online", later, goals[1])).argmax()
            target = rewards + discount * unsquash(values("target", after)[best])
            value = unsquash(values("online", now)[action.argmax()])
            chosen.append(values("online", now)[action.argmax()])
            expected = [(0.5 / (value.abs() + 1).sqrt() + 1e-3) * (value - target)]
        else:
            next_action = weights.mlp("target.actor", after).tanh()
            next_q = min(
                weights.critic("target.critics", k, after, next_action, False) for k in (0, 1)
            )
            q = [weights.critic("online.critics", k, now, action, False) for k in (0, 1)]
            chosen.append(sum(q) / 2)
            expected = [value - rewards - discount * next_q for value in q]
        assert errors[:, row].tolist() == pytest.approx([x.item() for x in expected], abs=1e-3)
        guesses.append(weights.linear("prediction.linear", torch.cat([now[:-2], action])))
        outcomes.append(weights.outcome(data, episode, t))
    # The reward depends on the goal, which the predictor never sees, so it is left out.
    steps = reference.weighted_steps(data, lambda *_: chosen.pop(0))
    explained = reference.explained(torch.stack(guesses), torch.stack(outcomes))
    prediction = sum(
        step[-1] * weights.miss(guess, outcome, 0.3, 0, explained)
        for step, guess, outcome in zip(steps, guesses, outcomes, strict=True)
    )
    assert learned.metrics["loss/prediction"].item() == pytest.approx(prediction.item(), rel=1e-4)
