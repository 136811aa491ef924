"""Running one evaluation episode, in constant memory."""

import math
import time
from typing import Any, Protocol

from rtd3.envs import calls
from rtd3.envs.generators import seed_generators
from rtd3.envs.make import Env, time_limit
from rtd3.errors import Rtd3Error
from rtd3.runs.history import FIRST_CUT
from rtd3.spaces.columns import Episode
from rtd3.spaces.given_actions import applied_in
from rtd3.spaces.values import Means, numbers_in, success


class Agent(Protocol):
    def reset(self) -> None: ...

    def act(self, obs: Any, reward: float, *, applied: Any) -> Any: ...


def step_limit(max_steps: int | None, env: Env, longest: int) -> int | None:
    """`max_steps`, or a limit for episodes that may never end, from the `longest` in training."""
    is_endless = max_steps is None and time_limit(env) is None
    return max(FIRST_CUT, 10 * longest) if is_endless else max_steps


class Rollout:
    """An episode that runs a while at a time, so that its caller can report on it or stop.

    `obs` and `reward` are what the latest step led to.
    """

    def __init__(
        self,
        policy: Agent,
        env: Env,
        seed: int,
        max_steps: int | None = None,
        wipe_state: bool = False,
        applied_key: str | None = None,
    ) -> None:
        self._applied_key, self._applied = applied_key, None
        self._policy, self._env, self._seed = policy, env, seed
        self._max_steps, self._wipe_state = max_steps, wipe_state
        self.length, self.reward = 0, 0.0
        self._total = self._lost = 0.0
        self._info = Means()
        seed_generators(seed)
        self.obs = calls.reset(env, seed)
        policy.reset()

    def advance(self, seconds: float = math.inf) -> Episode:
        """Take at least one step, go on until the end or for `seconds`, and give the totals."""
        policy, deadline = self._policy, time.perf_counter() + seconds
        try:
            while True:
                if self._wipe_state:
                    policy.reset()
                action = policy.act(self.obs, self.reward, applied=self._applied)
                self.length += 1
                self.obs, self.reward, terminated, truncated, info = calls.step(self._env, action)
                self._add(self.reward)
                if self._applied_key:
                    self._applied = applied_in(info, self._applied_key)
                if info:
                    self._info.add(numbers_in(info))
                truncated = truncated or (self.length == self._max_steps and not terminated)
                if terminated or truncated or time.perf_counter() >= deadline:
                    break
        except Rtd3Error as error:
            where = f"At step {self.length} of the evaluation episode with seed {self._seed}"
            raise Rtd3Error(f"{where}: {error}") from None
        total = self._total + self._lost
        return Episode(
            self._seed,
            total,
            self.length,
            terminated,
            truncated,
            success(info),
            self._info.result(),
        )

    def _add(self, reward: float) -> None:
        """Knuth's two-sum keeps what each addition rounds off; millions of those add up."""
        total = self._total + reward
        added = total - self._total
        self._lost += (self._total - (total - added)) + (reward - added)
        self._total = total


def success_rate(episodes: list[Episode]) -> float | None:
    """None if no episode reports it. Some environments mention success only when it happens."""
    if all(episode.success is None for episode in episodes):
        return None
    return sum(bool(episode.success) for episode in episodes) / len(episodes)


def mean_info(episodes: list[Episode]) -> dict[str, float]:
    """For each number in `info`, the mean of the means of the episodes that have it."""
    means = Means()
    for episode in episodes:
        means.add(episode.info or {})
    return means.result()
