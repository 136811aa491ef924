"""What a step consists of, and the chunks in which steps travel from collecting to learning."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

LARGEST = float(np.finfo(np.float32).max)  # that a column can hold


class Role(enum.Enum):
    SEEN = "part of the observation that the encoder reads"
    GOAL = "part of the observation that hindsight may replace"
    CRITICS = "part of the observation that only the critics see"
    MASK = "the legal actions; the encoder reads them too"
    ACTION = "the action that was chosen, or carried out, in the agent's own units"
    COSTS = "the step's numbers in `info` that have a limit; NaN for one that it lacked"
    STATE = "the encoders' states from before the observation was read"


class Column(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    role: Role

    @property
    def bytes(self) -> int:
        return int(np.dtype(self.dtype).itemsize * np.prod(self.shape))

    @property
    def observed(self) -> bool:
        return self.role not in (Role.ACTION, Role.COSTS, Role.STATE)


Columns = dict[str, Column]
Arrays = dict[str, np.ndarray]


class Episode(NamedTuple):
    seed: int
    total_reward: float
    length: int
    terminated: bool
    truncated: bool
    success: bool | None
    info: dict[str, float] | None = None  # in evaluation: each number's mean over the steps
    record: dict[str, Any] | None = None  # for `eval.dataset`: all its steps

    @property
    def ended(self) -> bool:
        return self.terminated or self.truncated


@dataclass(frozen=True)
class Chunk:
    """K steps, in the order in which they were taken. Those of one copy are consecutive."""

    copy: np.ndarray  # [K] which copy of the environment took the step
    is_first: np.ndarray  # [K] bool: of its episode
    columns: Arrays  # [K, ...] for each of the `Columns`, as the step began
    after: Arrays  # [K, ...] for each observed column, what the step led to, before any reset
    reward: np.ndarray  # [K] float64
    terminated: np.ndarray  # [K] bool
    truncated: np.ndarray  # [K] bool
    info: list[str] | None = None  # each step's, as JSON, if there are goals
    numbers: tuple[dict[str, float], ...] = ()  # those in the infos, for the charts
    episodes: tuple[Episode, ...] = ()  # those that ended

    def __len__(self) -> int:
        return len(self.copy)

    def rows(self, index: slice | np.ndarray) -> "Chunk":
        """Some of the steps. `numbers` belong to no step, and go with the first."""
        ended = self.terminated | self.truncated
        steps = np.arange(len(self))[index]
        episodes = (np.cumsum(ended) - 1)[steps[ended[index]]] if self.episodes else ()
        return Chunk(
            **{name: getattr(self, name)[index] for name in _ARRAYS},
            columns={name: x[index] for name, x in self.columns.items()},
            after={name: x[index] for name, x in self.after.items()},
            info=self.info and [self.info[step] for step in steps],
            numbers=self.numbers if 0 in steps[:1] else (),
            episodes=tuple(self.episodes[i] for i in episodes),
        )

    @classmethod
    def of(cls, chunks: Sequence["Chunk"]) -> "Chunk":
        """One after another."""
        return cls(
            **{name: joined([getattr(x, name) for x in chunks]) for name in _ARRAYS},
            columns=joined([x.columns for x in chunks]),
            after=joined([x.after for x in chunks]),
            info=[text for x in chunks for text in x.info or ()] or None,
            numbers=tuple(numbers for x in chunks for numbers in x.numbers),
            episodes=tuple(episode for x in chunks for episode in x.episodes),
        )

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "Chunk":
        """From its `vars`, as a checkpoint holds them."""
        return cls(
            **{name: saved[name].numpy().copy() for name in _ARRAYS},
            columns={name: x.numpy().copy() for name, x in saved["columns"].items()},
            after={name: x.numpy().copy() for name, x in saved["after"].items()},
            info=saved["info"],
            numbers=tuple(saved["numbers"]),
            episodes=tuple(Episode(*x) for x in saved["episodes"]),
        )


_ARRAYS = ("copy", "is_first", "reward", "terminated", "truncated")


def joined(parts: Sequence[Any]) -> Any:
    """Arrays end to end, or those of dicts name by name."""
    if isinstance(parts[0], dict):
        return {name: joined([x[name] for x in parts]) for name in parts[0]}
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
