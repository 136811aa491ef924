"""What can be said of a setting."""

import dataclasses
import enum
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple


class Range(NamedTuple):
    words: str
    holds: Callable[[Any], bool]


def at_least(low: int) -> Range:
    return Range(f"{low} or more", lambda value: low <= value < math.inf)


def size(low: int, high: int) -> Range:
    """`high` is far above any real use. Past it, a job would exhaust the memory or never end."""
    return Range(f"at least {low} and at most {high:,}", lambda value: low <= value <= high)


def one_of(*names: str) -> Range:
    return Range(f"one of {', '.join(names)}", names.__contains__)


POSITIVE = Range("above 0", lambda value: 0 < value < math.inf)
FRACTION = Range("between 0 and 1", lambda value: 0 <= value <= 1)


class Affects(enum.Enum):
    LEARNING = "the weights, so the report tells runs apart by it"
    TASK = "what is learnt, so returns are comparable only where it agrees"
    RANKING = "which evaluation is the best, so a change starts the best afresh"
    CHANCE = "only the draws, so the report pools runs that differ in it"
    NOTHING = "where and how a job runs, and neither its weights nor its evaluations"


class OnResume(enum.Enum):
    FREE = "it may change"
    FIXED = "it shaped the saved weights, replay or generators"
    ON_OR_OFF = "it may change, but not to or from 0: its loss has a layer of its own"
    SAME_KEYS = "the values below it may change, and their keys shaped the saved replay"


# Given all the settings, the one that leaves a key without effect, if any does.
Need = Callable[[Any], str | None]


@dataclass(frozen=True)
class Facts:
    range: Range | None = None
    affects: Affects = Affects.LEARNING
    on_resume: OnResume = OnResume.FREE
    needs: tuple[Need, ...] = ()
    renews_best: bool = False  # It trades return for something else, so best.pt must start afresh.
    open: bool = False  # The user names what lies below it.


def setting(range: Range | None = None, *needs: Need, **facts: Any) -> Any:
    """A field of the schema. Said of a section, a fact holds for each of its keys."""
    given = facts | ({"range": range} if range else {}) | ({"needs": needs} if needs else {})
    return dataclasses.field(metadata=given)
