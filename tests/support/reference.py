"""One update worked out slowly: in float64, a step at a time, straight from the raw episodes.

It shares no code with rtd3. It reads the weights by name, and knows nothing of batches or masks.
"""

from dataclasses import dataclass

import numpy as np
import torch

from rtd3.replay.samplers import Windows
from rtd3.replay.windows import gather
from rtd3.spaces.columns import Column, Role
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
    rows, lengths = np.array([(first_rows[e] + start, n) for e, start, n in WINDOWS]).T.copy()
    return gather(store, Windows(rows, lengths, IMPORTANCE), BURN_IN, N_STEP, GAMMA)


def trained_steps(data):
    """(window, episode, the window's first trained step, this step, its share of the loss)."""
    total = sum(n for *_, n in WINDOWS)
    for b, (e, start, n) in enumerate(WINDOWS):
        for t in range(start, start + n):
            yield b, data[e], start, t, IMPORTANCE[b] / total


def row_of(t, b):
    """Among the trained steps: that of window b's step t."""
    return sum(n for *_, n in WINDOWS[:b]) + t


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
    steps = [(episode, t) for _, episode, _, t, _ in trained_steps(data)]
    typical = np.sqrt(np.mean([n_step(*x)[0] ** 2 for x in steps]))
    mean_value = np.mean([episode.rewards[t] for episode, t in steps]) / (1 - GAMMA)
    return max(3 * typical, abs(mean_value) / 5)


def weighted_steps(data, value):
    """`trained_steps`, whose shares fall with how far `value(episode, start, t)` lies below the
    median: to a half where that is as far as the ninth decile lies above it."""
    steps = list(trained_steps(data))
    values = [value(*step[1:4]).item() for step in steps]
    median, high = (sorted(values)[len(values) * tenths // 10] for tenths in (5, 9))
    return [
        (*step, share / (1 + max(median - x, 0) / (high - median + 1e-3)))
        for (*step, share), x in zip(steps, values, strict=True)
    ]


def explained(guesses, actual):
    """For each column of `[N, C]`: the share of its variance that is explained, plus 0.05."""
    missed = (guesses.detach() - actual).square().mean(dim=0)
    return (1 - missed / (actual.var(dim=0, correction=0) + 1e-6)).relu() + 0.05


def activate(x, layer_norm):
    return ((x - x.mean()) / (x.var(correction=0) + 1e-5).sqrt() if layer_norm else x).relu()


def squashed(z):
    beyond = (z.abs() - 5).relu()
    return z.sign() * (z.abs() - beyond + (beyond + (beyond**2 + 1).sqrt()).log())


def from_pairs(x):
    """Complex numbers, from each one's real and imaginary part in turn."""
    return x[0::2] + 1j * x[1::2]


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
        return squashed((torch.tensor(raw) - self.w["scaler.mean"]) * self.w["scaler.scale"])

    def features(self, name, episode, start, t, stored=slice(None)):
        """Of step t, in the window that trains from `start`."""
        first, w = max(start - BURN_IN, 0), self.w
        state = (
            torch.tensor(episode.states[first, stored]).double()
            if first
            else w[f"{name}.initial_offset"]
        )
        for step in range(first, t + 1):
            if step == start > 0:
                state = state.detach()
            output, state = self.encoder_step(name, self.inputs(episode, step), state)
        return torch.cat([output, self.inputs(episode, t)])

    def encoder_step(self, name, inputs, state):
        """An LRU reads the inputs beside their embedding, and so does an LSTM next to one."""
        embedded, core = self.linear(f"{name}.embedding", inputs).relu(), f"{name}.core"
        if f"{core}.rnn.weight_ih_l0" in self.w:
            return self.lstm_step(f"{core}.rnn", embedded, state)
        x = torch.cat([inputs, embedded])
        if f"{core}.layers.0.feed" in self.w:
            return self.lru_step(f"{core}.layers", x, state)
        size = 2 * self.w[f"{core}.lstm.rnn.weight_hh_l0"].shape[1]
        lstm = self.lstm_step(f"{core}.lstm.rnn", x, state[:size])
        lru = self.lru_step(f"{core}.lru.layers", x, state[size:])
        return torch.cat([lstm[0], lru[0]]), torch.cat([lstm[1], lru[1]])

    def lstm_step(self, name, x, state):
        w, (h, c) = self.w, state.chunk(2)
        gates = w[f"{name}.weight_ih_l0"] @ x + w[f"{name}.weight_hh_l0"] @ h
        i, f, g, o = (gates + w[f"{name}.bias_ih_l0"] + w[f"{name}.bias_hh_l0"]).chunk(4)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
        return h, torch.cat([h, c])

    def lru_step(self, name, x, state):
        """Layers with a ReLU between them. Each has an equal part of the state."""
        layers = sum(key.startswith(name) and key.endswith(".feed") for key in self.w)
        after = []
        for number, own in enumerate(state.chunk(layers)):
            x, own = self.lru_layer(f"{name}.{number}", x.relu() if number else x, own)
            after.append(own)
        return x, torch.cat(after)

    def lru_layer(self, name, x, state):
        """Orvieto et al. (2023): z <- eigenvalue * z + sqrt(1 - |eigenvalue| ** 2) * (B x + b).

        The state is a flag for having started, and then z. The first input also adds to the old z.
        """
        w, started, z = self.w, state[0], from_pairs(state[1:])
        angle = w[f"{name}.frequency"] + w[f"{name}.pace"] * w[f"{name}.detuning"]
        eigenvalue = torch.exp(-1 / w[f"{name}.log_span"].exp() + 1j * angle)
        z = z + (1 - started) * from_pairs(w[f"{name}.first"] @ x)
        fed = from_pairs(w[f"{name}.feed"] @ x + w[f"{name}.bias"])
        z = eigenvalue * z + (1 - eigenvalue.abs() ** 2).sqrt() * fed
        pairs = torch.stack([z.real, z.imag], dim=1).flatten()
        return self.linear(f"{name}.readout", pairs), torch.cat([pairs.new_ones(1), pairs])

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

    def mean_critic(self, encoder, layer_norm=False, stored=slice(None), gain=1):
        """For `weighted_steps`."""

        def value(episode, start, t):
            seen = self.features(f"online.{encoder}", episode, start, t, stored)
            given = seen, gain * torch.tensor(episode.actions[t]), layer_norm
            count = len(self.w["online.critics.bias0"])
            return sum(self.critic("online.critics", k, *given) for k in range(count)) / count

        return value

    def outcome(self, data, episode, t):
        """What follows step t: the observation, its change and the standardised reward."""
        rewards = np.array([each.rewards[i] for _, each, _, i, _ in trained_steps(data)])
        reward = float((episode.rewards[t] - rewards.mean()) / rewards.std())
        return torch.cat([self.inputs(episode, t + 1)[: 2 * OBS], torch.tensor([reward])])

    def miss(self, guess, outcome, obs_share, reward_share, weights=1):
        squares = weights * (guess - outcome).square()
        return obs_share * squares[:-1].mean() + reward_share * squares[-1]

    def prediction_loss(self, name, data, steps, stored=slice(None)):
        guesses, outcomes = [], []
        for _, episode, start, t, _ in steps:
            seen = self.features(name, episode, start, t, stored)
            given = torch.cat([seen, torch.tensor(episode.actions[t])])
            guesses.append(self.linear("prediction.linear", given))
            outcomes.append(self.outcome(data, episode, t))
        weights = explained(torch.stack(guesses), torch.stack(outcomes))
        return sum(
            step[-1] * self.miss(guess, outcome, 0.3, 4, weights)
            for step, guess, outcome in zip(steps, guesses, outcomes, strict=True)
        )

    def assert_gradients(self, loss, optimiser, algorithm):
        """The optimiser's latest gradients are those of `loss`."""
        names = {id(x): name for name, x in algorithm.modules.named_parameters()}
        own = [self.w[names[id(x)]] for x in optimiser.parameters]
        expected = torch.autograd.grad(loss, own, retain_graph=True)
        for actual, right in zip(optimiser._gradients, expected, strict=True):
            torch.testing.assert_close(actual.double(), right, rtol=1e-3, atol=1e-5)


def scramble(algorithm):
    """Make the online and the target networks differ everywhere, and the scalers matter."""
    generator, scaler = torch.Generator().manual_seed(0), algorithm.net.inputs.scaler
    with torch.no_grad():
        for tensor in (*algorithm.modules.parameters(), scaler.mean, scaler.scale):
            tensor.normal_(0, 0.45, generator=generator)
