"""The episode store: preallocated rings of steps, one lane per environment copy.

An episode of n actions takes n + 1 rows. Row t holds observation t, the action and the reward
that led to it, and the state from before it was read. The last row holds the true last
observation. A position counts a lane's rows from the start of the run; a row is an array index.
"""

from typing import Any, NamedTuple

import numpy as np
import torch

from rtd3.kernels.jit import prepare
from rtd3.kernels.windows import RUNNING, episodes, latest_rows
from rtd3.spaces.columns import Arrays, Chunk, Columns, Role


class Episodes(NamedTuple):
    """For some rows, in steps from each: where its episode lies."""

    step: np.ndarray  # since the episode's start
    behind: np.ndarray  # back to the oldest of its rows that is still held
    ahead: np.ndarray  # on to its last observation, or its latest if it is running
    running: np.ndarray


class Written(NamedTuple):
    """Where a chunk went. What it overwrote of itself is left out."""

    steps: np.ndarray  # some of its steps, by their index in it
    numbers: np.ndarray  # the number in its episode, from 1, of each of its steps
    arrivals: np.ndarray  # the row that each of `steps` led to
    starts: np.ndarray  # the rows of the first observations
    finished: list[np.ndarray]  # for each episode that ended, its rows, the newest first


class EpisodeStore:
    def __init__(
        self, capacity: int, lanes: int, columns: Columns, device: torch.device | str = "cpu"
    ) -> None:
        prepare()
        self.lanes, self.lane_size = lanes, capacity // lanes
        self.capacity = rows = self.lanes * self.lane_size
        self.columns, self.device = columns, torch.device(device)
        # What the networks read lives on the device; what the samplers read, on the host.
        self.data: dict[str, Any] = {}
        for name, column in columns.items():
            if column.role is Role.GOAL or self.device.type == "cpu":
                # NumPy asks for huge pages, which are quicker to fill and to sample than torch's.
                array = np.zeros((rows, *column.shape), column.dtype)
                self.data[name] = array if column.role is Role.GOAL else torch.from_numpy(array)
            else:
                dtype = getattr(torch, column.dtype)
                self.data[name] = torch.empty(rows, *column.shape, dtype=dtype, device=device)
        self._on_host = {
            k: np.asarray(x) for k, x in self.data.items() if isinstance(x, np.ndarray) or x.is_cpu
        }
        self.seen = [name for name, x in columns.items() if x.observed and x.role is not Role.GOAL]
        self.reward = np.zeros(rows, np.float32)
        self.terminated = np.zeros(rows, bool)
        self._step = np.zeros(rows, np.int64)
        self._ahead = np.zeros(rows, np.int32)
        self.written = np.zeros(lanes, np.int64)

    @staticmethod
    def bytes_per_step(columns: Columns) -> int:
        return sum(column.bytes for column in columns.values()) + 4 + 1 + 8 + 4

    def _rows(self, lanes: Any, positions: Any) -> Any:
        return lanes * self.lane_size + positions % self.lane_size

    def latest_rows(self, counts: np.ndarray, beyond: int = 0) -> np.ndarray:
        """Those of each lane's latest `counts` rows that are still held.

        If it has any, a lane that has come round adds its oldest rows, `beyond` of them.
        """
        return latest_rows(self.written, self.lane_size, counts, beyond)

    @np.errstate(under="ignore")
    def add(self, chunk: Chunk) -> Written:
        """An episode that is still running where another begins counts as truncated."""
        positions, steps, ends = self._place(chunk)
        arrivals = self._rows(chunk.copy, positions)
        departures = self._rows(chunk.copy, positions - 1)
        arrived: Any = slice(None)
        departed = arrived
        if 2 * len(chunk) > self.lane_size:  # It may have come round, over its own first steps.
            oldest = (self.written - self.lane_size)[chunk.copy]
            arrived, departed = positions >= oldest, positions > oldest
        starts, arrivals = departures[:0], arrivals[arrived]
        if np.count_nonzero(chunk.is_first):
            began = np.arange(len(chunk))[departed][chunk.is_first[departed]]
            firsts = {
                name: chunk.columns[name][began] for name, x in self.columns.items() if x.observed
            }
            self._write(starts := departures[began], firsts, 0, 0, False)
        led_to = {name: x[arrived] for name, x in chunk.after.items()}
        for name, column in self.columns.items():
            if column.role in (Role.ACTION, Role.COSTS):
                led_to[name] = chunk.columns[name][arrived]
        self._write(
            arrivals, led_to, steps[arrived], chunk.reward[arrived], chunk.terminated[arrived]
        )
        self._put("state", departures[departed], chunk.columns["state"][departed])

        finished = []
        for lane, last, length in ends:
            ahead = np.arange(min(length + 1, last + 1 + self.lane_size - self.written[lane]))
            finished.append(self._rows(lane, last - ahead))
            self._ahead[finished[-1]] = ahead
        return Written(np.arange(len(chunk))[arrived], steps, arrivals, starts, finished)

    def _place(self, chunk: Chunk) -> tuple[np.ndarray, np.ndarray, list[tuple[int, int, int]]]:
        """The position and the step that each step leads to, and the lane, the last position and
        the length of each episode that ends."""
        written = {lane: self.written.item(lane) for lane in set(chunk.copy.tolist())}
        latest = {lane: self._rows(lane, count - 1) for lane, count in written.items()}
        step = {lane: self._step.item(row) for lane, row in latest.items()}
        running = {lane: self._ahead.item(row) == RUNNING for lane, row in latest.items()}
        positions, steps, ends = [], [], []
        last = (chunk.terminated | chunk.truncated).tolist()
        for lane, is_first, is_last in zip(
            chunk.copy.tolist(), chunk.is_first.tolist(), last, strict=True
        ):
            if is_first:
                if running[lane]:
                    ends.append((lane, written[lane] - 1, step[lane]))
                written[lane], step[lane] = written[lane] + 1, 0
            positions.append(written[lane])
            steps.append(step[lane] + 1)
            written[lane], step[lane], running[lane] = positions[-1] + 1, steps[-1], not is_last
            if is_last:
                ends.append((lane, positions[-1], steps[-1]))
        for lane, count in written.items():
            self.written[lane] = count
        return np.array(positions), np.array(steps), ends

    def _write(self, rows: np.ndarray, values: Arrays, step: Any, reward: Any, end: Any) -> None:
        """Whole rows. A column that is not among `values` is zero."""
        for name in self.columns:
            self._put(name, rows, values.get(name, 0))
        self.reward[rows], self.terminated[rows] = reward, end
        self._step[rows], self._ahead[rows] = step, RUNNING

    def _put(self, name: str, rows: np.ndarray, values: Any) -> None:
        if name in self._on_host:
            self._on_host[name][rows] = values
        else:
            array = self.data[name]
            array[torch.from_numpy(rows)] = torch.tensor(values, dtype=array.dtype).to(self.device)

    def take(self, name: str, rows: np.ndarray) -> Any:
        """An array if the column is on the host, and else a tensor."""
        if name in self._on_host:
            return self._on_host[name].take(rows, axis=0)
        return self.data[name][torch.from_numpy(rows).to(self.device, non_blocking=True)]

    @property
    def states(self) -> torch.Tensor:
        states: torch.Tensor = self.data["state"]
        return states

    def refresh(
        self, rows: np.ndarray, later: int, states: torch.Tensor, which: np.ndarray
    ) -> None:
        """Replace the states `later` steps after `rows` with `states[which]`."""
        if not self.states.shape[1]:
            return
        targets = self.shift(rows, later)
        if "state" in self._on_host:
            self._on_host["state"][targets] = states.numpy().take(which, axis=0)
            return
        targets, first = np.unique(targets, return_index=True)  # Of two writes, a GPU keeps either.
        index = torch.from_numpy(np.stack([targets, which[first]]))
        to, source = index.to(self.device, non_blocking=True)
        self.states.index_copy_(0, to, states.index_select(0, source))

    def shift(self, rows: np.ndarray, by: np.ndarray | int) -> np.ndarray:
        """The rows `by` steps later in the same lanes."""
        offset = rows % self.lane_size
        shifted: np.ndarray = rows - offset + (offset + by) % self.lane_size
        return shifted

    def episodes(self, rows: np.ndarray) -> Episodes:
        found = self.locate(rows)
        return Episodes(found[0], found[1], found[2], found[3] != 0)

    def locate(self, rows: np.ndarray) -> np.ndarray:
        """`episodes` as one array."""
        return episodes(rows, self.written, self._step, self._ahead)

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
            **self.data,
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
