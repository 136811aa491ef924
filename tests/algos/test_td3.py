"""Windows, burn-in, the target's history, the judged action and whole TD3, against a slow sum."""

import copy
import dataclasses

import numpy as np
import pytest
import torch

from rtd3.algos.unroll import target_features, unroll
from rtd3.nets.policy_net import Sizes
from rtd3.replay import mixture
from tests.support import reference
from tests.support.reference import ACTIONS, OBS, Weights
from tests.support.runs import collect, learner_for, settings_for, trainer_for


def make(*overrides):
    td3 = learner_for(
        Sizes(OBS, ACTIONS), "model.initial_state=learned", "model.prev_reward=true", *overrides
    )
    reference.scramble(td3)
    data = reference.episodes(16 * len(td3.online.encoders), discrete=False)
    return td3, data, reference.batch_of(data)


@pytest.mark.parametrize(
    ("shared", "layer_norm", "critics", "pessimism", "penalty", "gain"),
    [(True, False, 2, 1, 0, 1), (False, True, 3, 0.3, 0.05, 2), (True, False, 1, 1, 0, 1)],
)
def test_an_updates_losses_and_gradients_match_a_step_by_step_calculation(
    shared, layer_norm, critics, pessimism, penalty, gain
):
    td3, data, batch = make(
        *(
            f"model.shared_encoder={shared}",
            f"model.layer_norm={layer_norm}",
            f"algo.critics={critics}",
            f"model.action_gain={gain}",
            f"algo.dynamics_weight={gain - 1}",
            f"algo.pessimism={pessimism}",
            f"algo.action_penalty={penalty}",
        ),
        *(
            "algo.policy_delay=1",
            "algo.target_noise=0.6",
            "algo.target_noise_clip=0.4",
            "algo.prediction_weight=0.7",
        ),
    )
    before = Weights(td3)
    metrics = td3.update(batch, report=True).metrics
    after, unit = Weights(td3), reference.value_unit(data)
    noise = 0.6 * torch.randn(
        len(batch.action), ACTIONS, generator=torch.Generator().manual_seed(5)
    )
    # Which encoder the critics read, and which half of a stored state is whose.
    encoder, for_actor, for_critics = (
        ("actor_encoder", slice(16), slice(16))
        if shared
        else ("critic_encoder", slice(16), slice(16, 32))
    )

    critic_loss = actor_loss = dynamics_loss = 0
    steps = reference.weighted_steps(
        data, before.mean_critic(encoder, layer_norm, for_critics, gain)
    )
    for b, episode, start, t, share in steps:
        rewards, later, discount = reference.n_step(episode, t)
        next_seen = before.features(f"target.{encoder}", episode, start, later, for_critics)
        next_action = before.mlp(
            "target.actor",
            before.features("target.actor_encoder", episode, start, later, for_actor),
            layer_norm,
        ).tanh()
        next_action = (next_action + noise[reference.row_of(t - start, b)].clamp(-0.4, 0.4)).clamp(
            -1, 1
        )
        values = [
            before.critic("target.critics", k, next_seen, gain * next_action, layer_norm).item()
            for k in range(critics)
        ]
        next_q = pessimism * min(values) + (1 - pessimism) * sum(values) / critics
        seen = before.features(f"online.{encoder}", episode, start, t, for_critics)
        action = gain * torch.tensor(episode.actions[t])
        for k in range(critics):
            q = before.critic("online.critics", k, seen, action, layer_norm)
            if "dynamics" in td3.added:
                hidden = before.critic_hidden("online.critics", k, seen, action, layer_norm)
                guess = before.linear("dynamics.linear", hidden)
                dynamics_loss += share * before.miss(
                    guess, before.outcome(data, episode, t), 1, 0.3
                )
            critic_loss += share * (q - (rewards / unit + discount * next_q)) ** 2

        # The actor steps after the critics, against the first of them.
        unbounded = before.mlp(
            "online.actor",
            before.features("online.actor_encoder", episode, start, t, for_actor),
            layer_norm,
        )
        value = after.critic(
            "online.critics", 0, seen.detach(), gain * unbounded.tanh(), layer_norm
        )
        actor_loss += share * ((unbounded.abs() - 2.5).relu().square().sum() - value)
        actor_loss += share * penalty * unbounded.dot(unbounded)

    prediction_loss = before.prediction_loss(f"online.{encoder}", data, steps, for_critics)
    expected = {"critic": critic_loss, "actor": actor_loss, "prediction": prediction_loss}
    for name, loss in expected.items():
        assert metrics[f"loss/{name}"].item() == pytest.approx(loss.item(), rel=1e-4)
    loss = critic_loss + 0.7 * prediction_loss + (gain - 1) * dynamics_loss
    before.assert_gradients(loss, td3.optimisers["critic"], td3)
    before.assert_gradients(actor_loss, td3.optimisers["actor"], td3)


def test_curiosity_raises_a_steps_target_by_how_much_worse_than_usual_it_is_predicted():
    (plain, data, batch), (curious, _, _) = (
        make("algo.dynamics_weight=1", f"algo.curiosity={x}") for x in (0, 0.4)
    )
    weights, misses = Weights(plain), {}
    for b, episode, start, t, _ in reference.trained_steps(data):
        seen = weights.features("online.actor_encoder", episode, start, t)
        action = torch.tensor(episode.actions[t])
        hidden = weights.critic_hidden("online.critics", 0, seen, action, False)
        guess = weights.linear("dynamics.linear", hidden)[:-1]
        misses[t - start, b] = torch.dist(guess, weights.inputs(episode, t + 1)[: 2 * OBS]).item()
    usual = sum(misses.values()) / len(misses)
    raised = plain.update(batch, steps=1).errors - curious.update(batch, steps=1).errors
    for row, miss in enumerate(misses.values()):
        assert raised[:, row].tolist() == pytest.approx([0.4 * (miss / usual - 1)] * 2, abs=1e-4)


def test_padding_changes_no_loss():
    td3, _, batch = make("algo.policy_delay=1", "algo.dynamics_weight=1", "algo.curiosity=0.3")
    last = [reference.row_of(n - 1, b) for b, (*_, n) in enumerate(reference.WINDOWS)]
    time = np.arange(len(batch.obs["vector"]))[:, None]
    unused = (time < batch.begin) | (time > batch.burn_in + batch.bootstrap[last] // len(last))
    spoilt = {name: getattr(batch, name).clone() for name in ("prev_action", "prev_reward")}
    vector = batch.obs["vector"].clone()
    for values in (vector, *spoilt.values()):
        values[unused] = 99.0
    twin, _, _ = make("algo.policy_delay=1", "algo.dynamics_weight=1", "algo.curiosity=0.3")
    clean = td3.update(batch, report=True, steps=1).metrics
    dirty = twin.update(
        dataclasses.replace(batch, obs={"vector": vector}, **spoilt), report=True, steps=1
    ).metrics
    assert unused.sum() > 10
    torch.testing.assert_close(
        *({k: v for k, v in x.items() if k != "state/drift"} for x in (clean, dirty))
    )


def test_burn_in_is_read_by_both_encoders_and_carries_no_gradient():
    td3, _, batch = make()
    inputs = torch.randn(*batch.obs["vector"].shape[:2], td3.net.inputs.size, requires_grad=True)
    features, _ = unroll(td3.online.critic_encoder, inputs, batch.state, batch, batch.places)
    (gradient,) = torch.autograd.grad(features.sum(), inputs)
    assert not gradient[: batch.burn_in].any()

    other = inputs.detach().clone()
    other[batch.burn_in - 1] += 1
    has_burn_in = (batch.begin < batch.burn_in).tolist()
    firsts = [reference.row_of(0, b) for b in range(len(has_burn_in))]
    online = [
        unroll(td3.online.critic_encoder, x, batch.state, batch, batch.places)[0][firsts]
        for x in (inputs, other)
    ]
    target = [
        target_features(td3.target.critic_encoder, x, batch.state, batch)[firsts]
        for x in (inputs, other)
    ]
    for a, b in (online, target):
        assert (a != b).any(dim=1).tolist() == has_burn_in


def test_the_judged_action_never_enters_the_recurrence():
    seen = []
    for sign in (1, -1):
        td3, _, batch = make("algo.policy_delay=1", "model.shared_encoder=false")
        seen.append([])
        for networks in (td3.online, td3.target):
            for encoder in (networks.actor_encoder, networks.critic_encoder):
                encoder.at = lambda *given, at=encoder.at: seen[-1].append(given[1]) or at(*given)
        td3.update(dataclasses.replace(batch, action=sign * batch.action))
    assert seen[0]
    torch.testing.assert_close(*seen)


def test_the_actor_and_the_targets_move_once_per_policy_delay_and_by_tau():
    td3, _, batch = make("algo.policy_delay=3", "algo.tau=0.25")
    for update in range(1, 7):
        old = copy.deepcopy(td3.modules.state_dict())
        td3.update(batch)
        new = td3.modules.state_dict()
        for name in (name for name in old if name.startswith("target.")):
            online = name.replace("target.", "online.")
            tau = 0.25 if update % 3 == 0 else 0
            torch.testing.assert_close(new[name], (1 - tau) * old[name] + tau * new[online])
            assert torch.equal(new[online], old[online]) == (".actor." in name and not tau)


def test_a_saturated_actor_can_come_back():
    td3, _, batch = make("algo.policy_delay=1")
    bias = td3.online.actor.layers[-1].bias
    bias.data.fill_(50)
    td3.update(batch)
    assert (bias < 50).all()


def test_ddpg_is_td3_with_one_critic_no_delay_and_no_smoothing():
    ddpg = dataclasses.asdict(settings_for("algo=ddpg").algo)
    td3 = dataclasses.asdict(settings_for("algo=td3").algo)
    assert dict(ddpg.items() - td3.items()) == {
        "name": "ddpg",
        "critics": 1,
        "policy_delay": 1,
        "target_noise": 0,
    }


def test_drift_is_zero_while_the_weights_stand_still_and_not_after_they_move():
    trainer = trainer_for("algo.lr=0.1", "replay.batch_size=16")
    collect(trainer, 30, scaling=False)
    batch, _ = trainer.replay.sample()
    first, second = (
        trainer.learner.update(batch, report=True).metrics["state/drift"] for _ in range(2)
    )
    assert first < 1e-5
    assert second > 0.1


@pytest.mark.parametrize(
    "overrides",
    [
        ["model.shared_encoder=false"],
        ["model.lstm=false"],
        ["env=CartPole-v1"],
        ["env=point_goal"],
        ["recipe=large"],
        ["model.core=lstm+lru", "model.reward_head=true"],
    ],
)
def test_sampling_and_updating_stay_on_the_device_and_never_read_from_it(overrides, monkeypatch):
    """torch's meta device holds no values, so reading one fails, and so does mixing in the CPU."""
    from rtd3.planning.footprint import make_learner

    trainer = trainer_for(*overrides, "replay.refresh_state=true")
    collect(trainer, 100)
    store, generator = trainer.replay.store, torch.Generator
    store.device, store._on_host = (
        torch.device("meta"),
        {k: x for k, x in store.data.items() if not torch.is_tensor(x)},
    )
    store.data = {name: x.to("meta") if torch.is_tensor(x) else x for name, x in store.data.items()}
    monkeypatch.setattr(torch, "Generator", lambda _: generator())
    algorithm = make_learner(trainer.settings, trainer.layout, store.device)
    monkeypatch.undo()
    for _ in range(2):
        collect(trainer, 1, scaling=False)
        batch, windows = trainer.replay.sample()
        errors, ends, metrics = algorithm.update(batch, report=True)
        mixture.learned(batch, [(trainer.replay, windows)], errors, ends)
    assert {x.device.type for x in (errors, *metrics.values())} == {"meta"}


def test_the_reported_values_are_in_the_environments_units():
    td3, data, batch = make()
    weights, steps = Weights(td3), list(reference.trained_steps(data))
    values = [
        weights.critic("online.critics", k, seen, torch.tensor(episode.actions[t]), False).item()
        for _, episode, start, t, _ in steps
        for seen in [weights.features("online.actor_encoder", episode, start, t)]
        for k in (0, 1)
    ]
    expected = sum(values) / len(values) * reference.value_unit(data)
    assert td3.update(batch, report=True).metrics["q/mean"] == pytest.approx(expected, rel=1e-3)


def test_without_stored_states_only_an_episodes_start_trains_the_initial_state():
    td3, _, batch = make()
    encoder, inputs = (
        td3.net.encoder,
        torch.randn(*batch.obs["vector"].shape[:2], td3.net.inputs.size),
    )
    # With no burn-in, the windows start at what was their first trained step.
    first = torch.tensor([[start == 0] for _, start, _ in reference.WINDOWS])
    batch = dataclasses.replace(batch, burn_in=0, begin=0 * batch.begin, from_start=first)
    features, _ = unroll(encoder, inputs, batch.state[:, :0], batch, batch.places)
    felt = [
        bool(torch.autograd.grad(x.sum(), encoder.initial_offset, retain_graph=True)[0].any())
        for x in features.split([n for *_, n in reference.WINDOWS])
    ]
    assert felt == [start == 0 for _, start, _ in reference.WINDOWS]
