"""The networks for one step of one episode, in NumPy.

At this size torch spends its time on dispatch, and NumPy is several times quicker. The arrays
here are views of the CPU weights, so they follow every update.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from rtd3.nets.cores import GRUCore, LSTMCore, layer_weights, step_core
from rtd3.nets.encoder import AnyEncoder, Encoder
from rtd3.nets.heads import MLP, Actor
from rtd3.nets.inputs import CLIP, Inputs, Scaler

Array = np.ndarray
Recurrence = Callable[[Array, Array], tuple[Array, Array]]

# NumPy converts a Python number at each use, and takes an array as it is.
_ZERO, _HALF, _LOW, _HIGH = (np.array(x, np.float32) for x in (0, 0.5, -CLIP, CLIP))


def _view(tensor: Tensor) -> Array:
    return tensor.detach().numpy()


def scaler_step(scaler: Scaler) -> Callable[[Array], Array]:
    mean, scale = _view(scaler.mean), _view(scaler.scale)
    return lambda x: np.minimum(np.maximum((x - mean) * scale, _LOW), _HIGH)


def averages_step(inputs: Inputs) -> Callable[[Array, Array | None], Array]:
    """An observation, and the extended one before it if there is one, to the extended one."""
    if not inputs.averages:
        return lambda obs, _: obs
    size, rates = inputs.obs_size, _view(inputs.rates)
    source = np.arange(inputs.extended_size) % size

    def step(obs: Array, before: Array | None) -> Array:
        extended: Array = obs[source]
        if before is not None:
            extended[size:] = before[size:] + rates * (extended[size:] - before[size:])
        return extended

    return step


def inputs_step(inputs: Inputs) -> Callable[[Array, Array, Array, float], Array]:
    """The inputs before they are scaled."""
    difference, action, reward = inputs.difference, inputs.action, inputs.reward
    size, averages = inputs.obs_size, inputs.averages

    def step(obs: Array, prev_obs: Array, prev_action: Array, prev_reward: float) -> Array:
        parts = [obs[:size]]
        if difference:
            parts.append(parts[0] - prev_obs[:size])
        if averages:
            parts.append(obs[size:])
        if action:
            parts.append(prev_action)
        if reward:
            parts.append(np.array([prev_reward], np.float32))
        return np.concatenate(parts)

    return step


def encoder_step(encoder: AnyEncoder) -> Recurrence:
    """(inputs, state) to (features, next state)."""
    if not isinstance(encoder, Encoder):
        return lambda inputs, state: (inputs, state)
    weight, bias = _view(encoder.embedding.weight), _view(encoder.embedding.bias)
    # By exact type: a user's subclass may compute something else.
    core = _CELLS.get(type(encoder.core), _torch_step)(encoder.core)

    def step(inputs: Array, state: Array) -> tuple[Array, Array]:
        output, state = core(np.maximum(weight.dot(inputs) + bias, _ZERO), state)
        return np.concatenate((output, inputs)), state

    return step


def _lstm_step(core: LSTMCore) -> Recurrence:
    layers = [[_view(weight) for weight in layer] for layer in layer_weights(core.rnn)]
    n, first_c = core.rnn.hidden_size, core.state_slices["c"][0]
    # sigmoid(x) = tanh(x / 2) / 2 + 1 / 2, so one tanh serves all four gates and cannot overflow.
    slope = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), n)
    shift = 1 - slope

    def step(x: Array, state: Array) -> tuple[Array, Array]:
        after = np.empty_like(state)
        h = 0
        for w_x, w_h, b_x, b_h in layers:
            c = first_c + h
            gates = w_x.dot(x) + w_h.dot(state[h : h + n]) + b_x + b_h
            gates = np.tanh(gates * slope) * slope + shift
            cell = gates[n : 2 * n] * state[c : c + n] + gates[:n] * gates[2 * n : 3 * n]
            x = gates[3 * n :] * np.tanh(cell)
            after[h : h + n], after[c : c + n] = x, cell
            h += n
        return x, after

    return step


def _gru_step(core: GRUCore) -> Recurrence:
    layers = [[_view(weight) for weight in layer] for layer in layer_weights(core.rnn)]
    n = core.rnn.hidden_size

    def step(x: Array, state: Array) -> tuple[Array, Array]:
        after = np.empty_like(state)
        for i, (w_x, w_h, b_x, b_h) in enumerate(layers):
            h = state[i * n : (i + 1) * n]
            from_x, from_h = w_x.dot(x) + b_x, w_h.dot(h) + b_h
            gates = np.tanh((from_x[: 2 * n] + from_h[: 2 * n]) * _HALF) * _HALF + _HALF
            candidate = np.tanh(from_x[2 * n :] + gates[:n] * from_h[2 * n :])
            x = after[i * n : (i + 1) * n] = candidate + gates[n:] * (h - candidate)
        return x, after

    return step


def _torch_step(core: torch.nn.Module) -> Recurrence:
    @torch.no_grad()
    def step(x: Array, state: Array) -> tuple[Array, Array]:
        training = core.training
        if training:
            core.eval()
        output, after = step_core(core, torch.from_numpy(x)[None], torch.tensor(state)[None])
        if training:
            core.train()
        return output.numpy()[0], after.numpy()[0]

    return step


_CELLS: dict[type, Callable[..., Recurrence]] = {LSTMCore: _lstm_step, GRUCore: _gru_step}


def head_step(head: MLP) -> Callable[[Array], Array]:
    """Features to an actor's action, or to a duelling head's advantages, which rank as Q does."""
    *hidden, (last_weight, last_bias) = [
        [_view(parameter) for parameter in layer.parameters()] for layer in head.layers
    ]
    layer_norm, is_actor = head.layer_norm, isinstance(head, Actor)

    def step(x: Array) -> Array:
        for weight, bias in hidden:
            x = weight.dot(x) + bias
            if layer_norm:
                x -= x.sum() / len(x)
                x *= (float(x.dot(x)) / len(x) + 1e-5) ** -0.5
            x = np.maximum(x, _ZERO)
        x = last_weight.dot(x) + last_bias
        return np.tanh(x) if is_actor else x[1:]

    return step
