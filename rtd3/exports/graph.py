"""One step of the policy as a pure function, from the environment's units to its units."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rtd3.nets.policy_net import PolicyNet
from rtd3.spaces.actions import BoxActions, JointActions
from rtd3.spaces.columns import LARGEST
from rtd3.spaces.layout import Layout
from rtd3.spaces.leaves import Leaf
from rtd3.spaces.missing import Codes, codes_of


def _dtype(name: str) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, name)
    return dtype


def _one_hot(leaf: Any, value: Tensor) -> Tensor:
    elements, values = map(torch.tensor, leaf.one_hot)
    flat = value.long().unsqueeze(-1).flatten(1)
    return torch.eq(flat.index_select(1, elements), values).float()


def _encode(leaf: Leaf, value: Tensor) -> Tensor:
    """`Leaf.encode`."""
    if leaf.categories:
        return _one_hot(leaf, value)
    flat = value.reshape(-1, leaf.size)
    return (flat.double() - torch.tensor(np.array(leaf.origin)) if leaf.origin else flat).float()


def _absent(leaf: Leaf, value: Tensor, missing: Codes) -> Tensor:
    """`are_missing`, for each number of the leaf's code."""
    flat = value.float().unsqueeze(-1).flatten(1)
    found = [
        flat.isnan() if np.isnan(x) else flat == float(x) for x in codes_of(missing, leaf.dtype)
    ]
    absent = functools.reduce(torch.logical_or, found)
    if leaf.is_base:
        return torch.zeros_like(absent)
    return absent.index_select(1, torch.tensor(leaf.one_hot[0])) if leaf.categories else absent


def _box_constants(leaf: BoxActions) -> list[Tensor]:
    # Some runtimes lack float64, so it appears only where float32 would not do.
    dtype = np.float64 if leaf.coarse or leaf.dtype == "float64" else np.float32
    return [torch.tensor(x.astype(dtype)) for x in (leaf.centre, leaf.radius, *leaf.bounds)]


def _apply(leaf: Any, output: Tensor) -> Tensor:
    """`Actions.apply`, for the greedy action."""
    if isinstance(leaf, BoxActions):
        centre, radius, low, high = _box_constants(leaf)
        action = output.index_select(1, torch.tensor(leaf.source)).to(low.dtype) * radius + centre
        action = action.round() if leaf.whole_numbers else action
        action = torch.minimum(torch.maximum(action, low), high)
    else:
        picks = torch.cat([run.argmax(dim=2) for run in leaf.choices.split(output)], dim=1)
        action = picks + torch.tensor(leaf.starts)
    return action.to(_dtype(leaf.dtype)).reshape(-1, *leaf.shape)


def _inner(leaf: Any, action: Tensor) -> Tensor:
    """`Actions.inner`."""
    if not isinstance(leaf, BoxActions):
        return _one_hot(leaf, action)
    (centre, radius, *_), free = _box_constants(leaf), torch.tensor(leaf.free)
    offset = action.reshape(-1, len(leaf.low)).to(centre.dtype) - centre
    return (offset.index_select(1, free) / radius.index_select(0, free)).float()


def _corrected(layout: Layout, output: Tensor, vector: Tensor) -> Tensor:
    """`Layout.corrected`."""
    if not layout.obs.correction:
        return output
    columns, centre, radius = map(torch.tensor, layout.base)
    base = ((vector.index_select(1, columns) - centre.float()) / radius.float()).clamp(-1, 1)
    return base + 2 * layout.obs.correction * output[:, : len(columns)]


def _combined(actions: JointActions, flags: Tensor) -> Tensor:
    """`Choices.combined`, as floats."""
    return (flags.float() @ torch.tensor(actions.codes.T) - len(actions.apart.choices) + 1).relu()


def _are_finite(values: list[Tensor]) -> Tensor:
    """`[B, 1]`"""
    numbers = [x.float().flatten(1) for x in values if x.is_floating_point() and x.shape[-1]]
    return (torch.cat(numbers, dim=1).abs() <= LARGEST).float().amin(dim=1, keepdim=True) > 0.5


def _nan_unless(is_good: Tensor, action: Tensor) -> Tensor:
    if not action.is_floating_point():
        return action
    return torch.where(is_good.reshape(-1, *[1] * (action.ndim - 1)), action, torch.nan)


class StepGraph(nn.Module):
    """`PolicyNet.step`, between the encoding of the observation and that of the action."""

    def __init__(self, net: PolicyNet, layout: Layout) -> None:
        super().__init__()
        self.net, self.layout, self.parts = net, layout, layout.actions.parts
        self.input_names = list(self.zero_inputs(1))
        self.output_names = [*(f"action{part.suffix}" for part in self.parts), "next_state"]

    def zero_inputs(self, batch: int) -> dict[str, Tensor]:
        """The graph's inputs, in order and by name."""

        def zeros(shape: Sequence[int], dtype: str) -> Tensor:
            return torch.zeros(batch, *shape, dtype=_dtype(dtype))

        inputs = {leaf.name: zeros(leaf.kept_shape, leaf.dtype) for leaf in self.layout.obs.every}
        for part in self.parts if self.net.inputs.action else ():
            inputs[f"prev_action{part.suffix}"] = zeros(part.leaf.shape, part.leaf.dtype)
        if self.net.inputs.reward:
            inputs["prev_reward"] = torch.zeros(batch)
        return {
            **inputs,
            "state": torch.zeros(batch, self.net.state_size + self.layout.actions.size),
        }

    def state_slices(self) -> dict[str, list[int]]:
        slices = {name: [x.start, x.stop] for name, x in self.net.parts.items() if x.stop > x.start}
        if named := getattr(getattr(self.net.encoder, "core", None), "state_slices", None):
            offset, _ = slices.pop("core")
            slices |= {name: [offset + i for i in ends] for name, ends in named.items()}
        size = self.net.state_size
        return slices | {"last_action": [size, size + self.layout.actions.size]}

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        """A step with a bad reading leaves the state as it was. Its action is NaN, or in whole
        numbers the last one."""
        given = dict(zip(self.input_names, inputs, strict=True))
        before = given["state"]
        state, last = before[:, : self.net.state_size], before[:, self.net.state_size :]
        obs = self._observed(given)
        # What the model does not read is no input of the file, and anything may stand in for it.
        prev_action, prev_reward = last, given.get("prev_reward", state[:, 0])
        if self.net.inputs.action:
            previous = self._inside([given[f"prev_action{x.suffix}"] for x in self.parts])
            prev_action = torch.where(_are_finite([previous]), previous, last)
        read = [
            x.masked_fill(obs["absent"], 0) if name == "vector" and "absent" in obs else x
            for name, x in obs.items()
        ]
        is_good = _are_finite([*read, torch.where(state[:, 0] > 0.5, prev_reward, 0.0)[:, None]])
        output, state, _ = self.net.step(obs, prev_action, prev_reward, state)
        output = _corrected(self.layout, output, obs["vector"])[:, : last.shape[1]]
        output = self._apart(torch.where(is_good, output, last))
        actions = [_apply(x.leaf, output[:, x.columns]) for x in self.parts]
        after = torch.where(is_good, torch.cat([state, self._inside(actions)], dim=1), before)
        return *(_nan_unless(is_good, x) for x in actions), after

    def _observed(self, given: dict[str, Tensor]) -> dict[str, Tensor]:
        """`ObservationLayout.encode`."""
        layout, actions = self.layout.obs, self.layout.actions
        codes = [_encode(leaf, given[leaf.name]) for leaf in layout.leaves + layout.goal_leaves]
        obs = {image.name: given[image.name] for image in layout.images}
        if layout.mask:
            mask = given[layout.mask.name]
            obs["mask"] = (
                _combined(actions, mask) > 0.5 if isinstance(actions, JointActions) else mask
            )
        if layout.goal_leaves:
            obs["goal"] = codes.pop()
        obs["vector"] = torch.cat(codes, dim=1) if codes else given["state"][:, :0]
        if layout.has_gaps:
            absent = [_absent(x, given[x.name], layout.missing) for x in layout.leaves]
            obs["absent"] = torch.cat(absent, dim=1)
        return obs

    def _inside(self, values: list[Tensor]) -> Tensor:
        """`Actions.inner`, from each part's array."""
        actions, n = self.layout.actions, self.layout.actions.continuous
        pairs = sorted(zip(self.parts, values, strict=True), key=lambda x: x[0].columns.start)
        inner = torch.cat([_inner(part.leaf, x) for part, x in pairs], dim=1)
        if not isinstance(actions, JointActions):
            return inner
        return torch.cat([inner[:, :n], _combined(actions, inner[:, n:])], dim=1)

    def _apart(self, output: Tensor) -> Tensor:
        """With scores for each of the environment's own choices."""
        actions, n = self.layout.actions, self.layout.actions.continuous
        if not isinstance(actions, JointActions):
            return output
        code = torch.tensor(actions.codes).index_select(0, output[:, n:].argmax(dim=1))
        return torch.cat([output[:, :n], code], dim=1)
