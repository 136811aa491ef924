"""A whole TD3 update through the LRU, against a slow sum in complex numbers."""

import pytest
import torch

from rtd3.nets.policy_net import Sizes
from tests.support import reference
from tests.support.reference import ACTIONS, OBS, Weights
from tests.support.runs import learner_for

SETTINGS = (
    *("model.initial_state=learned", "model.prev_reward=true", "model.shared_encoder=false"),
    *("model.hidden_size=4", "model.layer_norm=true", "model.action_gain=1"),
    *("algo.policy_delay=1", "algo.target_noise=0", "algo.pessimism=1"),
    *("algo.prediction_weight=0.7", "algo.dynamics_weight=0", "algo.action_penalty=0"),
)


@pytest.mark.parametrize(("core", "layers"), [("lru", 1), ("lru", 2), ("lstm+lru", 1)])
def test_an_updates_losses_and_gradients_match_a_step_by_step_calculation(core, layers):
    td3 = learner_for(
        Sizes(OBS, ACTIONS), *SETTINGS, f"model.core={core}", f"model.layers={layers}"
    )
    reference.scramble(td3)
    for name, tensor in td3.modules.named_parameters():
        if name.endswith("log_span"):  # from about one step to thousands
            tensor.data += torch.linspace(0, 8, len(tensor))
    size = td3.net.encoder.state_size
    data = reference.episodes(2 * size, discrete=False)
    before = Weights(td3)
    metrics = td3.update(reference.batch_of(data), report=True).metrics
    after, unit = Weights(td3), reference.value_unit(data)
    halves = {"actor": slice(size), "critic": slice(size, None)}  # of a stored state

    def features(network, part, *step):
        return before.features(f"{network}.{part}_encoder", *step, halves[part])

    critic_loss = actor_loss = 0
    steps = reference.weighted_steps(
        data, before.mean_critic("critic_encoder", True, halves["critic"])
    )
    for _, episode, start, t, share in steps:
        rewards, later, discount = reference.n_step(episode, t)
        next_seen = {part: features("target", part, episode, start, later) for part in halves}
        next_action = before.mlp("target.actor", next_seen["actor"], True).tanh()
        next_q = min(
            before.critic("target.critics", k, next_seen["critic"], next_action, True).item()
            for k in (0, 1)
        )
        seen = {part: features("online", part, episode, start, t) for part in halves}
        action = torch.tensor(episode.actions[t])
        for k in (0, 1):
            q = before.critic("online.critics", k, seen["critic"], action, True)
            critic_loss += share * (q - (rewards / unit + discount * next_q)) ** 2

        # The actor steps after the critics, against the first of them.
        unbounded = before.mlp("online.actor", seen["actor"], True)
        value = after.critic("online.critics", 0, seen["critic"].detach(), unbounded.tanh(), True)
        actor_loss += share * ((unbounded.abs() - 2.5).relu().square().sum() - value)

    prediction_loss = before.prediction_loss("online.critic_encoder", data, steps, halves["critic"])
    expected = {"critic": critic_loss, "actor": actor_loss, "prediction": prediction_loss}
    for name, loss in expected.items():
        assert metrics[f"loss/{name}"].item() == pytest.approx(loss.item(), rel=1e-4)
    before.assert_gradients(critic_loss + 0.7 * prediction_loss, td3.optimisers["critic"], td3)
    before.assert_gradients(actor_loss, td3.optimisers["actor"], td3)
