"""Several choices, masks, mixed actions and SAC, against a slow sum that tries every action."""

import dataclasses
import itertools

import numpy as np
import pytest
import torch
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from rtd3.nets.policy_net import Sizes
from rtd3.spaces.choices import Choices
from tests.support import reference
from tests.support.reference import OBS, Weights
from tests.support.runs import learner_for

COUNTS, OPTIONS = (3, 2, 2), [range(3), range(3, 5), range(5, 7)]
COMMON = "model.initial_state=learned", "model.prev_reward=true", "algo.prediction_weight=0"


def make(sizes, *overrides):
    learner = learner_for(sizes, *COMMON, "algo.policy_delay=1", *overrides)
    reference.scramble(learner)
    rng, data = np.random.default_rng(1), reference.episodes(16, discrete=False)
    for i, episode in enumerate(data if sizes.choices else ()):
        picks = np.array([[rng.choice(x) for x in OPTIONS] for _ in episode.obs])
        codes = np.eye(7, dtype=np.float32)[picks].sum(axis=1)
        actions = np.hstack([episode.actions[:, : sizes.continuous], codes[:-1]])
        masks = (codes > 0) | (rng.random(codes.shape) < 0.5)
        data[i] = dataclasses.replace(episode, actions=actions, masks=masks)
    return learner, data, Weights(learner)


def best_legal(value, mask):
    every = map(list, itertools.product(*OPTIONS))
    return max((picks for picks in every if mask[picks].all()), key=lambda x: value(x).item())


def centred(values, picks):
    return sum(values[i] - values[list(x)].mean() for i, x in zip(picks, OPTIONS, strict=True))


def test_r2d2_takes_the_best_legal_combination_as_its_next_action():
    r2d2, data, weights = make(Sizes(OBS, 7, 0, Choices(COUNTS), True), "model.reward_head=true")
    metrics = r2d2.update(reference.batch_of(data), report=True).metrics
    unit = reference.value_unit(data)

    def head(which, *where):
        out = weights.mlp(f"{which}.head", weights.features(f"{which}.encoder", *where))
        return out[8:], lambda x: out[0] + 0.2 * (centred(out[1:8], x) + out[8:][x].sum().detach())

    def chosen(episode, start, t):
        return head("online", episode, start, t)[1](np.flatnonzero(episode.actions[t]))

    critic_loss = reward_loss = bitten = 0
    for _, episode, start, t, share in reference.weighted_steps(data, chosen):
        rewards, later, discount = reference.n_step(episode, t)
        next_values = head("online", episode, start, later)[1]
        best = best_legal(next_values, episode.masks[later])
        bitten += best != best_legal(next_values, np.ones(7, bool))
        target = rewards / unit + discount * head("target", episode, start, later)[1](best).item()
        (paid, value), picks = head("online", episode, start, t), np.flatnonzero(episode.actions[t])
        critic_loss += share * (value(picks) - target) ** 2
        reward_loss += share * (paid[picks].sum() - float(episode.rewards[t]) / unit / 0.2) ** 2
    assert bitten  # Otherwise a target without masks would pass too.
    assert metrics["loss/critic"].item() == pytest.approx(critic_loss.item(), rel=1e-4)
    weights.assert_gradients(critic_loss + reward_loss, r2d2.optimisers["critic"], r2d2)


@pytest.mark.parametrize("reward_head", [False, True])
def test_mixed_actions_match_a_step_by_step_calculation(reward_head):
    sizes = Sizes(OBS, 9, 0, Choices(COUNTS), True)
    learner, data, before = make(sizes, "algo.target_noise=0", f"model.reward_head={reward_head}")
    metrics = learner.update(reference.batch_of(data), report=True).metrics
    after, unit = Weights(learner), reference.value_unit(data)

    def critic(w, which, k, seen, numbers, picks):
        """The value without the step's reward, and that reward."""
        hidden = w.critic_hidden(f"{which}.critics", k, seen, numbers, False)
        added = hidden @ w.w[f"{which}.options.weight"][k] + w.w[f"{which}.options.bias"][k, 0]
        rest = w.critic_layer(f"{which}.critics", k, 2, hidden)[0] + 0.2 * centred(added, picks)
        if not reward_head:
            return rest, 0 * rest
        paid = w.critic_layer(f"{which}.critics", k, 3, hidden)[0] + centred(added[7:], picks)
        return rest, 0.2 * paid

    def chosen(episode, start, t):
        seen = before.features("online.actor_encoder", episode, start, t)
        taken = torch.tensor(episode.actions[t, :2]), np.flatnonzero(episode.actions[t, 2:])
        return sum(sum(critic(before, "online", k, seen, *taken)) for k in (0, 1)) / 2

    critic_loss = reward_loss = actor_loss = 0
    for _, episode, start, t, share in reference.weighted_steps(data, chosen):
        rewards, later, discount = reference.n_step(episode, t)
        seen = before.features("target.actor_encoder", episode, start, later)
        out = before.mlp("target.actor", seen)
        picks = best_legal(lambda x, out=out: out[2:][x].sum(), episode.masks[later])
        next_q = min(sum(critic(before, "target", k, seen, out[:2].tanh(), picks)) for k in (0, 1))
        seen = before.features("online.actor_encoder", episode, start, t)
        taken = torch.tensor(episode.actions[t, :2]), np.flatnonzero(episode.actions[t, 2:])
        for k in 0, 1:
            rest, paid = critic(before, "online", k, seen, *taken)
            target = rewards / unit + discount * next_q.item()
            critic_loss += share * (rest + paid.detach() - target) ** 2
            reward_loss += (
                share * reward_head * ((paid - float(episode.rewards[t]) / unit) / 0.2) ** 2
            )

        out = before.mlp("online.actor", seen.detach())
        given = after, "online", 0, seen.detach(), out[:2].tanh()
        picks = best_legal(lambda x, given=given: sum(critic(*given, x)), episode.masks[t])
        chances = out[2:].exp() * torch.tensor(episode.masks[t])
        naming = -sum(
            (chances[i] / chances[list(x)].sum()).log() for i, x in zip(picks, OPTIONS, strict=True)
        )
        saturation = (out[:2].abs() - 2.5).relu().square().sum()
        actor_loss += share * (saturation - sum(critic(*given, picks)) + 0.1 * naming / 3)

    assert metrics["loss/critic"].item() == pytest.approx(critic_loss.item(), rel=1e-4)
    assert metrics["loss/actor"].item() == pytest.approx(actor_loss.item(), rel=1e-4)
    before.assert_gradients(critic_loss + reward_loss, learner.optimisers["critic"], learner)
    before.assert_gradients(actor_loss, learner.optimisers["actor"], learner)


@pytest.mark.parametrize("lower", [0, 1])
def test_sac_matches_a_step_by_step_calculation(lower):
    sac, data, _ = make(Sizes(OBS, 3), "algo=sac")
    sac.online.critics.bias2.data[lower] -= 10  # The actor must follow that critic.
    before = Weights(sac)
    metrics = sac.update(reference.batch_of(data), report=True).metrics
    after, unit = Weights(sac), reference.value_unit(data)
    generator, shape = torch.Generator().manual_seed(5), (sum(n for *_, n in reference.WINDOWS), 3)
    next_noise, noise = (torch.randn(shape, generator=generator) for _ in range(2))
    log_temperature = before.w["online.temperature.log"][0]
    temperature = log_temperature.exp().item()

    def draw(seen, noise):
        mean, spread = before.mlp("online.actor", seen.detach()).chunk(2)
        deviation, squash = (3.5 * spread.tanh() - 1.5).exp(), TanhTransform(cache_size=1)
        action = squash(mean + deviation * noise)
        density = TransformedDistribution(Normal(mean, deviation), [squash], validate_args=False)
        return action, density.log_prob(action).sum(), mean

    critic_loss = actor_loss = temperature_loss = 0
    steps = reference.weighted_steps(data, before.mean_critic("actor_encoder"))
    for b, episode, start, t, share in steps:
        rewards, later, discount = reference.n_step(episode, t)
        seen = before.features("online.actor_encoder", episode, start, later)
        action, log_density, _ = draw(seen, next_noise[reference.row_of(t - start, b)])
        seen = before.features("target.actor_encoder", episode, start, later)
        lowest = min(before.critic("target.critics", k, seen, action, False) for k in (0, 1))
        target = rewards / unit + discount * (lowest - temperature * log_density).item()
        seen = before.features("online.actor_encoder", episode, start, t)
        for k in 0, 1:
            q = before.critic("online.critics", k, seen, torch.tensor(episode.actions[t]), False)
            critic_loss += share * (q - target) ** 2
        action, log_density, mean = draw(seen, noise[reference.row_of(t - start, b)])
        value = min(after.critic("online.critics", k, seen.detach(), action, False) for k in (0, 1))
        saturation = (mean.abs() - 2.5).relu().square().sum()
        actor_loss += share * (temperature * log_density - value + saturation)
        temperature_loss -= share * log_temperature * (log_density.item() - 3)

    for name, loss in {
        "critic": critic_loss,
        "actor": actor_loss,
        "temperature": temperature_loss,
    }.items():
        assert metrics[f"loss/{name}"].item() == pytest.approx(loss.item(), rel=1e-4)
        before.assert_gradients(loss, sac.optimisers[name], sac)
