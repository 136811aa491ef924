"""Rule 1: acting step by step equals unrolling, for any core."""

import numpy as np
import pytest
import torch

from rtd3 import Rtd3Error
from rtd3.deploy.net_policy import Memory
from rtd3.nets.cores import make_core
from rtd3.nets.policy_net import PolicyNet, Sizes
from tests.support.runs import CORES, ENVS, SMALL, agent_for, settings_for


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        "layers=1",
        "layers=3",
        "core=gru layers=2",
        f"core={CORES}:Elman",
        "lstm=false",
        "layer_norm=true",
        "layer_norm=false obs_difference=false",
    ],
)
@torch.no_grad()
def test_acting_step_by_step_equals_unrolling_the_sequence(model, discrete):
    torch.manual_seed(0)
    overrides = [
        f"model.{x}" for x in [*model.split(), "initial_state=learned", "prev_reward=true"]
    ]
    net = PolicyNet(Sizes(3, 2, discrete=discrete), settings_for(*SMALL, *overrides).model)
    for tensor in (*net.parameters(), *net.buffers()):
        tensor.normal_(0, 0.5)
    obs, actions, rewards = torch.randn(12, 1, 3), torch.randn(12, 1, 2), torch.randn(12, 1)
    actions[0], rewards[0] = 0, 0
    inputs = net.inputs(obs, torch.cat([obs[:1], obs[:-1]]), actions, rewards)
    features, state = net.encoder(inputs, net.encoder.initial_state()[None])
    expected = net.head(features)[:, 0].numpy()

    memory = Memory(net)
    for _ in range(2):  # The second episode shows that nothing is left of the first.
        memory.reset()
        outputs = []
        for t in range(12):
            outputs.append(memory.read(obs[t, 0].numpy(), None, rewards[t, 0].item()))
            memory.prev_action = actions[(t + 1) % 12, 0].numpy() + (t == 11)
        if discrete:  # Acting skips the state's value, which is the same for every action.
            np.testing.assert_allclose(np.diff(outputs), np.diff(expected), atol=1e-4)
        else:
            np.testing.assert_allclose(outputs, expected, atol=1e-4)
        np.testing.assert_allclose(memory.states[0], state[0], atol=1e-4)


@pytest.mark.parametrize("stored", ["true", "false"])
def test_a_users_core_and_its_initial_state_serve_acting_training_and_targets(stored):
    """The core's last state element starts at 7 and counts steps, so it shows where it ran."""
    agent = agent_for(
        f"env={ENVS}:Walk",
        "env.kwargs.length=20",
        f"model.core={CORES}:Elman",
        "replay.batch_size=40",
        f"replay.stored_state={stored}",
    )
    for _ in range(45):
        agent.collect()
    assert agent.collectors[0].memory.states[0][-1] == 7 + 5

    batch, _ = agent.replay.sample()
    time = batch.obs[batch.burn_in, :, 1]
    known = time if stored == "true" else time.clamp(max=batch.burn_in)
    assert {0, 1, 2, 3} < set(time.tolist())
    algorithm, counts = agent.algorithm, []
    for networks in (algorithm.online, algorithm.target):
        counts.append([])
        networks.critic_encoder.core.register_forward_pre_hook(
            lambda _, args, seen=counts[-1]: seen.append(args[1][:, -1])
        )
    before = agent.net.encoder.core.mix.weight.clone()
    algorithm.update(batch)
    assert torch.equal(counts[0][-1], 7 + known)  # The online core, after its burn-in.
    assert torch.equal(
        counts[1][0], 7 + known - time.clamp(max=batch.burn_in)
    )  # The target, before.
    assert not torch.equal(agent.net.encoder.core.mix.weight, before)


@pytest.mark.parametrize(
    ("core", "cause"),
    [
        (f"{CORES}:NoArguments", "cannot be constructed"),
        ("torch.nn:LSTM", "no method initial_state"),
        (f"{CORES}:TupleState", "'tuple'"),
        (f"{CORES}:BatchFirst", "failed on inputs"),
        (f"{CORES}:KeepsItsOwnState", "other results step by step"),
    ],
)
def test_a_core_with_the_wrong_interface_is_refused_and_shown_the_right_one(core, cause):
    with pytest.raises(Rtd3Error, match=cause) as caught:
        make_core(core, 4, 8, 1)
    assert "def forward(self, inputs, state)" in str(caught.value)
