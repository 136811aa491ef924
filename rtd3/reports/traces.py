"""An episode step by step, as the numbers that a chart shows."""

import copy
from collections import deque
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import numpy as np

from rtd3.evaluation.held_out import HeldOut
from rtd3.evaluation.rollout import Agent
from rtd3.spaces.columns import Episode
from rtd3.spaces.given_actions import read_actions
from rtd3.spaces.layout import Layout
from rtd3.spaces.missing import are_missing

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


class Recording:
    """Plays an episode, in memory that does not grow with its length."""

    def __init__(self, held_out: HeldOut, agent: Agent, seed: int, layout: Layout) -> None:
        self._agent, self.reset = agent, agent.reset
        rollout = held_out.start(self, seed)
        self._layout, self._leaves = layout, [*layout.obs.leaves, *layout.obs.goal_leaves]
        rows, last, episode = list[Any](), deque[Any](maxlen=_KEPT), None
        while not (episode and episode.ended):
            seen = [x.read(rollout.obs)[:MOST_CHANNELS] for x in self._leaves[:MOST_CHANNELS]]
            episode = rollout.advance(0)
            row = episode.length - 1, seen, self._action, rollout.reward
            (rows if len(rows) < _KEPT else last).append(row)
        self.episode: Episode = episode
        self._steps, self._seen, actions, rewards = zip(*rows, *last, strict=True)
        self.inner = read_actions(layout.actions, list(actions), len(actions))
        self.rewards = np.array(rewards)

    def act(self, obs: Any, reward: float, *, applied: Any) -> Any:
        action = self._agent.act(obs, reward, applied=applied)
        self._action: Any = copy.deepcopy(action)  # The environment may change it in place.
        return action

    def at_bounds(self) -> np.ndarray:
        """For each continuous number of the action, its share of the steps."""
        return np.mean(np.abs(self.inner[:, : self._layout.actions.continuous]) > _AT_BOUND, 0)

    def trace(self) -> Trace:
        actions, seen, taken = self._layout.actions, dict[str, Any](), dict[str, Any]()
        for leaf, rows in zip(self._leaves, zip(*self._seen, strict=True), strict=False):
            absent = are_missing(np.array(rows), self._layout.obs.missing)
            seen |= _channels(leaf.name, np.where(absent, np.nan, rows), leaf.kept)
        parts = actions.split(actions.apply(self.inner)[0])
        for part, values in zip(actions.parts, parts, strict=True):
            taken |= _channels(f"action{part.suffix}", values)
        seen, taken = (dict(islice(x.items(), MOST_CHANNELS)) for x in (seen, taken))
        seed, total = self.episode[:2]
        return Trace(seed, total, list(self._steps), seen, taken, _rounded(self.rewards))


def _channels(name: str, rows: Any, indices: Any = None) -> dict[str, list[float]]:
    """The first columns of `[T, ...]`. `indices` are their places in the environment's space."""
    columns = np.reshape(rows, (len(rows), -1)).T[:MOST_CHANNELS]
    return {f"{name}[{i}]": _rounded(x) for i, x in zip(indices or count(), columns, strict=False)}


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{x:.7g}") for x in values.astype(float)]
