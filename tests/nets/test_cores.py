"""The caller carries the state: acting step by step equals unrolling, for any core."""

from itertools import accumulate

import numpy as np
import pytest
import torch

from rtd3 import Rtd3Error
from rtd3.acting.compiled_step import in_torch, step_function
from rtd3.nets.cores import make_core
from rtd3.nets.encoder import Encoder
from rtd3.nets.heads import Actor
from rtd3.nets.inputs import Inputs
from rtd3.nets.policy_net import PolicyNet, Sizes
from tests.support.runs import CORES, ENVS, SMALL, collect, settings_for, sizes_of, trainer_for


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        "layers=1",
        "layers=3",
        "core=gru layers=2",
        f"core={CORES}:Elman",
        "lstm=false",
        "core=lru",
        "core=lru layers=2",
        "core=lstm+lru reward_head=true",
        "layer_norm=true",
        "obs_averages=[4]",
        "layer_norm=false obs_difference=false",
    ],
)
@torch.no_grad()
def test_acting_step_by_step_equals_unrolling_the_sequence(model, discrete):
    torch.manual_seed(0)
    overrides = [
        f"model.{x}" for x in [*model.split(), "initial_state=learned", "prev_reward=true"]
    ]
    net = PolicyNet(sizes_of(3, 2, discrete=discrete), settings_for(*SMALL, *overrides).model)
    for tensor in (*net.parameters(), *net.buffers()):
        tensor.normal_(0, 0.5)
    obs, actions, rewards = torch.randn(12, 2, 3), torch.randn(12, 2, 2), torch.randn(12, 2)
    seen = {"vector": obs}
    if net.inputs.averages:
        rate = net.inputs.rates
        seen["averages"] = torch.stack(
            [*accumulate(obs, lambda old, new: old + rate * (new - old))]
        )
    history = (torch.cat([0 * x[:1], x[1:]]) for x in (actions, rewards))
    inputs = net.inputs(seen, {"vector": torch.cat([obs[:1], obs[:-1]])}, *history)
    features, core = net.encoder(
        net.inputs.scaler(inputs), net.encoder.initial_state().repeat(2, 1)
    )
    # Acting skips a state's value, which is the same for every action.
    comparable = np.diff if discrete else np.asarray

    definition = in_torch(net, net.step)
    for step in definition, step_function(net):
        # The second row begins three steps late, after steps that must leave nothing behind.
        state, outputs = np.zeros((2, net.state_size), np.float32), np.zeros((15, 2, 2))
        for t in range(15):
            at, state[1] = ([min(t, 11), t - 3], [0, 1]), state[1] * (t != 3)
            given = {"vector": obs[at].numpy()}, actions[at].numpy(), rewards[at].numpy()
            outputs[t], state, *_ = step(*given, state)
        ours = np.stack([outputs[:12, 0], outputs[3:, 1]], axis=1)
        np.testing.assert_allclose(
            comparable(ours), comparable(net.head(features).numpy()), atol=1e-4
        )
        np.testing.assert_allclose(state[1, net.parts["core"]], core[1], atol=1e-4)


class Halved(Inputs):
    def forward(self, *given):
        return super().forward(*given) / 2


class Shifted(Encoder):
    def step(self, inputs, state):
        return super().step(inputs + 1, state)


class Mirrored(Actor):
    def forward(self, x):
        return -super().forward(x)


@pytest.mark.parametrize(
    ("part", "kind"), [("inputs", Halved), ("encoder", Shifted), ("head", Mirrored)]
)
def test_a_new_stem_encoder_or_head_needs_nothing_in_the_compiled_step(part, kind):
    net = PolicyNet(Sizes(3, 2), settings_for(*SMALL).model)
    obs, rest = (
        torch.randn(4, 3),
        (torch.randn(4, 2), torch.randn(4), torch.ones(4, net.state_size)),
    )
    plain = net.step({"vector": obs}, *rest).output
    getattr(net, part).__class__ = kind
    expected = net.step({"vector": obs}, *rest).output.detach()
    found = step_function(net)({"vector": obs.numpy()}, *(x.numpy() for x in rest))[0]
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert not torch.allclose(plain, expected)


@pytest.mark.parametrize("stored", ["true", "false"])
def test_a_users_core_and_its_initial_state_serve_acting_training_and_targets(stored):
    """The core's last state element starts at 7 and counts steps, so it shows where it ran."""
    trainer = trainer_for(
        f"env={ENVS}:Walk",
        "env.kwargs.length=20",
        f"model.core={CORES}:Elman",
        "replay.batch_size=40",
        f"replay.stored_state={stored}",
    )
    collect(trainer, 45)
    assert trainer.source.state_dict()["state"][0, -1] == 7 + 5

    batch, _ = trainer.replay.sample()
    time = batch.obs["vector"][batch.burn_in, :, 1]
    known = time if stored == "true" else time.clamp(max=batch.burn_in)
    assert {0, 1, 2, 3} < set(time.tolist())
    algorithm, counts = trainer.learner, []
    for networks in (algorithm.online, algorithm.target):
        counts.append([])
        networks.critic_encoder.core.register_forward_pre_hook(
            lambda _, args, seen=counts[-1]: seen.append(args[1][:, -1])
        )
    before = trainer.learner.net.encoder.core.mix.weight.clone()
    algorithm.update(batch)
    assert torch.equal(counts[0][-1], 7 + known)  # The online core, after its burn-in.
    assert torch.equal(
        counts[1][0], 7 + known - time.clamp(max=batch.burn_in)
    )  # The target, before.
    assert not torch.equal(trainer.learner.net.encoder.core.mix.weight, before)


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


def test_the_chrono_cores_cells_start_with_time_constants_from_1_to_20_steps():
    core = make_core("chrono", 3, 16, 1)
    state = torch.cat([torch.zeros(1, 16), torch.ones(1, 16)], dim=1)
    kept = core.step(torch.zeros(1, 3), state)[1][0, 16:].detach()
    np.testing.assert_allclose(kept / (1 - kept), np.geomspace(1, 20, 16), rtol=1e-4)


@pytest.mark.parametrize("name", ["lstm", "gru"])
def test_a_core_is_torchs_module_both_unrolled_and_stepped(name):
    core, inputs = make_core(name, 3, 4, 2), torch.randn(5, 6, 3)
    expected, _ = core.rnn(inputs)
    state = core.initial_state().repeat(6, 1)
    unrolled, _ = core(inputs, state)
    for x in inputs:
        stepped, state = core.step(x, state)
    torch.testing.assert_close((unrolled, stepped), (expected, expected[-1]))
