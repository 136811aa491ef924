"""Privileged inputs and the leash, against a slow sum; and that the former reach no policy."""

import dataclasses

import numpy as np
import onnxruntime
import pytest
import torch

import rtd3
from rtd3.learner.losses import behaviour_cloning
from rtd3.nets.policy_net import Sizes
from rtd3.spaces.keep import without
from rtd3.spaces.observations import ObservationLayout, privileged_leaves
from tests.support import reference
from tests.support.envs import nested
from tests.support.reference import ACTIONS, OBS, Weights
from tests.support.runs import checkpoint, learner_for, quick, same_weights, sizes_of

COMMON = "model.initial_state=learned", "model.prev_reward=true", "algo.prediction_weight=0"


@pytest.mark.parametrize("leash", [None, 0.25])
def test_td3_with_privileged_inputs_matches_a_step_by_step_calculation(monkeypatch, leash):
    monkeypatch.setattr(behaviour_cloning, "_SHORT", 0)  # The history stays as it was.
    own = "algo.policy_delay=1", "algo.target_noise=0"
    own += (f"data.leash={leash or 'null'}",)
    td3, rng = (
        learner_for(Sizes(OBS, ACTIONS, privileged=2), *COMMON, *own),
        np.random.default_rng(1),
    )
    reference.scramble(td3)
    td3.privileged_scaler.fit(np.full(2, 3.0), np.full(2, 2.0))
    data = [
        dataclasses.replace(x, privileged=rng.normal(size=x.obs.shape).astype(np.float32))
        for x in reference.episodes(16, discrete=False)
    ]
    before = Weights(td3)
    td3.update(reference.batch_of(data))
    after, unit = Weights(td3), reference.value_unit(data)

    def read(which, episode, start, t):
        features = before.features(f"{which}.actor_encoder", episode, start, t)
        secret = (torch.tensor(episode.privileged[t]) - 3) / 2
        return features, secret, torch.cat([features, secret])

    def chosen(episode, start, t):
        given = read("online", episode, start, t)[2], torch.tensor(episode.actions[t]), False
        return sum(before.critic("online.critics", k, *given) for k in (0, 1)) / 2

    critic_loss = actor_loss = slope = distance = 0
    both = zip(reference.weighted_steps(data, chosen), reference.trained_steps(data), strict=True)
    for (_, episode, start, t, share), (*_, alike) in both:
        rewards, later, discount = reference.n_step(episode, t)
        features, _, told = read("target", episode, start, later)
        action = before.mlp("target.actor", features).tanh()
        next_q = min(before.critic("target.critics", k, told, action, False) for k in (0, 1))
        (features, secret, told), taken = (
            read("online", episode, start, t),
            torch.tensor(episode.actions[t]),
        )
        for k in 0, 1:
            q = before.critic("online.critics", k, told, taken, False)
            critic_loss += share * (q - rewards / unit - discount * next_q.item()) ** 2
        critic_loss += (
            share * (before.linear("privileged.linear", features) - secret).square().mean()
        )
        if leash:
            miss = before.mlp("online.actor", features).tanh() - taken
            critic_loss += alike * 0.1 / leash * miss.square().sum()

        unbounded = before.mlp("online.actor", features.detach())
        value = after.critic("online.critics", 0, told.detach(), action := unbounded.tanh(), False)
        actor_loss += share * ((unbounded.abs() - 2.5).relu().square().sum() - value)
        slope += share * torch.autograd.grad(value, action, retain_graph=True)[0].abs().mean()
        distance += alike * (action - taken).square().sum()
    assert slope > 0.02  # Otherwise its floor would apply.
    actor_loss += slope / (2 * leash) * distance if leash else 0
    before.assert_gradients(critic_loss, td3.optimisers["critic"], td3)
    before.assert_gradients(actor_loss, td3.optimisers["actor"], td3)


def test_r2d2_on_a_leash_matches_a_step_by_step_calculation():
    r2d2 = learner_for(sizes_of(OBS, ACTIONS, discrete=True), *COMMON, "data.leash=0.25")
    reference.scramble(r2d2)
    data, weights, loss = reference.episodes(16, discrete=True), Weights(r2d2), 0
    metrics = r2d2.update(reference.batch_of(data), report=True).metrics

    def values(*where):
        output = weights.mlp("online.head", weights.features("online.encoder", *where))
        return output[0] + output[1:] - output[1:].mean()

    for _, episode, start, t, share in reference.trained_steps(data):
        q = values(episode, start, t)
        loss += share * (0.05 * (q / 0.05).logsumexp(0) - q[episode.actions[t].argmax()])
    assert metrics["loss/leash"].item() == pytest.approx(0.02 / 0.25 * loss.item(), rel=1e-4)


@pytest.mark.long
@pytest.mark.parametrize(("env", "size"), [("Pendulum-v1", 3), ("CartPole-v1", 4)])
def test_neither_the_policy_nor_its_file_can_be_moved_by_them(cli, env, size):
    task = f"env={env}", "env.privileged=[1]"
    run = rtd3.train(f"resume={quick(*task, 'train.steps=133')}", "train.steps=200")
    assert same_weights(run, quick(*task))
    assert cli("export", f"run={run}")[0] == 0
    assert onnxruntime.InferenceSession(run / "policy.onnx").get_inputs()[0].shape[1] == size - 1
    saved, history = checkpoint(run), np.random.default_rng(0).normal(size=(5, size))
    told = saved["training"]["replay"]["store"]["privileged"][0]
    mean = saved["training"]["algorithm"]["modules"]["privileged_scaler.mean"]
    assert mean.item() == pytest.approx(told.mean().item(), abs=0.2 * told.std().item())
    for file in run, run / "policy.onnx":
        states = []
        for shown in history, history * [1, np.nan, 1, 1][:size], np.delete(history, 1, axis=1):
            policy = rtd3.load(file)
            states.append([(policy.act(obs).tolist(), policy.state.tolist()) for obs in shown])
        assert states[0] == states[1] == states[2]


def test_they_are_taken_out_of_what_is_kept():
    space = nested().observation_space
    hidden = privileged_leaves(space, ["pixels", "arm.0.3", "gears.0"])
    kept = ObservationLayout.of(space, ["arm.0.3", "arm.0.1", "pixels.1", "gears"]).leaves
    left = [(x.name, x.kept, x.categories) for x in without(kept, hidden)]
    assert left == [("obs.arm.0", [1], None), ("obs.gears", [1], [[5, 3]])]


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ("env=CartPole-v1 algo=r2d2 env.privileged=[1]", "Use algo=hybrid"),
        ("env.privileged=[0,1]", "Nothing is left to observe"),
        ("env.privileged=[7]", r"env.privileged=\[7\]: obs has no index 7"),
    ],
)
def test_a_mistake_with_them_is_explained(overrides, words):
    with pytest.raises(rtd3.Rtd3Error, match=words):
        quick(*overrides.split())


@pytest.mark.parametrize(("steps", "kept"), [(0, np.exp(-0.1)), (3200, np.exp(-0.025)), (10**9, 1)])
def test_a_policy_gets_its_memory_back_although_its_leash_stays_short(steps, kept):
    own = "data.leash=0.01", "algo.lr=1e-3", "train.warmup_steps=200", "data.leash_steps=2000"
    td3 = learner_for(sizes_of(OBS, ACTIONS), *COMMON, *own)
    of_memory = next(td3.net.head.parameters()).detach()[:, : td3.net.encoder.remembered]
    before, windows = of_memory.clone(), reference.batch_of(reference.episodes(16, discrete=False))
    td3.added["leash"].before(windows, td3.net, 0.01, steps, td3.rng)
    assert before.any()
    np.testing.assert_allclose(of_memory, kept * before, rtol=1e-5)
