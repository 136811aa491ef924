"""What a step consists of, and the chunks in which steps travel from collecting to learning."""

import enum
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Role(enum.Enum):
    SEEN = "part of the observation that the encoder reads"
    GOAL = "part of the observation that hindsight may replace"
    ACTION = "the action, in the agent's own units"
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
        return self.role in (Role.SEEN, Role.GOAL)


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
    inputs: np.ndarray  # [K, I] what the policy read, before scaling, for its statistics
    info: list[str] | None = None  # each step's, as JSON, if there are goals
    numbers: tuple[dict[str, float], ...] = ()  # those in the infos, for the charts
    episodes: tuple[Episode, ...] = ()  # those that ended

    def __len__(self) -> int:
        return len(self.copy)
