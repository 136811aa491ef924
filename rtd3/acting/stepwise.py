"""Acting and exploring one call at a time, for a loop that is the user's own.

A step is whole only with the next `act`, which may bring the next mask, the next base action, and
what became of this action.
"""

import copy
import dataclasses
from typing import Any

import numpy as np

from rtd3.acting.actors import Actors, Taken
from rtd3.acting.policy import as_given
from rtd3.acting.source import Assignment
from rtd3.envs import calls
from rtd3.errors import Rtd3Error
from rtd3.spaces import masks
from rtd3.spaces.columns import Arrays, Chunk, Episode
from rtd3.spaces.given_actions import read_applied
from rtd3.spaces.values import success


@dataclasses.dataclass
class _Step:
    """The one under way."""

    plan: Arrays
    inner: np.ndarray  # the action
    applied: np.ndarray
    base: Any
    # Once it has been observed:
    after: Arrays | None = None
    reward: float = 0.0
    info: dict[str, Any] = dataclasses.field(default_factory=dict)


class Stepwise:
    """A call that is refused changes nothing, so it can be made again."""

    def __init__(self, job: Assignment, steps: int) -> None:
        self._layout, self._key, self.steps = job.layout, job.settings.env.applied_action, steps
        self._job, self._actors = job, Actors(job, job.fresh_seeds(steps) if steps else job.seeds)
        self._actors.load_kernels()
        self._rng = np.random.default_rng(self._actors.episode_seeds[0])
        self._controller = job.controller if job.layout.obs.correction else None
        self._taken = Taken.of(self._job)
        self._step: _Step | None = None
        self._seed, self._total, self._length = 0, 0.0, 0  # of the episode

    def act(self, obs: Any, mask: Any, applied: Any, base: Any) -> Any:
        if (before := self._step) and before.after is None:
            raise Rtd3Error(
                "act() was called twice. After each, call observe() with what the action led to; "
                "to give up the episode, with truncated=True."
            )
        if applied is not None and not self._key:
            raise Rtd3Error(
                'act() got applied=. For that, give the Agent "env.applied_action=KEY".'
            )
        if before and applied is not None:
            before.applied = read_applied(self._layout.actions, [applied], 1)
        if (masked := self._layout.obs.mask) and (
            mask is not None or (before and masks.KEY in before.info)
        ):
            masked.required = True  # From now on, a lacking one is a mistake.
        if base is None and self._controller:
            self._columns(obs, None, self._any_base())  # The controller must see no bad reading.
            if not before:
                self._controller.reset()
            actions = self._layout.actions
            base = actions.single(self._controller.inner(obs, actions))
        given, after = as_given(self._layout, obs, mask, base), self._columns(obs, mask, base)
        if before:
            if self._actors.warm_start:
                self._actors.warm_start.see(0, given)
            self._complete(before, after)
        else:
            self._seed, self._total, self._length = int(self._rng.integers(2**24, 2**31)), 0.0, 0
            self._actors.begin(0, given, self._seed)
        plan = self._actors.decide(0, self.steps)
        action, inner = self._layout.actions.apply(plan["chosen"])
        self._step = _Step(plan, inner, inner, copy.deepcopy(base))
        return self._layout.actions.rows(action)[0]

    def observe(self, *outcome: Any) -> None:
        """`outcome` is what an environment's `step` returns."""
        if not (step := self._step) or step.after is not None:
            raise Rtd3Error("observe() was called without an act() before it. Call them in turn.")
        obs, reward, terminated, truncated, info = calls.checked(*outcome)
        # Until the next act() says more, all is legal, and the base stays what it was.
        after = self._columns(obs, None, step.base, is_last=True)
        if self._key in info:
            step.applied = read_applied(self._layout.actions, [info[self._key]], 1)
        step.after, step.reward, step.info = after, reward, dict(info)
        self._total, self._length = self._total + reward, self._length + 1
        if terminated or truncated:
            totals = self._seed, self._total, self._length
            self._complete(step, after, Episode(*totals, terminated, truncated, success(info)))

    def finish(self) -> None:
        """A step that was observed counts, though no other follows it."""
        if self._step and self._step.after is not None:
            self._complete(self._step, self._step.after)

    def settle(self, steps: int) -> None:
        """Learning has ended after so many steps, so exploring would teach nothing."""
        self._actors.explores, self.steps = False, steps
        self._taken = Taken.of(self._job)

    def chunk(self) -> Chunk | None:
        """The whole steps since the last call."""
        taken, self._taken = self._taken, Taken.of(self._job)
        return self._actors.chunk(0, taken) if taken.rewards else None

    def _any_base(self) -> Any:
        actions = self._layout.actions
        return actions.single(np.zeros((1, actions.size), np.float32))

    def _columns(self, obs: Any, mask: Any, base: Any, is_last: bool = False) -> Arrays:
        observer, given = self._actors.observer, as_given(self._layout, obs, mask, base)
        if is_last and self._layout.obs.mask:
            given = masks.WithMask(obs, None, is_last)
        return observer.columns([observer.read(given)])

    def _complete(self, step: _Step, after: Arrays, episode: Episode | None = None) -> None:
        taken = self._taken if self._actors.explores else Taken.of(self._job)
        taken.add(step.reward, step.info, step.applied[0])
        if episode:
            taken.end(episode)
        self._actors.moved(0, step.plan, step.inner, after, taken)
        self._step, self.steps = None, self.steps + self._actors.explores
