"""Playing episodes that training has never used."""

from collections.abc import Iterator
from dataclasses import dataclass

from rtd3.envs.make import Env
from rtd3.evaluation.rollout import Agent, Rollout, step_limit
from rtd3.settings import Settings
from rtd3.spaces.columns import Episode
from rtd3.system.clock import own_seconds

# After `eval.seed`: past the last seed that an evaluation or a paired comparison can take.
HELD_OUT = 100_000_000
_LEAST_EPISODES, _MOST_EPISODES = 20, 50
_MOST_STEPS = 50_000  # of a part
_SLOW = 0.002  # seconds a step. A quicker environment is never cut short by the clock.


@dataclass
class HeldOut:
    env: Env
    settings: Settings
    longest: int  # steps of a training episode
    seconds: float  # after which a part on a slow environment starts no further episode
    episodes: int | None = None  # exactly so many, however long they take
    may_be_plant: bool = False  # Then only a trained policy and the controller may act.
    _latest: Rollout | None = None
    _steps: int = 0  # of the episodes before that

    @property
    def cut(self) -> int | None:
        return step_limit(self.settings.eval.max_steps, self.env, self.longest)

    @property
    def steps(self) -> int:
        return self._steps + (self._latest.length if self._latest else 0)

    def seeds(self, most: int = _MOST_EPISODES, least: int = 2, parts: int = 1) -> Iterator[int]:
        """Those of one part, or of so many `parts` that play them in turn."""
        usual = min(max(4 * self.settings.eval.episodes, _LEAST_EPISODES), most)
        numbers = range(self.episodes) if self.episodes else self.within(usual, least, parts)
        return (self.settings.eval.seed + HELD_OUT + n for n in numbers)

    def within(self, count: int, least: int, parts: int = 1) -> Iterator[int]:
        """Counts up to `count`, or until the episodes in between have had a part's allowance."""
        began, before = own_seconds(), self.steps
        for number in range(count):
            seconds, steps = own_seconds() - began, self.steps - before
            is_late = seconds > max(self.seconds, _SLOW * steps)
            if number >= least and (is_late or steps >= parts * _MOST_STEPS):
                return
            yield number

    def start(self, agent: Agent, seed: int) -> Rollout:
        applied, self._steps, self._latest = self.settings.env.applied_action, self.steps, None
        self._latest = Rollout(agent, self.env, seed, self.cut, False, applied)
        return self._latest

    def play(self, agent: Agent, seed: int) -> Episode:
        return self.start(agent, seed).advance()

    def total(self, agent: Agent, seed: int) -> float:
        return self.play(agent, seed).total_reward
