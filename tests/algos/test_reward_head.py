"""A value is a reward, which only the rewards train, plus the rest."""

import pytest
import torch

from tests.support import reference
from tests.support.reference import ACTIONS, OBS, Weights
from tests.support.runs import collect, learner_for, sizes_of, trainer_for


@pytest.mark.parametrize("discrete", [False, True])
def test_the_losses_and_gradients_match_a_step_by_step_calculation(discrete):
    learner = learner_for(
        sizes_of(OBS, ACTIONS, discrete=discrete),
        *("model.reward_head=true", "model.prev_reward=true", "algo.prediction_weight=0"),
        *("algo.target_noise=0", "algo.critics=1", "algo.policy_delay=1"),
    )
    reference.scramble(learner)
    data, before = reference.episodes(16, discrete), Weights(learner)
    learner.update(reference.batch_of(data))
    after, unit = Weights(learner), reference.value_unit(data)

    def parts(weights, which, features, action):
        """The rest, and the reward's output."""
        if discrete:
            output = weights.mlp(f"{which}.head", features)
            advantages = output[1:4] - output[1:4].mean()
            return output[0] + 0.2 * advantages @ action, output[4:] @ action
        hidden = weights.critic_hidden(f"{which}.critics", 0, features, action, False)
        return [weights.critic_layer(f"{which}.critics", 0, i, hidden)[0] for i in (2, 3)]

    def value(*given):
        rest, reward = parts(*given)
        return rest + 0.2 * reward

    def taken(episode, start, t):
        seen = before.features(f"online.{'' if discrete else 'actor_'}encoder", episode, start, t)
        return value(before, "online", seen, torch.tensor(episode.actions[t]).double())

    loss = actor_loss = 0
    for _, episode, start, t, share in reference.weighted_steps(data, taken):
        rewards, later, discount = reference.n_step(episode, t)
        now, online_later, target_later = (
            before.features(f"{which}.{'' if discrete else 'actor_'}encoder", episode, start, step)
            for which, step in (("online", t), ("online", later), ("target", later))
        )
        if discrete:
            best = max(
                torch.eye(3).double(), key=lambda x: value(before, "online", online_later, x)
            )
        else:
            best = before.mlp("target.actor", target_later).tanh()
            raw = before.mlp("online.actor", now.detach())
            penalty = (raw.abs() - 2.5).relu().square().sum()
            actor_loss += share * (penalty - value(after, "online", now.detach(), raw.tanh()))
        target = rewards / unit + discount * value(before, "target", target_later, best).item()
        rest, reward = parts(before, "online", now, torch.tensor(episode.actions[t]).double())
        loss += share * (rest + 0.2 * reward.item() - target) ** 2
        loss += share * (reward - float(episode.rewards[t]) / unit / 0.2) ** 2
    before.assert_gradients(loss, learner.optimisers["critic"], learner)
    if not discrete:
        before.assert_gradients(actor_loss, learner.optimisers["actor"], learner)


def test_under_hindsight_it_learns_the_reward_for_the_new_goal():
    trainer = trainer_for("env=point_goal", "algo.n_step=1", "replay.batch_size=50")
    collect(trainer, 100)
    batch, _ = trainer.replay.sample()
    assert torch.equal(batch.judged_reward, batch.returns)
    assert batch.judged_reward.tolist() != batch.reward.tolist()
