"""Playing episodes on a pool's workers, each of which takes the next seed as it finishes."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rtd3.envs import calls
from rtd3.envs.make import Env
from rtd3.evaluation.dataset import Recorder
from rtd3.evaluation.rollout import Agent, Rollout
from rtd3.spaces.columns import Episode
from rtd3.workers.pool import Answer, WorkerPool
from rtd3.workers.worker import SECONDS_PER_TURN


@dataclass
class Player:
    """A worker's object. Each call plays for one turn, and returns the episode's totals so far."""

    env: Env
    applied_key: str | None
    agent: Agent | None = None  # for the episodes that come without one
    wipe_state: bool = False
    owns_env: bool = True

    def start(self, seed: int, max_steps: int | None, agent: Agent | None) -> Episode:
        agent = agent or self.agent
        assert agent
        self._rollout = Rollout(agent, self.env, seed, max_steps, self.wipe_state, self.applied_key)
        return self.advance()

    def advance(self) -> Episode:
        episode = self._rollout.advance(SECONDS_PER_TURN)
        if episode.ended and isinstance(self.env, Recorder):
            return episode._replace(record=self.env.record(episode))
        return episode

    def close(self) -> None:
        if self.owns_env:
            calls.close(self.env)


def play(
    pool: WorkerPool,
    seeds: deque[int],
    max_steps: int | None,
    agent: Agent | None = None,
    check: Callable[[], None] = lambda: None,
) -> Iterator[Answer]:
    """Yields each turn's answer, with its seed as the tag, and calls `check` often.

    The caller may change `seeds`, which holds those that have not started.
    """
    running: dict[int, int] = {}  # each worker's seed
    while seeds or running:
        check()
        for worker in range(pool.size):
            if worker not in running and seeds:
                running[worker] = seeds.popleft()
                pool.call(worker, "start", running[worker], max_steps, agent)
            elif worker in running and not pool.busy(worker):
                pool.call(worker, "advance")
        for answer in pool.answers(0.1):
            if answer.worker in running:  # An idle one may have failed to start.
                yield answer._replace(tag=running[answer.worker])
                if answer.error or answer.value.ended:
                    del running[answer.worker]


def play_all(
    pool: WorkerPool, seeds: range, max_steps: int | None, agent: Agent, check: Callable[[], None]
) -> list[Episode]:
    """An episode whose worker is replaced is played again."""
    waiting, episodes = deque(seeds), dict[int, Episode]()
    for worker, _, seed, episode, error in play(pool, waiting, max_steps, agent, check):
        if error:
            pool.check()
            waiting.append(seed)
        elif episode.ended:
            episodes[seed] = episode
            pool.reset_failures(worker)
    return [episodes[seed] for seed in seeds]
