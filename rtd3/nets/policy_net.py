"""The networks that act: all that a checkpoint needs to hold for deployment."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from rtd3.envs.layout import Layout
from rtd3.nets.encoder import AnyEncoder, Encoder, NoMemory
from rtd3.nets.heads import Actor, DuellingHead, RewardingHead
from rtd3.nets.inputs import Inputs, Scaler, Tensors
from rtd3.settings import ModelSettings


@dataclass(frozen=True)
class Sizes:
    obs: int
    action: int
    goal: int = 0
    discrete: bool = False

    @classmethod
    def of(cls, layout: Layout) -> "Sizes":
        return cls(layout.obs.size, layout.actions.size, layout.obs.goal_size, layout.discrete)


Array = TypeVar("Array")


class Step(NamedTuple, Generic[Array]):
    output: Array  # [B, action] an action in [-1, 1], or numbers that rank the discrete ones
    state: Array  # [B, S]
    unscaled: Array  # [B, I] the inputs


def make_encoder(model: ModelSettings, input_size: int) -> AnyEncoder:
    if not model.lstm:
        return NoMemory(input_size)
    learned = model.initial_state == "learned"
    return Encoder(
        input_size, model.embedding_size, model.core, model.hidden_size, model.layers, learned
    )


class PolicyNet(nn.Module):
    """inputs -> encoder -> head. A goal joins the features, after the recurrence."""

    def __init__(self, sizes: Sizes, model: ModelSettings) -> None:
        super().__init__()
        self.sizes, self.model = sizes, model
        history = model.obs_difference, model.obs_averages, model.prev_action, model.prev_reward
        self.inputs = Inputs(sizes.obs, sizes.action, *(history if model.lstm else ()))
        self.goal_scaler = Scaler(sizes.goal)
        self.encoder = make_encoder(model, self.inputs.size)
        widths = [self.encoder.feature_size + sizes.goal, *model.head_sizes, sizes.action]
        duelling = RewardingHead if model.reward_head else DuellingHead
        self.head = (duelling if sizes.discrete else Actor)(widths, model.layer_norm)
        # The state's parts. The first is 1 after any step, so zeros mean an episode's start.
        self.parts, self.state_size = dict[str, slice](), 0
        for name, size in (
            ("started", 1),
            ("prev_obs", sizes.obs * self.inputs.difference),
            ("obs_averages", sizes.obs * self.inputs.averages),
            ("core", self.encoder.state_size),
        ):
            self.parts[name] = slice(self.state_size, self.state_size + size)
            self.state_size += size

    def step(
        self, obs: Tensors, prev_action: Tensor, prev_reward: Tensor, state: Tensor
    ) -> Step[Tensor]:
        """The one definition of a step, for a batch whose rows start their episodes independently.

        `obs` has the columns `vector` and, under hindsight, `goal`. Here alone is a state reset.
        """
        started, vector = state[:, :1] > 0.5, obs["vector"]

        def carried(part: str, at_start: Tensor) -> Tensor:
            return torch.where(started, state[:, self.parts[part]], at_start)

        after, prev_obs = [torch.ones_like(state[:, :1])], obs
        if self.inputs.difference:
            prev_obs = {"vector": carried("prev_obs", vector)}
            after.append(vector)
        if self.inputs.averages:
            older = carried("obs_averages", self.inputs.averaged(None, vector))
            obs = obs | {"averages": self.inputs.averaged(older, vector)}
            after.append(obs["averages"])
        prev_action = torch.where(started, prev_action, 0.0)
        unscaled = self.inputs(
            obs, prev_obs, prev_action, torch.where(started[:, 0], prev_reward, 0.0)
        )
        features = self.inputs.scaler(unscaled)
        if not isinstance(self.encoder, NoMemory):
            features, core = self.encoder.step(
                features, carried("core", self.encoder.initial_state())
            )
            after.append(core)
        if self.sizes.goal:
            features = torch.cat([features, self.goal_scaler(obs["goal"])], dim=1)
        return Step(self.head(features), torch.cat(after, dim=1), unscaled)
