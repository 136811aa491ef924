"""`PolicyNet.step` again, in NumPy, for the parts that it knows.

For one step torch spends its time on dispatch, and NumPy is several times quicker. The arrays here
are views of the CPU weights, so they follow every update. Parts are known by their exact type, and
any other runs in torch, so a new one needs nothing here.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rtd3.nets.cores import GRUCore, HybridCore, LSTMCore, layer_weights, step_core
from rtd3.nets.encoder import AnyEncoder, Encoder, NoMemory
from rtd3.nets.heads import (
    MIDDLE_LOG,
    MLP,
    ONE_STEP,
    WIDTH_LOG,
    Actor,
    DuellingHead,
    GaussianActor,
    MixedActor,
    RewardingHead,
)
from rtd3.nets.inputs import FARTHEST, Inputs, Scaler
from rtd3.nets.lru import LRUCore
from rtd3.nets.policy_net import PolicyNet, Step
from rtd3.nets.stems import CHANGE_GAIN
from rtd3.spaces.choices import FORBIDDEN
from rtd3.spaces.columns import LARGEST, Arrays

Array = np.ndarray
Recurrence = Callable[[Array, Array], tuple[Array, Array]]
StepFunction = Callable[[Arrays, Array, Array, Array], Step[Array]]

# NumPy converts a Python number at each use, and takes an array as it is.
_ZERO, _HALF, _LOW, _HIGH = (np.array(x, np.float32) for x in (0, 0.5, -FARTHEST, FARTHEST))


def in_torch(module: nn.Module, function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` on arrays, without gradients, and with `module`'s dropout off."""

    def tensors(x: Any) -> Any:
        return {k: tensors(v) for k, v in x.items()} if isinstance(x, dict) else torch.tensor(x)

    @torch.no_grad()
    def call(*arrays: Any) -> Any:
        if training := module.training:
            module.eval()
        try:
            result = function(*map(tensors, arrays))
        finally:
            if training:
                module.train()
        return result.numpy() if isinstance(result, Tensor) else [x.numpy() for x in result]

    return call


def step_function(net: PolicyNet) -> StepFunction:
    """`net.step` on arrays."""
    known = (type(net), type(net.inputs), type(net.inputs.scaler)) == (PolicyNet, Inputs, Scaler)
    if known:
        return np.errstate(under="ignore", over="ignore")(_policy_step(net))
    step = in_torch(net, net.step)
    return lambda *given: Step(*step(*given))


def _policy_step(net: PolicyNet) -> StepFunction:
    inputs, parts = net.inputs, net.parts
    difference, averages, action, reward = (
        inputs.difference,
        inputs.averages,
        inputs.action,
        inputs.reward,
    )
    scale, scale_goal = scaler_step(inputs.scaler), scaler_step(net.goal_scaler)
    encode, head = encoder_step(net.encoder), _head_step(net.head)
    stems, continuous = in_torch(nn.Module(), net.stems), net.sizes.continuous

    def step(obs: Arrays, prev_action: Array, prev_reward: Array, state: Array) -> Step[Array]:
        vector, state = obs["vector"], state.copy()
        seen = [stems({name: obs[name] for name in net.stems.names})] if net.stems.size else []
        if np.count_nonzero(state[:, 0]) < len(state):
            fresh = state[:, 0] == 0
            start = [np.ones_like(state[:, :1]), *[vector] * (difference + averages)]
            start += seen * difference
            state[fresh, : parts["core"].start] = np.concatenate(start, axis=1)[fresh]
            state[fresh, parts["core"]] = _view(net.encoder.initial_state())
            prev_action = np.where(fresh[:, None], _ZERO, prev_action)
            prev_reward = np.where(fresh, _ZERO, prev_reward)
        joined = [vector]
        if difference:
            joined.append(vector - state[:, parts["prev_obs"]])
            state[:, parts["prev_obs"]] = vector
        if averages:
            joined.append(averaged(inputs, state[:, parts["obs_averages"]], vector))
            state[:, parts["obs_averages"]] = joined[-1]
        if inputs.mask:
            joined.append(obs["mask"])
        if action:
            joined.append(prev_action)
        if reward:
            joined.append(prev_reward[:, None])
        read = scale(np.concatenate(joined, axis=1))
        if seen and difference:
            seen.append(CHANGE_GAIN * (seen[0] - state[:, parts["prev_images"]]))
            state[:, parts["prev_images"]] = seen[0]
        if seen:
            read = np.concatenate((read, *seen), axis=1)
        features, state[:, parts["core"]] = encode(read, state[:, parts["core"]])
        if "goal" in obs:
            features = np.concatenate((features, scale_goal(obs["goal"])), axis=1)
        output = head(features)
        if "mask" in obs:
            output[:, continuous:][~obs["mask"]] = FORBIDDEN
        return Step(output, state, read)

    return step


@np.errstate(under="ignore", over="ignore")
def averaged(inputs: Inputs, older: Array, vector: Array) -> Array:
    """`inputs.averaged`."""
    newest = np.concatenate([vector] * inputs.averages, axis=1)
    return np.asarray(older + _view(inputs.rates) * (newest - older).clip(-LARGEST, LARGEST))


def _view(tensor: Tensor) -> Array:
    return tensor.detach().numpy()


def _operand(tensor: Tensor) -> Array:
    """A matrix as the right side of a product, or a vector as a row, which adds quicker."""
    return _view(tensor).T if tensor.ndim == 2 else _view(tensor)[None]


def scaler_step(scaler: Scaler) -> Callable[[Array], Array]:
    mean, scale = _operand(scaler.mean), _operand(scaler.scale)
    linear, tail = _view(scaler.squashing)[:, None]

    def step(x: Array) -> Array:
        x = (x - mean) * scale
        near = np.minimum(np.maximum(x, -linear), linear)
        return np.asarray(near + tail * np.arcsinh(np.minimum(np.maximum(x - near, _LOW), _HIGH)))

    return step


def encoder_step(encoder: AnyEncoder) -> Recurrence:
    """(scaled inputs, state) to (features, next state)."""
    if type(encoder) is NoMemory:
        return lambda inputs, state: (inputs, state)
    if type(encoder) is not Encoder or type(encoder.embedding) is not nn.Linear:
        return in_torch(encoder, encoder.step)
    weight, bias = _operand(encoder.embedding.weight), _operand(encoder.embedding.bias)
    core, wide = _CELLS.get(type(encoder.core), _any_core_step)(encoder.core), encoder.wide

    def step(inputs: Array, state: Array) -> tuple[Array, Array]:
        embedded = np.maximum(inputs.dot(weight) + bias, _ZERO)
        output, state = core(
            np.concatenate((inputs, embedded), axis=1) if wide else embedded, state
        )
        return np.concatenate((output, inputs), axis=1), state

    return step


def _lstm_step(core: LSTMCore) -> Recurrence:
    layers = [[_operand(weight) for weight in layer] for layer in layer_weights(core.rnn)]
    n, first_c = core.rnn.hidden_size, core.state_slices["c"][0]
    # sigmoid(x) = tanh(x / 2) / 2 + 1 / 2, so one tanh serves all four gates and cannot overflow.
    slope = np.repeat(np.array([[0.5, 0.5, 1, 0.5]], np.float32), n, axis=1)
    shift = 1 - slope

    def step(x: Array, state: Array) -> tuple[Array, Array]:
        after = np.empty_like(state)
        h = 0
        for w_x, w_h, b_x, b_h in layers:
            c = first_c + h
            gates = x.dot(w_x)
            for term in state[:, h : h + n].dot(w_h), b_x, b_h:
                gates += term
            gates *= slope
            np.tanh(gates, out=gates)
            gates *= slope
            gates += shift
            cell = (
                gates[:, n : 2 * n] * state[:, c : c + n] + gates[:, :n] * gates[:, 2 * n : 3 * n]
            )
            x = gates[:, 3 * n :] * np.tanh(cell)
            after[:, h : h + n], after[:, c : c + n] = x, cell
            h += n
        return x, after

    return step


def _gru_step(core: GRUCore) -> Recurrence:
    layers = [[_operand(weight) for weight in layer] for layer in layer_weights(core.rnn)]
    n = core.rnn.hidden_size

    def step(x: Array, state: Array) -> tuple[Array, Array]:
        after = np.empty_like(state)
        for i, (w_x, w_h, b_x, b_h) in enumerate(layers):
            h = state[:, i * n : (i + 1) * n]
            from_x, from_h = x.dot(w_x) + b_x, h.dot(w_h) + b_h
            gates = np.tanh((from_x[:, : 2 * n] + from_h[:, : 2 * n]) * _HALF) * _HALF + _HALF
            candidate = np.tanh(from_x[:, 2 * n :] + gates[:, :n] * from_h[:, 2 * n :])
            x = after[:, i * n : (i + 1) * n] = candidate + gates[:, n:] * (h - candidate)
        return x, after

    return step


def _lru_step(core: LRUCore) -> Recurrence:
    if len(core.layers) > 1:
        return _any_core_step(core)
    layer, kept = core.layers[0], dict[bytes, list[Array]]()
    timing = _view(layer.log_span), _view(layer.detuning)
    feed, bias, first = map(_operand, (layer.feed, layer.bias, layer.first))
    readout, readout_bias = map(_operand, layer.readout.parameters())

    def step(x: Array, state: Array) -> tuple[Array, Array]:
        # The factors derive from weights, so no view can follow them.
        if (key := b"".join(x.tobytes() for x in timing)) not in kept:
            kept.clear()
            kept[key] = [_view(x).ravel() for x in layer.coefficients()]
        (factor, gain), units = kept[key], state[:, 1:]
        if (state[:, 0] != 1).any():
            units = units + (x * (1 - state[:, :1])).dot(first)
        units = (units.view(np.complex64) * factor.view(np.complex64)).view(np.float32)
        units += (x.dot(feed) + bias) * gain
        after = np.concatenate((np.ones_like(state[:, :1]), units), axis=1)
        return units.dot(readout) + readout_bias, after

    return step


def _hybrid_step(core: HybridCore) -> Recurrence:
    lstm, lru, split = _lstm_step(core.lstm), _lru_step(core.lru), core.split

    def step(x: Array, state: Array) -> tuple[Array, Array]:
        left, right = lstm(x, state[:, :split]), lru(x, state[:, split:])
        return np.concatenate((left[0], right[0]), axis=1), np.concatenate(
            (left[1], right[1]), axis=1
        )

    return step


def _any_core_step(core: nn.Module) -> Recurrence:
    return in_torch(core, lambda x, state: step_core(core, x, state))


_CELLS: dict[type, Callable[..., Recurrence]] = {
    LSTMCore: _lstm_step,
    GRUCore: _gru_step,
    LRUCore: _lru_step,
    HybridCore: _hybrid_step,
}


def _gaussian(x: Array, head: GaussianActor) -> Array:
    x, half = np.tanh(x), x.shape[1] // 2
    x[:, half:] = np.exp(MIDDLE_LOG + WIDTH_LOG * x[:, half:])
    return x


def _mixed(x: Array, head: MixedActor) -> Array:
    x[:, : head.continuous] = np.tanh(x[:, : head.continuous])
    return x


def _rewarding(x: Array, head: RewardingHead) -> Array:
    options = head.choices.size
    return ONE_STEP * (x[:, 1 : 1 + options] + x[:, 1 + options :])


_ENDINGS: dict[type, Callable[..., Array]] = {
    Actor: lambda x, _: np.tanh(x),
    GaussianActor: _gaussian,
    MixedActor: _mixed,
    DuellingHead: lambda x, _: x[:, 1:],
    RewardingHead: _rewarding,
}


def _head_step(head: MLP) -> Callable[[Array], Array]:
    """Features to an actor's action, or to a duelling head's advantages, which rank as Q does."""
    if type(head) not in _ENDINGS:
        return in_torch(head, head)
    *hidden, (last_weight, last_bias) = [
        [_operand(parameter) for parameter in layer.parameters()] for layer in head.layers
    ]
    layer_norm, ending = head.layer_norm, _ENDINGS[type(head)]

    def step(x: Array) -> Array:
        for weight, bias in hidden:
            x = x.dot(weight) + bias
            if layer_norm:
                x -= x.sum(axis=1, keepdims=True) / x.shape[1]
                square = (x[:, None] @ x[:, :, None])[:, 0].astype(float)
                x *= ((square / x.shape[1] + 1e-5) ** -0.5).astype(np.float32)
            x = np.maximum(x, _ZERO)
        return ending(x.dot(last_weight) + last_bias, head)

    return step
