"""An episode step by step, as the numbers that a chart shows."""

import copy
from collections import deque
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from rtd3.acting.episode import Agent
from rtd3.envs.columns import Episode
from rtd3.envs.given_actions import read_actions
from rtd3.envs.layout import Layout
from rtd3.verdict.arena import Arena

MOST_CHANNELS = 8  # of the observation, and of the action
_KEPT = 1000  # steps, at either end of an episode
_AT_BOUND = 0.98


@dataclass(frozen=True)
class Trace:
    seed: int
    total: float
    steps: list[int]
    observations: dict[str, list[float]]  # the first channels by name, in the environment's units
    actions: dict[str, list[float]]
    rewards: list[float]


def action_names(layout: Layout) -> list[str]:
    """Of the continuous numbers, in their inner order."""
    return [
        f"action{part.suffix}[{index}]"
        for part in layout.actions.parts
        for index in getattr(part.leaf, "free", ())
    ]


class _Noting:
    """Copies each action before the environment gets it, which may change it in place."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def reset(self) -> None:
        self._agent.reset()

    def act(self, obs: Any, reward: float, *, applied: Any) -> Any:
        action = self._agent.act(obs, reward, applied=applied)
        self.action = copy.deepcopy(action)
        return action


class Watched:
    """Plays an episode, in memory that does not grow with its length."""

    def __init__(self, arena: Arena, agent: Agent, seed: int, layout: Layout) -> None:
        rollout = arena.start(noting := _Noting(agent), seed)
        self._layout, self._leaves = layout, [*layout.obs.leaves, *layout.obs.goal_leaves]
        rows, last, episode = list[Any](), deque[Any](maxlen=_KEPT), None
        while not (episode and episode.ended):
            seen = [x.read(rollout.obs)[:MOST_CHANNELS] for x in self._leaves[:MOST_CHANNELS]]
            episode = rollout.advance(0)
            row = episode.length - 1, seen, noting.action, rollout.reward
            (rows if len(rows) < _KEPT else last).append(row)
        self.episode: Episode = episode
        self._steps, self._seen, actions, rewards = zip(*rows, *last, strict=True)
        self._inner = read_actions(layout.actions, list(actions), len(actions))
        self.rewards = np.array(rewards)

    def at_bounds(self) -> np.ndarray:
        """For each continuous number of the action, its share of the steps."""
        return np.mean(np.abs(self._inner[:, : self._layout.actions.continuous]) > _AT_BOUND, 0)

    def trace(self) -> Trace:
        actions = self._layout.actions
        seen = (
            (f"{leaf.name}[{index}]", column)
            for leaf, values in zip(self._leaves, zip(*self._seen, strict=True), strict=False)
            for index, column in zip(
                leaf.kept or range(leaf.size), np.array(values).T, strict=False
            )
        )
        done = (
            (f"action{part.suffix}[{index}]", column)
            for part, values in zip(
                actions.parts, actions.split(actions.apply(self._inner)[0]), strict=True
            )
            for index, column in enumerate(np.reshape(values, (len(values), -1)).T)
        )
        observations, taken = (
            {name: _short(x) for name, x in islice(pairs, MOST_CHANNELS)} for pairs in (seen, done)
        )
        seed, total = self.episode[:2]
        return Trace(seed, total, list(self._steps), observations, taken, _short(self.rewards))


def _short(values: np.ndarray) -> list[float]:
    return [float(f"{x:.7g}") for x in values.astype(float)]
