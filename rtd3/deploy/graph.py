"""One step of the policy as a pure function, from the environment's units to its units."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rtd3.envs.actions import BoxActions, DiscreteActions
from rtd3.envs.layout import Layout
from rtd3.envs.observations import Leaf
from rtd3.nets.encoder import Encoder
from rtd3.nets.policy_net import PolicyNet


def _dtype(name: str) -> torch.dtype:
    return torch.from_numpy(np.zeros(0, name)).dtype


class _Constants(nn.Module):
    def __init__(self, **arrays: np.ndarray) -> None:
        super().__init__()
        for name, array in arrays.items():
            self.register_buffer(name, torch.from_numpy(np.array(array)))


class _Encode(nn.Module):
    """`Leaf.encode`."""

    def __init__(self, leaf: Leaf) -> None:
        super().__init__()
        self.leaf, self.elements = leaf, int(np.prod(leaf.kept_shape))
        elements, values = leaf.one_hot if leaf.categories else (np.zeros(0), np.zeros(0))
        origin = np.array(leaf.origin or [], np.float64)
        self.known: Any = _Constants(origin=origin, elements=elements, values=values)

    def forward(self, value: Tensor) -> Tensor:
        flat = value.reshape(-1, self.elements)
        if self.leaf.categories:
            return (flat.long().index_select(1, self.known.elements) == self.known.values).float()
        return (flat.double() - self.known.origin if self.leaf.origin else flat).float()


class _BoxEdge(nn.Module):
    """`BoxActions.apply`, and its inverse."""

    def __init__(self, actions: BoxActions) -> None:
        super().__init__()
        self.shape, self.dtype, self.whole = (
            actions.shape,
            _dtype(actions.dtype),
            actions.whole_numbers,
        )
        # Some runtimes lack float64, so it appears only where float32 would not do.
        wide = actions.coarse or actions.dtype == "float64"
        low, high = actions.bounds
        numbers = {"low": low, "high": high, "centre": actions.centre, "radius": actions.radius}
        self.known: Any = _Constants(
            free=actions.free,
            source=actions.source,
            **{name: x.astype(np.float64 if wide else np.float32) for name, x in numbers.items()},
        )

    def forward(self, output: Tensor) -> Tensor:
        known = self.known
        action = (
            output.index_select(1, known.source).to(known.low.dtype) * known.radius + known.centre
        )
        action = action.round() if self.whole else action
        action = torch.minimum(torch.maximum(action, known.low), known.high)
        return action.to(self.dtype).reshape(-1, *self.shape)

    def inner(self, action: Tensor) -> Tensor:
        known = self.known
        offset: Tensor = action.reshape(-1, len(known.low)).to(known.low.dtype) - known.centre
        return (
            offset.index_select(1, known.free) / known.radius.index_select(0, known.free)
        ).float()


class _DiscreteEdge(nn.Module):
    def __init__(self, actions: DiscreteActions) -> None:
        super().__init__()
        self.start, self.dtype = actions.start, _dtype(actions.dtype)
        self.known: Any = _Constants(values=actions.start + np.arange(actions.size, dtype=np.int64))

    def forward(self, output: Tensor) -> Tensor:
        return (output.argmax(dim=1) + self.start).to(self.dtype)

    def inner(self, action: Tensor) -> Tensor:
        return torch.eq(action.long().unsqueeze(1), self.known.values).float()


class StepGraph(nn.Module):
    """The state is a flag, the previous observation and the averages if the model reads them, and
    the core's state.

    The flag is 1 in every state that the graph returns, so zeros can only mean an episode's start.
    """

    def __init__(self, net: PolicyNet, layout: Layout) -> None:
        super().__init__()
        self.net, self.layout, actions = net, layout, layout.actions
        self.leaves = layout.obs.leaves + layout.obs.goal_leaves
        self.encoders = nn.ModuleList(_Encode(leaf) for leaf in self.leaves)
        self.edge = _BoxEdge(actions) if isinstance(actions, BoxActions) else _DiscreteEdge(actions)
        self.averages_offset = 1 + net.sizes.obs * net.inputs.difference
        self.core_offset = self.averages_offset + net.sizes.obs * net.inputs.averages
        self.state_size = self.core_offset + net.encoder.state_size

    def zero_inputs(self, batch: int) -> dict[str, Tensor]:
        """The graph's inputs, in order and by name."""
        inputs = {
            leaf.name: torch.zeros(batch, *leaf.kept_shape, dtype=_dtype(leaf.dtype))
            for leaf in self.leaves
        }
        if self.net.inputs.action:
            shape = getattr(self.layout.actions, "shape", [])
            inputs["prev_action"] = torch.zeros(batch, *shape, dtype=self.edge.dtype)
        if self.net.inputs.reward:
            inputs["prev_reward"] = torch.zeros(batch)
        return {**inputs, "state": torch.zeros(batch, self.state_size)}

    def state_slices(self) -> dict[str, list[int]]:
        slices, encoder = {"started": [0, 1]}, self.net.encoder
        if self.net.inputs.difference:
            slices["prev_obs"] = [1, self.averages_offset]
        if self.net.inputs.averages:
            slices["obs_averages"] = [self.averages_offset, self.core_offset]
        if isinstance(encoder, Encoder):
            named = getattr(encoder.core, "state_slices", {"core": (0, encoder.state_size)})
            slices |= {name: [self.core_offset + i for i in ends] for name, ends in named.items()}
        return slices

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        net, state, observed = self.net, inputs[-1], len(self.layout.obs.leaves)
        encoded = [encode(value) for encode, value in zip(self.encoders, inputs, strict=False)]
        obs, started = torch.cat(encoded[:observed], dim=1), state[:, :1] > 0.5
        prev_obs = prev_action = prev_reward = obs  # Each is read only if it is set below.
        if net.inputs.difference:
            prev_obs = torch.where(started, state[:, 1 : self.averages_offset], obs)
        if net.inputs.action:
            prev_action = torch.where(started, self.edge.inner(inputs[len(encoded)]), 0.0)
        if net.inputs.reward:
            prev_reward = torch.where(started[:, 0], inputs[-2], 0.0)
        carried = [torch.ones_like(state[:, :1]), obs][: 1 + net.inputs.difference]
        if net.inputs.averages:
            newest = torch.cat([obs] * net.inputs.averages, dim=1)
            older = torch.where(started, state[:, self.averages_offset : self.core_offset], newest)
            carried.append(older + net.inputs.rates * (newest - older))
            obs = torch.cat([obs, carried[-1]], dim=1)
        features = net.inputs(obs, prev_obs, prev_action, prev_reward)
        if isinstance(net.encoder, Encoder):
            before = torch.where(started, state[:, self.core_offset :], net.encoder.initial_state())
            features, after = net.encoder.step(features, before)
            carried.append(after)
        if self.layout.obs.goal_leaves:
            features = torch.cat([features, net.goal_scaler(encoded[observed])], dim=1)
        return self.edge(net.head(features)), torch.cat(carried, dim=1)
