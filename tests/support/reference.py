"""One update worked out slowly: in float64, a step at a time, straight from the raw episodes.

It shares no code with rtd3. It reads the weights by name, and knows nothing of batches or masks.
"""

from dataclasses import dataclass

import numpy as np
import torch

from rtd3.envs.columns import Column, Role
from rtd3.replay.samplers import Windows
from rtd3.replay.windows import gather
from tests.support import replays

OBS, ACTIONS, BURN_IN, N_STEP, GAMMA = 2, 3, 3, 2, 0.9
# (episode, first trained step, trained steps): at a start, with the burn-in cut short, with all
# of it, up to a termination, up to a truncation, and in an episode of one step.
WINDOWS = [(0, 0, 4), (0, 1, 4), (1, 2, 4), (0, 4, 4), (0, 9, 3), (1, 7, 2), (2, 0, 1)]
IMPORTANCE = np.array([1, 0.5, 1, 0.25, 1, 1, 0.75])


@dataclass
class Episode:
    obs: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    states: np.ndarray
    terminated: bool
    masks: np.ndarray | None = None
    privileged: np.ndarray | None = None


def episodes(state_size, discrete):
    rng, made = np.random.default_rng(0), []
    for length, terminated in [(12, True), (9, False), (1, True)]:
        actions = rng.uniform(-1, 1, (length, ACTIONS))
        actions = np.eye(ACTIONS)[actions.argmax(1)] if discrete else actions
        arrays = (
            rng.normal(size=(length + 1, OBS)),
            actions,
            rng.normal(2, 3, length),
            rng.normal(size=(length, state_size)),
        )
        made.append(Episode(*(x.astype(np.float32) for x in arrays), terminated))
    return made


def batch_of(data):
    first, more = data[0], {}
    if first.masks is not None:
        more["mask"] = Column("bool", first.masks.shape[1:], Role.MASK)
    if first.privileged is not None:
        more["privileged"] = Column("float32", first.privileged.shape[1:], Role.CRITICS)
    sizes = OBS, first.actions.shape[1], first.states.shape[1]
    store, first_rows = replays.store(100, 1, sizes, **more), []
    for x in data:
        first_rows.append(store.written[0])
        given = {"vector": x.obs, "mask": x.masks, "privileged": x.privileged}
        observed = {name: y for name, y in given.items() if y is not None}
        end = "terminated" if x.terminated else "truncated"
        store.add(replays.chunk(observed, x.actions, x.states, x.rewards, end))
    rows, lengths = np.array([(first_rows[e] + start, n) for e, start, n in WINDOWS]).T
    return gather(store, Windows(rows, lengths, IMPORTANCE), BURN_IN, N_STEP, GAMMA)


def trained_steps(data):
    """(window, episode, the window's first trained step, this step, its share of the loss)."""
    total = sum(n for *_, n in WINDOWS)
    for b, (e, start, n) in enumerate(WINDOWS):
        for t in range(start, start + n):
            yield b, data[e], start, t, IMPORTANCE[b] / total


def n_step(episode, t):
    """The discounted rewards, the step to bootstrap from, and its discount."""
    rewards = episode.rewards[t : t + N_STEP].tolist()
    after = t + len(rewards)
    over = episode.terminated and after == len(episode.rewards)
    return (
        sum(GAMMA**k * r for k, r in enumerate(rewards)),
        after,
        0 if over else GAMMA ** len(rewards),
    )


def value_unit(data):
    return 3 * np.sqrt(
        np.mean([n_step(episode, t)[0] ** 2 for _, episode, _, t, _ in trained_steps(data)])
    )


def activate(x, layer_norm):
    return ((x - x.mean()) / (x.var(correction=0) + 1e-5).sqrt() if layer_norm else x).relu()


class Weights:
    def __init__(self, algorithm):
        named = algorithm.modules.state_dict() | algorithm.net.inputs.state_dict()
        self.w = {name: x.double().requires_grad_() for name, x in named.items()}

    def linear(self, name, x):
        return self.w[f"{name}.weight"] @ x + self.w[f"{name}.bias"]

    def inputs(self, episode, t):
        past = [
            episode.obs[t] - episode.obs[t - 1],
            episode.actions[t - 1],
            episode.rewards[t - 1 : t],
        ]
        change, *past = past if t else map(np.zeros, (OBS, episode.actions.shape[1], 1))
        mask = [] if episode.masks is None else episode.masks[t]
        raw = np.concatenate([episode.obs[t], change, mask, *past])
        return ((torch.tensor(raw) - self.w["scaler.mean"]) * self.w["scaler.scale"]).clamp(-10, 10)

    def features(self, name, episode, start, t, stored=slice(None)):
        """Of step t, in the window that trains from `start`."""
        first, w = max(start - BURN_IN, 0), self.w
        state = (
            torch.tensor(episode.states[first, stored]).double()
            if first
            else w[f"{name}.initial_offset"]
        )
        h, c = state.chunk(2)
        for step in range(first, t + 1):
            if step == start > 0:
                h, c = h.detach(), c.detach()
            x, rnn = (
                self.linear(f"{name}.embedding", self.inputs(episode, step)).relu(),
                f"{name}.core.rnn",
            )
            gates = w[f"{rnn}.weight_ih_l0"] @ x + w[f"{rnn}.weight_hh_l0"] @ h
            i, f, g, o = (gates + w[f"{rnn}.bias_ih_l0"] + w[f"{rnn}.bias_hh_l0"]).chunk(4)
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            h = o.sigmoid() * c.tanh()
        return torch.cat([h, self.inputs(episode, t)])

    def mlp(self, name, x, layer_norm=False):
        for layer in range(2):
            x = activate(self.linear(f"{name}.layers.{layer}", x), layer_norm)
        return self.linear(f"{name}.layers.2", x)

    def critic_layer(self, name, k, layer, x):
        return x @ self.w[f"{name}.weight{layer}"][k] + self.w[f"{name}.bias{layer}"][k, 0]

    def critic_hidden(self, name, k, features, action, layer_norm):
        x = torch.cat([features, action])
        for layer in range(2):
            x = activate(self.critic_layer(name, k, layer, x), layer_norm)
        return x

    def critic(self, name, k, *given):
        return self.critic_layer(name, k, 2, self.critic_hidden(name, k, *given))[0]

    def miss(self, guess, data, episode, t, obs_share, reward_share):
        """How badly `guess` predicts what follows step t."""
        rewards = np.array([each.rewards[i] for _, each, _, i, _ in trained_steps(data)])
        reward = float((episode.rewards[t] - rewards.mean()) / rewards.std())
        missed = guess[:-1] - self.inputs(episode, t + 1)[: 2 * OBS]
        return obs_share * missed.square().mean() + reward_share * (guess[-1] - reward) ** 2

    def prediction_loss(self, name, data, stored=slice(None)):
        loss = 0
        for _, episode, start, t, share in trained_steps(data):
            given = torch.cat(
                [self.features(name, episode, start, t, stored), torch.tensor(episode.actions[t])]
            )
            guess = self.linear("predictor.linear", given)
            loss += share * self.miss(guess, data, episode, t, 0.3, 4)
        return loss

    def assert_gradients(self, loss, optimiser, algorithm):
        """The optimiser's latest gradients are those of `loss`."""
        names = {id(x): name for name, x in algorithm.modules.named_parameters()}
        own = [self.w[names[id(x)]] for x in optimiser.parameters]
        expected = torch.autograd.grad(loss, own, retain_graph=True)
        for actual, right in zip(optimiser._gradients, expected, strict=True):
            torch.testing.assert_close(actual.double(), right, rtol=1e-3, atol=1e-5)


def scramble(algorithm):
    """Make the online and the target networks differ everywhere, and the scalers matter."""
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for tensor in (*algorithm.modules.parameters(), *algorithm.net.inputs.buffers()):
            tensor.normal_(0, 0.45, generator=generator)
