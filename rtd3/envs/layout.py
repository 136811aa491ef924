"""What a policy needs to know of an environment's spaces, as plain data."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from rtd3.envs.actions import Actions, DiscreteActions, actions_from_dict, actions_of
from rtd3.envs.columns import Column, Columns, Role
from rtd3.envs.observations import GOAL_KEYS, ObservationLayout


@dataclass(frozen=True)
class Layout:
    obs: ObservationLayout
    actions: Actions

    @classmethod
    def of(
        cls, env: gym.Env[Any, Any], keep: list[Any] | None = None, goals: bool = False
    ) -> "Layout":
        obs = ObservationLayout.of(env.observation_space, keep, goals)
        return cls(obs, actions_of(env.action_space))

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Layout":
        return cls(ObservationLayout.from_dict(values["obs"]), actions_from_dict(values["actions"]))

    @property
    def discrete(self) -> bool:
        return isinstance(self.actions, DiscreteActions)

    def columns(self, averages: int, state: int) -> Columns:
        """What the replay keeps of a step, for a model with so many averages and such a state."""
        columns = {
            "vector": Column("float32", (self.obs.size,), Role.SEEN),
            "action": Column("float32", (self.actions.size,), Role.ACTION),
            "state": Column("float32", (state,), Role.STATE),
        }
        if averages:
            columns["averages"] = Column("float32", (averages * self.obs.size,), Role.SEEN)
        for leaf in self.obs.goal_leaves:
            columns |= dict.fromkeys(GOAL_KEYS, Column(leaf.dtype, tuple(leaf.shape), Role.GOAL))
        return columns

    def mismatch(self, env: gym.Env[Any, Any], keep: list[Any] | None) -> str | None:
        """How the spaces of `env` differ from those that this layout was made for, if they do."""
        other = Layout.of(env, keep, goals=bool(self.obs.goal_leaves))

        def outline(obs: ObservationLayout) -> list[Any]:
            return [(leaf.name, leaf.kept_shape, leaf.categories) for leaf in obs.every]

        if outline(self.obs) != outline(other.obs):
            expected, found = (
                ", ".join(f"{name} {shape}" for name, shape, _ in outline(obs))
                for obs in (self.obs, other.obs)
            )
            return f"the policy reads {expected}, and the environment gives {found}"
        if self.actions != dataclasses.replace(other.actions, dtype=self.actions.dtype):
            return f"the policy has {self.actions}, and the environment takes {env.action_space}"
        return None
