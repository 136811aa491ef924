"""One step of the policy as a pure function, from the environment's units to its units."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rtd3.envs.action_leaves import BoxActions, DiscreteActions, MultiActions
from rtd3.envs.layout import Layout
from rtd3.envs.leaves import Leaf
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
    def __init__(self, actions: DiscreteActions | MultiActions) -> None:
        super().__init__()
        self.choices, self.shape, self.dtype = actions.choices, actions.shape, _dtype(actions.dtype)
        starts, counts = np.array(actions.starts, np.int64), self.choices.counts
        self.known: Any = _Constants(
            starts=starts,
            elements=np.arange(len(counts)).repeat(counts),
            values=np.arange(actions.size) + (starts - self.choices.starts).repeat(counts),
        )

    def forward(self, output: Tensor) -> Tensor:
        picks = torch.cat([run.argmax(dim=2) for run in self.choices.split(output)], dim=1)
        action: Tensor = picks + self.known.starts
        return action.to(self.dtype).reshape(-1, *self.shape)

    def inner(self, action: Tensor) -> Tensor:
        flat = action.long().reshape(-1, len(self.choices))
        return torch.eq(flat.index_select(1, self.known.elements), self.known.values).float()


class StepGraph(nn.Module):
    """`PolicyNet.step`, between the encoding of the observation and that of the action."""

    def __init__(self, net: PolicyNet, layout: Layout) -> None:
        super().__init__()
        self.net, self.layout, self.parts = net, layout, layout.actions.parts
        self.encoders = nn.ModuleList(map(_Encode, layout.obs.leaves + layout.obs.goal_leaves))
        self.edges: Any = nn.ModuleList(
            _BoxEdge(x.leaf) if isinstance(x.leaf, BoxActions) else _DiscreteEdge(x.leaf)
            for x in self.parts
        )
        self.input_names = list(self.zero_inputs(1))
        self.output_names = [*(f"action{part.suffix}" for part in self.parts), "next_state"]

    def zero_inputs(self, batch: int) -> dict[str, Tensor]:
        """The graph's inputs, in order and by name."""
        inputs = {
            leaf.name: torch.zeros(batch, *leaf.kept_shape, dtype=_dtype(leaf.dtype))
            for leaf in self.layout.obs.every
        }
        for suffix, leaf, _ in self.parts if self.net.inputs.action else ():
            inputs[f"prev_action{suffix}"] = torch.zeros(
                batch, *leaf.shape, dtype=_dtype(leaf.dtype)
            )
        if self.net.inputs.reward:
            inputs["prev_reward"] = torch.zeros(batch)
        return {**inputs, "state": torch.zeros(batch, self.net.state_size)}

    def state_slices(self) -> dict[str, list[int]]:
        slices = {name: [x.start, x.stop] for name, x in self.net.parts.items() if x.stop > x.start}
        if named := getattr(getattr(self.net.encoder, "core", None), "state_slices", None):
            offset, _ = slices.pop("core")
            slices |= {name: [offset + i for i in ends] for name, ends in named.items()}
        return slices

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        given, layout = dict(zip(self.input_names, inputs, strict=True)), self.layout.obs
        state, edges = given["state"], list(zip(self.edges, self.parts, strict=True))
        codes = [encode(value) for encode, value in zip(self.encoders, inputs, strict=False)]
        obs = {image.name: given[image.name] for image in layout.images}
        if layout.mask:
            obs["mask"] = given[layout.mask.name]
        if layout.goal_leaves:
            obs["goal"] = codes.pop()
        obs["vector"] = torch.cat(codes, dim=1) if codes else state[:, :0]
        # What the model does not read is no input of the file, and anything may stand in for it.
        prev_action, prev_reward = state, given.get("prev_reward", state[:, 0])
        if self.net.inputs.action:
            inside = sorted(edges, key=lambda pair: pair[1].columns.start)
            prev_action = torch.cat(
                [e.inner(given[f"prev_action{x.suffix}"]) for e, x in inside], 1
            )
        step = self.net.step(obs, prev_action, prev_reward, state)
        return *(edge(step.output[:, part.columns]) for edge, part in edges), step.state
