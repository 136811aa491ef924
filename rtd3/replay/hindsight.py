"""Hindsight relabelling. Goals enter after the recurrence, so each step can have its own."""

from typing import Any, NamedTuple

import numpy as np

from rtd3.envs.goals import GoalFunction
from rtd3.errors import Rtd3Error
from rtd3.replay.store import EpisodeStore, Written
from rtd3.spaces.columns import Chunk
from rtd3.spaces.infos import Infos
from rtd3.spaces.leaves import Leaf
from rtd3.spaces.observations import GOAL_KEYS


class Relabelled(NamedTuple):
    encoded: np.ndarray  # [1 + n, N, goal] the goal at a trained step and at the n after it
    rewards: np.ndarray  # [n, N]
    terminated: np.ndarray  # [n, N]


class Hindsight:
    """Reads the store's goals, and keeps the info of each of its rows."""

    bytes_per_step = 8  # without the text of the infos, which is not known beforehand

    def __init__(
        self,
        store: EpisodeStore,
        goal: Leaf,
        compute_reward: GoalFunction,
        compute_terminated: GoalFunction | None,
        fraction: float,
        seed: Any,
    ) -> None:
        self.store, self.goal, self.fraction = store, goal, fraction
        self.compute_reward, self.compute_terminated = compute_reward, compute_terminated
        self._rng = np.random.default_rng(seed)
        self._achieved, self._desired = (store.data[key] for key in GOAL_KEYS)
        self._infos = Infos(store.capacity)

    def record(self, chunk: Chunk, written: Written) -> None:
        assert chunk.info is not None
        for row in written.starts.tolist():
            self._infos[row] = "{}"
        for step, row in zip(written.steps.tolist(), written.arrivals.tolist(), strict=True):
            self._infos[row] = chunk.info[step]

    @np.errstate(under="ignore")
    def explains(self, row: np.ndarray) -> bool:
        """Whether `compute_reward` gives the reward that the step to `row` was really paid."""
        computed = self._call(self.compute_reward, row, self._desired[self.store.shift(row, -1)])
        return np.allclose(computed, self.store.reward[row], rtol=1e-4, atol=1e-6)

    def moved(self, rows: np.ndarray) -> bool:
        """Whether an episode, given newest row first, ever left the goal that it began at.

        `compute_reward` is the judge, so that a tremor within its tolerance does not count.
        """
        arrivals, first = rows[:-1], np.full(len(rows) - 1, rows[-1])
        at_first = self._call(self.compute_reward, arrivals, self._achieved[first])
        at_own = self._call(self.compute_reward, arrivals, self._achieved[arrivals])
        return not np.array_equal(at_first, at_own)

    @np.errstate(under="ignore")
    def moves(self, rows: np.ndarray, n_step: int) -> np.ndarray:
        """`[N]`, from 0 to 1: how far the `n_step` steps from each row moved the achieved goal,
        beside the usual distance."""
        ahead = np.minimum(np.arange(1 + n_step)[:, None], self.store.episodes(rows).ahead)
        achieved = self._achieved[self.store.shift(rows, ahead)].reshape(*ahead.shape, -1)
        distances = np.linalg.norm(np.diff(achieved.astype(float), axis=0), axis=2)
        return np.asarray(distances / (distances + (distances.mean() or 1))).mean(axis=0)

    def relabel(self, rows: np.ndarray, happened: np.ndarray) -> Relabelled:
        """`rows` is `[1 + n, N]`: each trained step, and the steps after it."""
        goals = self._desired[rows]
        chosen = self._rng.random(rows.shape[1:]) < self.fraction
        goals[:, chosen] = self._achieved[self._sources(rows[0][chosen])]

        # A step is paid for what it achieved, by the goal that it was taken for.
        arrivals, pursued = rows[1:][happened], goals[:-1][happened]
        rewards, terminated = np.zeros(happened.shape), self.store.terminated[rows[1:]]
        rewards[happened] = self._call(self.compute_reward, arrivals, pursued)
        if not np.isfinite(rewards).all():
            raise Rtd3Error("compute_reward returned NaN or infinity for a relabelled goal.")
        if self.compute_terminated:
            # An end that the real goal does not explain, such as a crash, holds for any goal.
            other_end = terminated[happened]
            if other_end.any():
                real = self._desired[rows[:-1][happened][other_end]]
                by_goal = self._call(self.compute_terminated, arrivals[other_end], real)
                other_end[other_end.copy()] = by_goal == 0
            by_goal = self._call(self.compute_terminated, arrivals, pursued)
            terminated[happened] = other_end | (by_goal != 0)
        return Relabelled(self.goal.encode_stored(goals), rewards, terminated)

    def _sources(self, rows: np.ndarray) -> np.ndarray:
        """For each step, the later row of its episode whose achieved goal becomes its goal."""
        last = self.store.episodes(rows).ahead
        return self.store.shift(rows, self._rng.integers(np.minimum(1, last), last + 1))

    def _call(self, function: GoalFunction, rows: np.ndarray, goals: np.ndarray) -> np.ndarray:
        return function(self._achieved[rows], goals, lambda i: self._infos[rows[i]])

    def state_dict(self) -> dict[str, Any]:
        return {
            "rng": self._rng.bit_generator.state,
            "infos": self._infos.to_array(),
            "reward": self.compute_reward.state_dict(),
            "terminated": self.compute_terminated and self.compute_terminated.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
        self._infos.load(np.asarray(state["infos"]))
        self.compute_reward.load_state_dict(state["reward"])
        if self.compute_terminated and state["terminated"]:
            self.compute_terminated.load_state_dict(state["terminated"])
