"""What a policy needs to know of an environment's spaces, as plain data."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from rtd3.envs import calls
from rtd3.envs.actions import Actions, actions_from_dict, actions_of
from rtd3.envs.columns import Column, Columns, Role
from rtd3.envs.leaves import Leaf
from rtd3.envs.make import has_masks
from rtd3.envs.masks import KEY, Mask
from rtd3.envs.observations import GOAL_KEYS, ObservationLayout, privileged_leaves
from rtd3.errors import Rtd3Error
from rtd3.settings import Settings


@dataclass(frozen=True)
class Layout:
    obs: ObservationLayout
    actions: Actions

    @classmethod
    def of(
        cls,
        env: gym.Env[Any, Any],
        keep: list[Any] | None = None,
        goals: bool = False,
        flat: bool = False,
        hidden: Sequence[Leaf] = (),
    ) -> "Layout":
        actions = actions_of(env.action_space)
        mask = Mask(list(actions.choices.counts)) if has_masks(env) and not flat else None
        return cls(
            ObservationLayout.of(env.observation_space, keep, goals, mask, flat, hidden), actions
        )

    @classmethod
    def to_train(cls, env: gym.Env[Any, Any], settings: Settings, flat: bool = False) -> "Layout":
        hidden = privileged_leaves(env.observation_space, settings.env.privileged)
        return cls.of(env, settings.env.keep, settings.replay.her, flat, hidden)

    def fitted_to(self, env: gym.Env[Any, Any], seed: int) -> "Layout":
        try:
            # Three, so that one bad reading does not become the origin.
            readings = (calls.reset(env, seed) for _ in range(3))
            return Layout(self.obs.fitted_to(readings), self.actions)
        except Rtd3Error as error:
            raise Rtd3Error(f"At step 0, the first reset: {error}") from None

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Layout":
        return cls(ObservationLayout.from_dict(values["obs"]), actions_from_dict(values["actions"]))

    @property
    def kind(self) -> str:
        """Of the actions. Critics that see more than the policy call for an actor."""
        if not self.actions.choices:
            return "continuous"
        return "mixed" if self.actions.continuous or self.obs.hidden else "discrete"

    def legal(self, output: np.ndarray, obs: Any) -> np.ndarray:
        """The inner action for `[1, size]`, in which the mask that came with `obs` holds."""
        mask = self.obs.mask.read(obs) if self.obs.mask else None
        return self.actions.greedy(output.astype(np.float32), mask)

    def check_info(self, info: dict[str, Any]) -> None:
        if KEY in info and self.actions.choices and not (self.obs.mask or self.obs.flat):
            raise Rtd3Error(
                f'step() gives info["{KEY}"], and reset() does not, so an episode\'s first action '
                "could be illegal. Return the mask from reset() too."
            )

    def left_out(self, env: gym.Env[Any, Any]) -> Iterator[str]:
        """A warning for each thing that `env` gives and the policy does not read."""
        for name in self.obs.unread:
            yield f"{name} is text, and is left out. If it matters, encode it in a wrapper."
        if has_masks(env) and not self.obs.mask:
            yield "This run began without action masks, and passes over them. A new run obeys them."

    def columns(self, averages: int, state: int, applied: bool = False) -> Columns:
        """What the replay keeps of a step, for a model with so many averages and such a state."""
        columns = {
            "vector": Column("float32", (self.obs.size,), Role.SEEN),
            "action": Column("float32", (self.actions.size,), Role.ACTION),
            "state": Column("float32", (state,), Role.STATE),
        }
        for image in self.obs.images:
            columns[image.name] = Column("uint8", tuple(image.shape), Role.SEEN)
        if self.obs.mask:
            columns["mask"] = Column("bool", self.obs.mask.kept_shape, Role.MASK)
        if self.obs.hidden:
            columns["privileged"] = Column("float32", (self.obs.privileged_size,), Role.CRITICS)
        if applied:
            columns["applied"] = columns["action"]
        if averages:
            columns["averages"] = Column("float32", (averages * self.obs.size,), Role.SEEN)
        for leaf in self.obs.goal_leaves:
            columns |= dict.fromkeys(GOAL_KEYS, Column(leaf.dtype, tuple(leaf.shape), Role.GOAL))
        return columns

    def mismatch(self, env: gym.Env[Any, Any], keep: list[Any] | None) -> str | None:
        """How the spaces of `env` differ from those that this layout was made for, if they do."""
        obs = self.obs
        return self.difference(Layout.of(env, keep, bool(obs.goal_leaves), obs.flat, obs.hidden))

    def difference(self, other: "Layout") -> str | None:
        def outline(obs: ObservationLayout) -> list[Any]:
            return [(x.name, x.kept_shape, getattr(x, "categories", None)) for x in obs.every]

        def untyped(actions: Actions) -> list[Any]:
            return [(x.suffix, dataclasses.replace(x.leaf, dtype="")) for x in actions.parts]

        if outline(self.obs) != outline(other.obs):
            expected, found = (
                ", ".join(f"{name} {shape}" for name, shape, _ in outline(obs))
                for obs in (self.obs, other.obs)
            )
            return f"the policy reads {expected}, and the environment gives {found}"
        for own, theirs in zip(self.obs.leaves, other.obs.leaves, strict=True):
            every = [*range(math.prod(own.kept_shape))] if own.kept != theirs.kept else []
            if (read := own.kept or every) != (kept := theirs.kept or every):
                return f"the policy reads {own.name} at {read}, and env.keep leaves {kept}"
        if untyped(self.actions) != untyped(other.actions):
            expected, found = (
                ", ".join(f"action{x.suffix} {x.leaf}" for x in layout.actions.parts)
                for layout in (self, other)
            )
            return f"the policy has {expected}, and the environment takes {found}"
        return None
