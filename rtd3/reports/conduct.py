"""How an agent behaves, apart from what it earns."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from rtd3.evaluation.rollout import mean_info
from rtd3.reports.traces import Recording
from rtd3.spaces.columns import Episode
from rtd3.spaces.layout import Layout

_NOTICEABLE = 0.02  # of half the range. A smaller change is no reversal.
_EARLY = 0.9  # of the longest that an episode can be


@dataclass(frozen=True)
class Conduct:
    # By each continuous number of the action:
    travel: dict[str, float]  # its mean change in a step, as a share of its range
    reversals: dict[str, float]  # the share of the steps at which it turns round
    info: dict[str, float]  # each number's mean
    early: float  # the share of the episodes that ended early, and did not report success
    early_length: float  # Of those: their mean length,
    last_reward: float  # the last step's mean reward,
    other_reward: float  # and that of the others.


class Watching:
    """Gathers an agent's episodes, in memory that does not grow with their length."""

    def __init__(self, layout: Layout) -> None:
        parts = layout.actions.parts
        self.names = [f"action{x.suffix}[{i}]" for x in parts for i in getattr(x.leaf, "free", ())]
        self.episodes: list[Episode] = []
        self._rewards: list[tuple[float, float]] = []
        self._moves, self._changes = np.zeros((2, len(self.names))), 0

    def add(self, played: Recording) -> None:
        changes = np.diff(played.inner[:, : len(self.names)], axis=0)
        turns = np.sign(changes) * (np.abs(changes) > _NOTICEABLE)
        self._moves += np.abs(changes).sum(axis=0) / 2, (turns[1:] * turns[:-1] < 0).sum(axis=0)
        self._changes += len(changes)
        self._rewards.append((played.rewards[-1], fmean(played.rewards[:-1].tolist() or [0])))
        self.episodes.append(played.episode)

    def conduct(self, longest: int) -> Conduct:
        """`longest` is the time limit, or else the longest episode that has been seen."""
        early = [
            (x.length, *rewards)
            for x, rewards in zip(self.episodes, self._rewards, strict=True)
            if x.terminated and not x.success and x.length < _EARLY * longest
        ]
        travel, reversals = (
            dict(zip(self.names, x.tolist(), strict=True))
            for x in self._moves / max(self._changes, 1)
        )
        means = np.mean(early or [(0, 0, 0)], axis=0).tolist()
        share = len(early) / len(self.episodes)
        return Conduct(travel, reversals, mean_info(self.episodes), share, *means)
