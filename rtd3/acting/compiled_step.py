"""`PolicyNet.step` on arrays, as a program for the kernels.

The program reads the weights where they lie, so it follows every update. A part is known by its
exact type, and any other runs in torch, so a new one needs nothing here.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rtd3.kernels.encoder import Layer
from rtd3.kernels.program import Op, Operand, Program
from rtd3.nets import heads
from rtd3.nets.encoder import AnyEncoder, Encoder, NoMemory
from rtd3.nets.inputs import Inputs, Scaler
from rtd3.nets.policy_net import PolicyNet
from rtd3.nets.stems import CHANGE_GAIN
from rtd3.spaces.choices import FORBIDDEN
from rtd3.spaces.columns import LARGEST, Arrays

Array = np.ndarray
StepFunction = Callable[[Arrays, Array, Array, Array], Sequence[Array]]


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


def _size(columns: slice) -> int:
    return int(columns.stop - columns.start)


def _part(whole: slice, part: slice) -> slice:
    return slice(whole.start + part.start, whole.start + part.stop)


def _room(size: int) -> Array:
    return np.zeros(size, np.float32)


def _constant(value: float, size: int = 1) -> Array:
    return np.full(size, value, np.float32)


class _Rows:
    """Lays out the columns of a step, and lists the stages that fill them, the given ones first."""

    def __init__(self) -> None:
        self.width, self.stages = 0, list[Callable[[Array], None]]()

    def take(self, size: int) -> slice:
        self.width += size
        return slice(self.width - size, self.width)

    def add(self, op: Op, *operands: Operand | Tensor) -> None:
        if not (self.stages and isinstance(self.stages[-1], Program)):
            self.stages.append(Program())
        program: Any = self.stages[-1]
        program.add(op, *(x.detach().numpy() if isinstance(x, Tensor) else x for x in operands))

    def copy(self, x: Operand) -> slice:
        self.add(Op.COPY, out := self.take(_size(x) if isinstance(x, slice) else x.size), x)
        return out

    def joined(self, *parts: Operand) -> slice:
        copies = [self.copy(x) for x in parts]
        return slice(copies[0].start, copies[-1].stop)

    def dense(self, x: Operand, weight: Tensor, bias: Tensor) -> Array:
        self.add(Op.DENSE, out := _room(len(bias)), x, weight, bias)
        return out

    def scaled(self, x: slice, scaler: Scaler) -> slice:
        self.add(
            Op.SCALE, out := self.take(_size(x)), x, scaler.mean, scaler.scale, scaler.squashing
        )
        return out

    def run(self, given: list[Array], width: int) -> Array:
        rows = np.empty((len(given[0]), self.width), np.float32)
        np.concatenate(given, axis=1, out=rows[:, :width])
        for stage in self.stages:
            stage(rows)
        return rows


def step_function(net: PolicyNet) -> StepFunction:
    """`net.step` on arrays."""
    if (type(net), type(net.inputs), type(net.inputs.scaler)) != (PolicyNet, Inputs, Scaler):
        return in_torch(net, net.step)
    rows, sizes = _Rows(), net.sizes
    names = ["vector", *net.inputs.flags, *["goal"] * bool(sizes.goal)]
    widths = {"vector": sizes.obs, "goal": sizes.goal, **net.inputs.flags}
    widths = {name: widths[name] for name in names} | {"action": sizes.action, "reward": 1}
    widths |= {"state": net.state_size, "images": net.stems.size}
    at, width = {name: rows.take(size) for name, size in widths.items()}, rows.width
    state, started = at["state"], _part(at["state"], net.parts["started"])

    read = _inputs(rows, net, at, started)
    features = _encoder(rows, net.encoder, read, _part(state, net.parts["core"]), started)
    rows.add(Op.COPY, started, _constant(1))
    if sizes.goal:
        features = rows.joined(features, rows.scaled(at["goal"], net.goal_scaler))
    head, stems = _head(rows, net.head, features), in_torch(nn.Module(), net.stems)
    images, masked, continuous = net.stems.names, sizes.masked, sizes.continuous
    last_readings, means = net.parts["last_readings"], net.inputs.scaler.mean.numpy()[: sizes.obs]

    def step(obs: Arrays, prev_action: Array, prev_reward: Array, before: Array) -> Sequence[Array]:
        if sizes.has_gaps:
            last = np.where(before[:, :1] > 0.5, before[:, last_readings], means)
            obs = obs | {"vector": np.where(obs["absent"], last, obs["vector"])}
        given = [*map(obs.__getitem__, names), prev_action, prev_reward[:, None], before]
        if images:
            given.append(stems({name: obs[name] for name in images}))
        output = head(filled := rows.run(given, width))
        if masked:
            output[:, continuous:][~obs["mask"]] = FORBIDDEN
        return output, filled[:, state], filled[:, read]

    return step


def _inputs(rows: _Rows, net: PolicyNet, at: dict[str, slice], started: slice) -> slice:
    """What the encoder reads."""
    inputs, vector = net.inputs, at["vector"]

    def change(now: slice, part: str, gain: float) -> slice:
        before = _part(at["state"], net.parts[part])
        rows.add(Op.RESTART, before, now, started)
        rows.add(Op.CHANGE, out := rows.take(_size(now)), now, before, _constant(gain))
        rows.add(Op.COPY, before, now)
        return out

    if net.sizes.has_gaps:
        rows.add(Op.COPY, _part(at["state"], net.parts["last_readings"]), vector)
    parts = [vector, *([change(vector, "prev_obs", 1)] if inputs.difference else [])]
    if inputs.averages:
        parts.append(_part(at["state"], net.parts["obs_averages"]))
        rows.add(Op.RESTART, parts[-1], newest := rows.joined(*[vector] * inputs.averages), started)
        rows.add(Op.AVERAGE, parts[-1], newest, inputs.rates)
    parts += [at[name] for name in inputs.flags]
    for name in ["action"] * inputs.action + ["reward"] * inputs.reward:
        rows.add(Op.RESTART, at[name], _constant(0, _size(at[name])), started)
        parts.append(at[name])
    read = rows.scaled(rows.joined(*parts), inputs.scaler)
    if not net.stems.size:
        return read
    moved = [change(at["images"], "prev_images", CHANGE_GAIN)] if inputs.difference else []
    return rows.joined(read, at["images"], *moved)


def _encoder(rows: _Rows, encoder: AnyEncoder, read: slice, state: slice, started: slice) -> slice:
    """The features. It advances `state`."""
    if type(encoder) is NoMemory:
        return read
    if not isinstance(encoder, Encoder) or not (branches := encoder.branches):
        features, step = rows.take(encoder.feature_size), in_torch(encoder, encoder.step)

        def stage(x: Array) -> None:
            if (fresh := x[:, started.start] <= 0.5).any():
                x[fresh, state] = encoder.initial_state().detach().numpy()
            x[:, features], x[:, state] = step(x[:, read], x[:, state])

        rows.stages.append(stage)
        return features
    rows.add(Op.RESTART, state, encoder.initial_offset, started)  # These cores start from zeros.
    embedded = rows.dense(read, encoder.embedding.weight, encoder.embedding.bias)
    rows.add(Op.RELU, embedded, embedded)
    fed, outputs = rows.joined(read, embedded) if encoder.wide else embedded, []
    for layers in branches:
        outputs.append(fed)
        for layer in layers:
            outputs[-1] = _recurrent(rows, layer, outputs[-1], state)
    return rows.joined(*outputs, read)


def _recurrent(rows: _Rows, layer: Layer, x: Operand, state: slice) -> Operand:
    parts, weights = [_part(state, x) for x in layer.state], [getattr(*x) for x in layer.weights]
    if layer.after_relu:
        rows.add(Op.RELU, x, x)
    if layer.kind == "lru":
        (started, units), (*timing, feed, bias, first, readout, its_bias) = parts, weights
        rows.add(
            Op.LRU_COEFFICIENTS, *(coefficients := (_room(len(bias)), _room(len(bias)))), *timing
        )
        rows.add(Op.LRU_OPEN, units, x, first, started)
        rows.add(Op.LRU, units, rows.dense(x, feed, bias), *coefficients)
        rows.add(Op.COPY, started, _constant(1))
        return rows.dense(units, readout, its_bias)
    w_x, w_h, b_x, b_h = weights
    gates = rows.dense(x, w_x, b_x), rows.dense(parts[0], w_h, b_h)
    op = Op[layer.kind.upper()]
    rows.add(op, *parts, *gates, _room(_size(parts[0])))
    return parts[0]


def _gaussian(x: Array, head: heads.GaussianActor) -> Array:
    x, half = np.tanh(x), x.shape[1] // 2
    x[:, half:] = np.exp(heads.MIDDLE_LOG + heads.WIDTH_LOG * x[:, half:])
    return x


def _mixed(x: Array, head: heads.MixedActor) -> Array:
    return np.concatenate((np.tanh(x[:, : head.continuous]), x[:, head.continuous :]), axis=1)


def _rewarding(x: Array, head: heads.RewardingHead) -> Array:
    options = head.choices.size
    return heads.ONE_STEP * (x[:, 1 : 1 + options] + x[:, 1 + options :])


_ENDINGS: dict[type, Callable[..., Array]] = {
    heads.Actor: lambda x, _: np.tanh(x),
    heads.GaussianActor: _gaussian,
    heads.MixedActor: _mixed,
    heads.DuellingHead: lambda x, _: x[:, 1:].copy(),
    heads.RewardingHead: _rewarding,
}


def _head(rows: _Rows, head: heads.MLP, features: slice) -> Callable[[Array], Array]:
    """An actor's action, or a duelling head's advantages, which rank the options as Q does."""
    if type(head) not in _ENDINGS:
        forward = in_torch(head, head)
        return lambda filled: forward(filled[:, features])
    x: Any = features
    for i, layer in enumerate(head.layers):
        if i:
            rows.add(
                Op.NORM_RELU if head.layer_norm else Op.RELU, active := _room(len(x)), x, _room(1)
            )
            x = active
        x = rows.dense(x, *layer.parameters())
    output, ending = rows.copy(x), _ENDINGS[type(head)]
    return lambda filled: ending(filled[:, output], head)


def state_function(encoder: AnyEncoder, read_size: int) -> Callable[[Array, Array], Array]:
    """From what an encoder reads and its state to the next state."""
    rows = _Rows()
    read, state, width = rows.take(read_size), rows.take(encoder.state_size), rows.width
    _encoder(rows, encoder, read, state, started=rows.copy(_constant(1)))
    return lambda *given: rows.run([*given], width)[:, state]


@np.errstate(under="ignore", over="ignore")
def averaged(inputs: Inputs, older: Array, vector: Array) -> Array:
    """`inputs.averaged`."""
    newest = np.concatenate([vector] * inputs.averages, axis=1)
    return np.asarray(older + inputs.rates.numpy() * (newest - older).clip(-LARGEST, LARGEST))
