"""What a policy needs to know of an environment's spaces, as plain data."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from rtd3.errors import Rtd3Error
from rtd3.settings import Settings
from rtd3.spaces.actions import Actions, actions_from_dict, actions_of, joined_if_few
from rtd3.spaces.columns import Column, Columns, Role
from rtd3.spaces.leaves import Leaf
from rtd3.spaces.masks import KEY, Mask, has_masks, may_lack_masks
from rtd3.spaces.observations import ObservationLayout, privileged_leaves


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
        hidden: Sequence[Leaf] = (),
    ) -> "Layout":
        actions = joined_if_few(apart := actions_of(env.action_space))
        mask, is_given = None, has_masks(env)
        if is_given or may_lack_masks(env):
            mask = Mask([*apart.choices.counts], is_given, is_given, joint=actions is not apart)
        obs = ObservationLayout.of(env.observation_space, keep, goals, mask, hidden)
        if correction := getattr(env, "corrected_by", None):
            base = [Leaf(x.path, x.leaf.shape, x.leaf.dtype, is_base=True) for x in actions.parts]
            obs = dataclasses.replace(obs, leaves=obs.leaves + base, correction=correction)
        return cls(obs, actions)

    @classmethod
    def to_train(cls, env: gym.Env[Any, Any], settings: Settings) -> "Layout":
        hidden = privileged_leaves(env.observation_space, settings.env.privileged)
        layout = cls.of(env, settings.env.keep, settings.replay.her, hidden)
        return cls(dataclasses.replace(layout.obs, missing=settings.env.missing), layout.actions)

    def fitted_to(self, reset: Callable[[], Any]) -> "Layout":
        try:
            # Three, so that one bad reading does not become the origin.
            readings = (reset() for _ in range(3))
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

    @cached_property
    def base(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Under a correction, for each number of the action: the controller's column in the
        vector, and the centre and the radius of its range."""
        boxes = [part.leaf for part in self.actions.parts]
        centre, radius = (
            np.hstack([getattr(x, name) for x in boxes]) for name in ("centre", "radius")
        )
        free = np.flatnonzero(radius)
        return self.obs.size - len(radius) + free, centre[free], radius[free]

    def corrected(self, inner: np.ndarray, vector: np.ndarray) -> np.ndarray:
        """The action that the policy's own stands for, where it has read `vector`.

        Whatever the policy puts out, this bounds its correction. exports/graph.py mirrors it.
        """
        if not self.obs.correction:
            return inner
        columns, centre, radius = self.base
        base = ((vector[:, columns] - centre) / radius).clip(-1, 1)
        return np.asarray(
            (base + 2 * self.obs.correction * inner.clip(-1, 1)).clip(-1, 1), np.float32
        )

    def legal(self, output: np.ndarray, obs: Any) -> np.ndarray:
        """The inner action for `[1, size]`, in which the mask that came with `obs` holds."""
        mask = self.obs.mask.inner(obs) if self.obs.mask else None
        return self.actions.greedy(output.astype(np.float32), mask)

    def check_info(self, info: dict[str, Any]) -> None:
        if KEY in info and self.actions.choices and not self.obs.mask:
            raise Rtd3Error(
                f'step() gives info["{KEY}"], and reset() does not, so an episode\'s first action '
                "could be illegal. Return the mask from reset() too."
            )

    def left_out(self) -> Iterator[str]:
        """A warning for each thing that the environment gives and the policy does not read."""
        for name in self.obs.unread:
            yield f"{name} is text, and is left out. If it matters, encode it in a wrapper."

    def columns(self, averages: int, state: int, applied: bool = False) -> Columns:
        """What the replay keeps of a step, for a model with so many averages and such a state."""
        columns = self.obs.columns()
        columns["action"] = Column("float32", (self.actions.size,), Role.ACTION)
        columns["state"] = Column("float32", (state,), Role.STATE)
        if applied or self.obs.correction:
            columns["applied"] = columns["action"]
        if averages:
            columns["averages"] = Column("float32", (averages * self.obs.size,), Role.SEEN)
        return columns

    def mismatch(self, env: gym.Env[Any, Any], keep: list[Any] | None) -> str | None:
        """How the spaces of `env` differ from those that this layout was made for, if they do."""
        obs = self.obs
        return self.difference(Layout.of(env, keep, bool(obs.goal_leaves), obs.hidden))

    def difference(self, other: "Layout") -> str | None:
        seen = _obs_difference(self.obs, other.obs)
        return seen or _action_difference(self.actions, other.actions)


def _obs_difference(own: ObservationLayout, other: ObservationLayout) -> str | None:
    # By name, since which of them count as images is for the policy to say.
    both = [sorted(obs.every, key=lambda x: x.name) for obs in (own, other)]
    if any(
        x.mask and not x.mask.observed for x in (own, other)
    ):  # The weights fit with and without one.
        both = [[x for x in side if x.name not in (KEY, f"obs.{KEY}")] for side in both]
    ours, theirs = ([(x.name, x.kept_shape, x.categories) for x in side] for side in both)
    if ours != theirs:
        expected, found = (", ".join(f"{x.name} {x.kept_shape}" for x in side) for side in both)
        return f"the policy reads {expected}, and the environment gives {found}"
    for leaf, twin in zip(*both, strict=True):
        every = [*range(math.prod(leaf.kept_shape))] if leaf.kept != twin.kept else []
        if (read := leaf.kept or every) != (kept := twin.kept or every):
            return f"the policy reads {leaf.name} at {read}, and env.keep leaves {kept}"
    return None


def _action_difference(*both: Actions) -> str | None:
    def untyped(leaf: Any) -> Any:
        return dataclasses.asdict(leaf) | {"dtype": None}

    ours, theirs = ([(x.suffix, untyped(x.leaf)) for x in side.parts] for side in both)
    if ours == theirs:
        return None
    expected, found = (", ".join(f"action{x.suffix} {x.leaf}" for x in side.parts) for side in both)
    return f"the policy has {expected}, and the environment takes {found}"
