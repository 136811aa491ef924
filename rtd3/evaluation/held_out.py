"""Playing episodes that training has never used."""

import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

from rtd3.envs.make import Env
from rtd3.evaluation.intervals import FEWEST
from rtd3.evaluation.rollout import Agent, Rollout, step_limit
from rtd3.settings import Settings

# After `eval.seed`: past the last seed that an evaluation or a paired comparison can take.
HELD_OUT = 100_000_000
_MOST_EPISODES = 100


@dataclass(frozen=True)
class HeldOut:
    env: Env
    settings: Settings
    longest: int  # steps of a training episode
    seconds: float  # after which a part starts no further episode
    episodes: int | None = None  # exactly so many, however long they take

    @property
    def cut(self) -> int | None:
        return step_limit(self.settings.eval.max_steps, self.env, self.longest)

    def seeds(self, most: int = _MOST_EPISODES, least: int = 2) -> Iterator[int]:
        """Those of one part. Its time counts from the first."""
        count = self.episodes or min(max(4 * self.settings.eval.episodes, FEWEST), most)
        deadline = math.inf if self.episodes else time.perf_counter() + self.seconds
        numbers = itertools.takewhile(
            lambda n: n < least or time.perf_counter() < deadline, range(count)
        )
        return (self.settings.eval.seed + HELD_OUT + n for n in numbers)

    def start(self, agent: Agent, seed: int) -> Rollout:
        return Rollout(agent, self.env, seed, self.cut, False, self.settings.env.applied_action)

    def total(self, agent: Agent, seed: int) -> float:
        return self.start(agent, seed).advance().total_reward
