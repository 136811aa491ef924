"""The episode store: preallocated rings of steps, one lane per environment copy.

An episode of n actions takes n + 1 rows. Row t holds observation t, the action and the reward
that led to it, and the state from before it was read. The last row holds the true last
observation. A position counts a lane's rows from the start of the run; a row is an array index.
"""

from typing import Any, NamedTuple

import numpy as np
import torch

_RUNNING = -1


class Episodes(NamedTuple):
    """For some rows, in steps from each: where its episode lies."""

    step: np.ndarray  # since the episode's start
    behind: np.ndarray  # back to the oldest of its rows that is still held
    ahead: np.ndarray  # on to its last observation, or its latest if it is running
    running: np.ndarray


class EpisodeStore:
    def __init__(
        self,
        capacity: int,
        lanes: int,
        obs_size: int,
        action_size: int,
        state_size: int,
        device: torch.device | str = "cpu",
    ) -> None:
        self.lanes, self.lane_size = lanes, capacity // lanes
        self.capacity = rows = self.lanes * self.lane_size
        self.obs_size, self.action_size = obs_size, action_size
        self.device = torch.device(device)
        # What the networks read lives on the device; what the samplers read, on the host.
        self.inputs = torch.empty(rows, obs_size + action_size + 1, device=device)
        self.states = torch.empty(rows, state_size, device=device)
        self.reward = np.zeros(rows, np.float32)
        self.terminated = np.zeros(rows, bool)
        self._step = np.zeros(rows, np.int64)
        self._ahead = np.zeros(rows, np.int32)
        self.written = np.zeros(lanes, np.int64)

    @staticmethod
    def bytes_per_step(obs_size: int, action_size: int, state_size: int) -> int:
        return 4 * (obs_size + action_size + 1 + state_size) + 4 + 1 + 8 + 4

    def latest_row(self, lane: int) -> int:
        return lane * self.lane_size + (int(self.written[lane]) - 1) % self.lane_size

    def latest_rows(self, lane: int, count: int) -> np.ndarray:
        """Those of a lane's latest `count` rows that are still held, the newest first."""
        return self.shift(np.array(self.latest_row(lane)), -np.arange(min(count, self.lane_size)))

    def begin(self, lane: int, obs: np.ndarray) -> None:
        """Start an episode. One that is still running in this lane counts as truncated."""
        if self.written[lane] and self._ahead[self.latest_row(lane)] == _RUNNING:
            self._finish(lane)
        self._write(lane, 0, obs, np.zeros(self.action_size, np.float32), 0.0, False)

    def add(
        self,
        lane: int,
        state: np.ndarray,
        action: np.ndarray,
        reward: float,
        next_obs: np.ndarray,
        terminated: bool,
        truncated: bool,
    ) -> None:
        """Record a step. `state` is the one from before the step's observation was read."""
        row = self.latest_row(lane)
        if self.states.shape[1]:
            self.states[row] = torch.from_numpy(state)
        self._write(lane, self._step[row] + 1, next_obs, action, reward, terminated)
        if terminated or truncated:
            self._finish(lane)

    @np.errstate(under="ignore")
    def _write(
        self, lane: int, step: int, obs: np.ndarray, action: np.ndarray, reward: float, end: bool
    ) -> None:
        self.written[lane] += 1
        row = self.latest_row(lane)
        packed = np.concatenate((obs, action, (reward,)), dtype=np.float32)
        self.inputs[row] = torch.from_numpy(packed)
        self.states[row] = 0
        self.reward[row], self.terminated[row] = reward, end
        self._step[row], self._ahead[row] = step, _RUNNING

    def latest_episode(self, lane: int) -> np.ndarray:
        """Its rows that are still held, the newest first."""
        return self.latest_rows(lane, self._step[self.latest_row(lane)] + 1)

    def _finish(self, lane: int) -> None:
        rows = self.latest_episode(lane)
        self._ahead[rows] = np.arange(len(rows))

    def refresh(self, rows: np.ndarray, later: int, states: torch.Tensor) -> None:
        """Replace the states `later` steps after `rows`, where the episode goes on that far."""
        if not self.states.shape[1]:
            return
        goes_on = np.flatnonzero(later < self.episodes(rows).ahead)
        # Of two writes to one row, a GPU would keep either.
        targets, first = np.unique(self.shift(rows[goes_on], later), return_index=True)
        index = torch.from_numpy(np.stack([targets, goes_on[first]]))
        to, source = index.to(self.device, non_blocking=True)
        self.states.index_copy_(0, to, states.index_select(0, source))

    def shift(self, rows: np.ndarray, by: np.ndarray | int) -> np.ndarray:
        """The rows `by` steps later in the same lanes."""
        offset = rows % self.lane_size
        shifted: np.ndarray = rows - offset + (offset + by) % self.lane_size
        return shifted

    def episodes(self, rows: np.ndarray) -> Episodes:
        lane, offset = np.divmod(rows, self.lane_size)
        age = (self.written[lane] - 1 - offset) % self.lane_size
        step, ahead = self._step[rows], self._ahead[rows]
        running = ahead == _RUNNING
        behind = np.minimum(step, self.lane_size - 1 - age)
        return Episodes(step, behind, np.where(running, age, ahead), running)

    def held(self, array: Any) -> list[Any]:
        """Views of the rows of a per-row array that have been written, lane by lane."""
        starts = range(0, self.capacity, self.lane_size)
        counts = np.minimum(self.written, self.lane_size).tolist()
        return [array[start : start + n] for start, n in zip(starts, counts, strict=True)]

    def restore(self, array: Any, saved: list[torch.Tensor]) -> None:
        """The inverse of `held`."""
        for rows, values in zip(self.held(array), saved, strict=True):
            torch.as_tensor(rows).copy_(values)

    def _arrays(self) -> dict[str, Any]:
        return {
            "inputs": self.inputs,
            "states": self.states,
            "reward": self.reward,
            "terminated": self.terminated,
            "step": self._step,
            "ahead": self._ahead,
        }

    def state_dict(self) -> dict[str, Any]:
        held = {name: self.held(array) for name, array in self._arrays().items()}
        return {"written": self.written.tolist(), **held}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.written[:] = state["written"]
        for name, array in self._arrays().items():
            self.restore(array, state[name])
