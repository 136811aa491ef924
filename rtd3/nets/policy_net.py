"""The networks that act: all that a checkpoint needs to hold for deployment."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rtd3.nets.choices import legal
from rtd3.nets.encoder import AnyEncoder, Encoder, NoMemory
from rtd3.nets.heads import MLP, Actor, DuellingHead, GaussianActor, MixedActor, RewardingHead
from rtd3.nets.inputs import Inputs, Scaler, Tensors
from rtd3.nets.stems import CHANGE_GAIN, Stems
from rtd3.settings import ModelSettings
from rtd3.spaces.choices import Choices
from rtd3.spaces.images import Image
from rtd3.spaces.layout import Layout


@dataclass(frozen=True)
class Sizes:
    obs: int
    action: int
    goal: int = 0
    choices: Choices = Choices(())  # noqa: RUF009  It is frozen.
    masked: bool = False
    images: tuple[Image, ...] = ()
    privileged: int = 0
    observes_mask: bool = True  # if there is one
    has_gaps: bool = False  # Readings may be absent.
    corrects: bool = False  # Its action is a correction of a controller's.

    @classmethod
    def of(cls, layout: Layout) -> "Sizes":
        obs, actions = layout.obs, layout.actions
        return cls(
            obs.size,
            actions.size,
            obs.goal_size,
            actions.choices,
            bool(obs.mask),
            (*obs.images,),
            obs.privileged_size,
            not obs.mask or obs.mask.observed,
            obs.has_gaps,
            bool(obs.correction),
        )

    @property
    def continuous(self) -> int:
        return self.action - self.choices.size


class Step(NamedTuple):
    output: Tensor  # [B, action] continuous numbers in [-1, 1], then scores that rank the options
    state: Tensor  # [B, S]
    read: Tensor  # [B, R] what the encoder read: the scaled inputs, and the images' features


def _make_head(model: ModelSettings, sizes: Sizes, features: int) -> MLP:
    widths = [features + sizes.goal, *model.head_sizes, sizes.action]
    if not sizes.choices:
        return (GaussianActor if model.stochastic else Actor)(widths, model.layer_norm)
    duelling = RewardingHead if model.reward_head else DuellingHead
    has_actor = sizes.continuous or sizes.privileged
    return (MixedActor if has_actor else duelling)(widths, model.layer_norm, sizes.choices)


class PolicyNet(nn.Module):
    """inputs and stems -> encoder -> head. A goal joins the features, after the recurrence."""

    def __init__(self, sizes: Sizes, model: ModelSettings) -> None:
        super().__init__()
        self.sizes, self.model = sizes, model
        history = model.obs_difference, model.obs_averages, model.prev_action, model.prev_reward
        flags = {
            "mask": sizes.choices.size * (sizes.masked and sizes.observes_mask),
            "absent": sizes.obs * sizes.has_gaps,
        }
        self.inputs = Inputs(
            sizes.obs,
            sizes.action,
            *(history if model.lstm else (False, [], False, False)),
            flags={name: size for name, size in flags.items() if size},
        )
        self.goal_scaler = Scaler(sizes.goal)
        self.stems = Stems(sizes.images, model.image_features)
        self.read_size = self.inputs.size + self.stems.size * (1 + self.inputs.difference)
        self.encoder = self.new_encoder()
        self.head = _make_head(model, sizes, self.encoder.feature_size)
        for weights in self.head.layers[-1].parameters() if sizes.corrects else ():
            nn.init.zeros_(weights)  # It starts at no correction.
        # The state's parts. The first is 1 after any step, so zeros mean an episode's start.
        self.parts, self.state_size = dict[str, slice](), 0
        for name, size in (
            ("started", 1),
            ("last_readings", sizes.obs * sizes.has_gaps),
            ("prev_obs", sizes.obs * self.inputs.difference),
            ("obs_averages", sizes.obs * self.inputs.averages),
            ("prev_images", self.stems.size * self.inputs.difference),
            ("core", self.encoder.state_size),
        ):
            self.parts[name] = slice(self.state_size, self.state_size + size)
            self.state_size += size

    def new_encoder(self) -> AnyEncoder:
        """A continuous action drifts, and summed over hundreds of steps it would drown what an
        LRU's slowest units hold. So they hear neither it, nor the embedding that mixes it in."""
        model, inputs = self.model, self.inputs
        if not model.lstm:
            return NoMemory(self.read_size)
        sizes = model.hidden_size, model.layers, model.initial_state == "learned"
        encoder = Encoder(self.read_size, model.embedding_size, model.core, *sizes)
        if encoder.wide and inputs.action and self.sizes.continuous:
            first = inputs.size - inputs.reward - self.sizes.action
            for columns in slice(first, first + self.sizes.continuous), slice(self.read_size, None):
                getattr(encoder.core, "lru", encoder.core).layers[0].deafen(columns)
        return encoder

    def step(self, obs: Tensors, prev_action: Tensor, prev_reward: Tensor, state: Tensor) -> Step:
        """The one definition of a step, for a batch whose rows start their episodes independently.

        `obs` has the columns that the layout encodes. acting/compiled_step.py mirrors it.
        """
        started, vector = state[:, :1] > 0.5, obs["vector"]

        def carried(part: str, at_start: Tensor) -> Tensor:
            return torch.where(started, state[:, self.parts[part]], at_start)

        after, prev_obs = [torch.ones_like(state[:, :1])], obs
        if self.sizes.has_gaps:  # A reading holds until the next. Before the first, the mean does.
            last = carried("last_readings", self.inputs.scaler.mean[: self.sizes.obs])
            vector = torch.where(obs["absent"], last, vector)
            obs = obs | {"vector": vector}
            after.append(vector)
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
        read = self.inputs.scaler(unscaled)
        if self.sizes.images:
            seen = before = self.stems(obs)
            if self.inputs.difference:
                before = carried("prev_images", seen)
                after.append(seen)
            read = self.with_images(read, seen, before)
        features = read
        if not isinstance(self.encoder, NoMemory):
            features, core = self.encoder.step(
                features, carried("core", self.encoder.initial_state())
            )
            after.append(core)
        if self.sizes.goal:
            features = torch.cat([features, self.goal_scaler(obs["goal"])], dim=1)
        output = self.head(features)
        if self.sizes.masked:
            numbers, scores = output[:, : self.sizes.continuous], output[:, self.sizes.continuous :]
            output = torch.cat([numbers, legal(scores, obs["mask"])], dim=1)
        return Step(output, torch.cat(after, dim=1), read)

    def fade_memory(self, kept: float) -> None:
        """Shrink to that share the weights with which the head reads of earlier steps."""
        if remembered := self.encoder.remembered:
            first = next(self.head.parameters()).detach()
            first[:, :remembered] *= kept
            first[:, remembered : remembered + self.inputs.size] *= (
                kept ** self.inputs.of_the_past()
            )

    def with_images(self, scaled: Tensor, seen: Tensor, before: Tensor) -> Tensor:
        """`before` are the stems' features of the previous observation."""
        change = [CHANGE_GAIN * (seen - before)] if self.inputs.difference else []
        return torch.cat([scaled, seen, *change], dim=-1)
