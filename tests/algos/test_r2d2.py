import numpy as np
import pytest
import torch
from scipy.optimize import brentq

from rtd3.algos.r2d2 import unsquash
from tests.support import reference
from tests.support.reference import ACTIONS, OBS, Weights
from tests.support.runs import learner_for, sizes_of


def h(x):
    """As printed in the paper."""
    return np.sign(x) * (np.sqrt(abs(x) + 1) - 1) + 1e-3 * x


def test_value_rescaling_is_the_papers_and_inverts_precisely():
    x = torch.tensor([-1e5, -8, -1e-4, 0, 1e-6, 3, 1e3])
    np.testing.assert_allclose(unsquash(torch.tensor(h(x.double().numpy())).float()), x, rtol=1e-5)


def test_an_updates_losses_and_gradients_match_a_step_by_step_calculation():
    r2d2 = learner_for(
        sizes_of(OBS, ACTIONS, discrete=True),
        "model.initial_state=learned",
        "model.prev_reward=true",
        "algo.prediction_weight=0.7",
    )
    reference.scramble(r2d2)
    data, weights = reference.episodes(16, discrete=True), Weights(r2d2)
    metrics = r2d2.update(reference.batch_of(data), report=True).metrics

    def q(which, *where):
        output = weights.mlp(f"{which}.head", weights.features(f"{which}.encoder", *where))
        return output[0] + output[1:] - output[1:].mean()

    loss, disagreements = 0, 0
    steps = reference.weighted_steps(
        data, lambda episode, start, t: q("online", episode, start, t)[episode.actions[t].argmax()]
    )
    for _, episode, start, t, share in steps:
        rewards, later, discount = reference.n_step(episode, t)
        best, values = (
            q("online", episode, start, later).argmax(),
            q("target", episode, start, later),
        )
        disagreements += best != values.argmax()
        next_q = brentq(lambda x, y: h(x) - y, -1e6, 1e6, args=values[best].item())
        target = rewards / reference.value_unit(data) + discount * next_q
        output = q("online", episode, start, t)[episode.actions[t].argmax()]
        value = brentq(lambda x, y: h(x) - y, -1e6, 1e6, args=output.item())
        slope = (h(value + 1e-6) - h(value - 1e-6)) / 2e-6
        loss += share * (output - output.item() - slope * (target - value)) ** 2
    assert disagreements  # Otherwise plain Q-learning would pass too.
    assert metrics["loss/critic"].item() == pytest.approx(loss.item(), rel=1e-4)
    weights.assert_gradients(
        loss + 0.7 * weights.prediction_loss("online.encoder", data, steps),
        r2d2.optimisers["critic"],
        r2d2,
    )


def test_the_target_moves_by_tau_at_every_fifth_update():
    r2d2 = learner_for(sizes_of(OBS, ACTIONS, discrete=True), "algo.tau=0.25")
    batch = reference.batch_of(reference.episodes(16, discrete=True))
    online, target = r2d2.net.head.layers[0].weight, r2d2.target.head.layers[0].weight
    for tau in (0, 0, 0, 0, 0.25) * 2:
        before = target.clone()
        r2d2.update(batch)
        torch.testing.assert_close(target, (1 - tau) * before + tau * online)


def test_only_what_the_head_reads_of_the_past_fades():
    r2d2 = learner_for(sizes_of(OBS, ACTIONS, discrete=True))
    # The first reading moves by a tenth of its deviation in a step, and the second jumps.
    r2d2.net.inputs.scaler.fit(np.zeros(7), np.array([1, 1, 0.1, 1.4, 1, 1, 1]))
    weight = r2d2.net.head.layers[0].weight.detach().fill_(1)
    r2d2.online.decay(r2d2.net, 0.01, earliness=0)
    core, readings, changes, action = weight[0].split([8, OBS, OBS, ACTIONS])
    assert [*readings, changes[0]] == [1] * 3
    assert [*core, changes[1], *action] == pytest.approx([np.exp(-0.08)] * 12)
