"""Lambda returns and the effect model, against a slow sum."""

import math

import pytest
import torch

from rtd3.learner.schedules import trace_decay_at
from rtd3.nets.policy_net import Sizes
from tests.support import reference
from tests.support.reference import ACTIONS, OBS, Weights
from tests.support.runs import learner_for, settings_for, sizes_of

COMMON = "model.prev_reward=true", "algo.prediction_weight=0", "algo.target_noise=0"


@pytest.mark.parametrize("decay", [0.8, 1])
@pytest.mark.parametrize("discrete", [False, True])
def test_a_return_follows_the_window_as_far_as_its_actions_are_like_the_policys(
    discrete, decay, monkeypatch
):
    monkeypatch.setattr(reference, "N_STEP", 1)
    own = "model.reward_head=true", "algo.critics=1", f"algo.trace_decay={decay}"
    learner = learner_for(sizes_of(OBS, ACTIONS, discrete=discrete), *COMMON, *own)
    reference.scramble(learner)
    data, w = reference.episodes(16, discrete), Weights(learner)
    errors, unit = learner.update(reference.batch_of(data)).errors[0], reference.value_unit(data)

    def value(which, where, action):
        if discrete:
            out = w.mlp(f"{which}.head", w.features(f"{which}.encoder", *where))
            return out[0] + 0.2 * (out[1:4] - out[1:4].mean() + out[4:]) @ action
        seen = w.features(f"{which}.actor_encoder", *where)
        hidden = w.critic_hidden(f"{which}.critics", 0, seen, action, False)
        rest, reward = (w.critic_layer(f"{which}.critics", 0, i, hidden)[0] for i in (2, 3))
        return rest + 0.2 * reward

    def policy(where):
        if discrete:
            return max(torch.eye(3).double(), key=lambda x: value("online", where, x))
        return w.mlp("target.actor", w.features("target.actor_encoder", *where)).tanh()

    def target(episode, start, t, end):
        reward, later, discount = reference.n_step(episode, t)
        action = policy(where := (episode, start, later))
        ahead = value("target", where, action).item()
        if later < end:
            gap = (torch.tensor(episode.actions[later]) - action).square().mean().item()
            share = decay * (0.6 ** bool(gap) if discrete else math.exp(-gap / (2 * 0.7**2)))
            ahead = (1 - share) * ahead + share * target(episode, start, later, end)
        return reward / unit + discount * ahead

    expected = [
        value("online", (episode, start, t), torch.tensor(episode.actions[t]).double()).item()
        - target(episode, start, t, start + reference.WINDOWS[b][2])
        for b, episode, start, t, _ in reference.trained_steps(data)
    ]
    assert errors.tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("horizon", "steps", "decay"),
    [(20, 10**9, 0), (40, 10**9, 0.5), (40, 5000, 0.75), (1000, 10**9, 0.9), (20, 0, 0)],
)
def test_returns_are_longer_for_a_far_horizon_and_early_in_a_run(horizon, steps, decay):
    found = trace_decay_at(settings_for().algo, 1 - 1 / horizon, steps)
    assert found == pytest.approx(decay, abs=1e-4)


def test_the_critics_read_the_effect_and_only_its_prediction_trains_it():
    own = "model.effect_size=5", "algo.critics=1", "algo.policy_delay=1"
    td3 = learner_for(Sizes(OBS, ACTIONS), *COMMON, *own, "model.initial_state=learned")
    reference.scramble(td3)
    data, before = reference.episodes(16, discrete=False), Weights(td3)
    td3.update(reference.batch_of(data))
    after, unit = Weights(td3), reference.value_unit(data)

    def effect(w, which, seen, action):
        u, v = w.mlp(f"{which}.critics.effect", seen, layer_norm=True).chunk(2)
        return u + v * (action @ w.w[f"{which}.critics.effect.embedding"])

    def value(w, which, seen, action, through_effect=False):
        read = effect(w, which, seen, action)
        both = torch.cat([action, read if through_effect else read.detach()])
        return w.critic(f"{which}.critics", 0, seen, both, False)

    def taken(episode, start, t):
        seen = before.features("online.actor_encoder", episode, start, t)
        return before, "online", seen, torch.tensor(episode.actions[t]).double()

    steps = reference.weighted_steps(data, lambda *where: value(*taken(*where)))
    guesses = torch.stack([before.linear("effect.linear", effect(*taken(*x[1:4]))) for x in steps])
    changes = torch.stack([before.inputs(x[1], x[3] + 1)[OBS : 2 * OBS] for x in steps])
    weights = reference.explained(guesses, changes)
    misses = (guesses - changes).square() @ weights / weights.sum()

    loss = actor_loss = 0
    for (_, episode, start, t, share), miss in zip(steps, misses, strict=True):
        rewards, later, discount = reference.n_step(episode, t)
        seen = before.features("target.actor_encoder", episode, start, later)
        ahead = value(before, "target", seen, before.mlp("target.actor", seen).tanh()).item()
        error = value(*taken(episode, start, t)) - rewards / unit - discount * ahead
        loss += share * (error**2 + 3 * miss)
        raw = before.mlp("online.actor", seen := taken(episode, start, t)[2].detach())
        saturation = (raw.abs() - 2.5).relu().square().sum()
        actor_loss += share * (saturation - value(after, "online", seen, raw.tanh(), True))
    before.assert_gradients(loss, td3.optimisers["critic"], td3)
    before.assert_gradients(actor_loss, td3.optimisers["actor"], td3)
