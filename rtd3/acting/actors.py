"""The policy and its exploration for some copies, in one batched step, and the chunks they make."""

import copy
import math
from array import array
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import nn

from rtd3.acting.compiled_step import averaged, state_function, step_function
from rtd3.acting.exploration import Mask, exploration_for
from rtd3.acting.ez_greedy import EzGreedy
from rtd3.acting.source import Assignment
from rtd3.data.warm_start import WarmStart
from rtd3.errors import Diverged
from rtd3.learner.schedules import pushes_at
from rtd3.learner.takeover import FIRST_REACH, leash_of
from rtd3.spaces.columns import LARGEST, Arrays, Chunk, Episode, joined
from rtd3.spaces.given_actions import applied_in, read_applied
from rtd3.spaces.infos import to_text
from rtd3.spaces.layout import Layout
from rtd3.spaces.observer import Observer
from rtd3.spaces.values import numbers_in


@dataclass
class Taken:
    """A chunk in the making."""

    layout: Layout
    applied_key: str | None
    limited: list[str]  # the names of the numbers that have a limit
    applied: list[np.ndarray] = field(default_factory=list)
    costs: list[list[float]] = field(default_factory=list)
    # For each round: the columns, those after it, the state before it, the new state.
    rounds: list[tuple[Any, ...]] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    infos: list[str] = field(default_factory=list)
    numbers: list[dict[str, float]] = field(default_factory=list)
    episodes: dict[int, Episode] = field(default_factory=dict)  # by the step that ended each

    @classmethod
    def of(cls, job: Assignment) -> "Taken":
        return cls(job.layout, job.settings.env.applied_action, [*job.settings.train.info_limits])

    def add(self, reward: float, info: dict[str, Any], applied: np.ndarray | None = None) -> None:
        """`applied` takes the place of what `info` says of it."""
        if self.applied_key and applied is None:
            applied = read_applied(self.layout.actions, [applied_in(info, self.applied_key)], 1)[0]
        if applied is not None:
            self.applied.append(applied)
        self.rewards.append(reward)
        if self.layout.obs.goal_leaves:
            self.infos.append(to_text(info))
        if info:
            self.layout.check_info(info)
            self.numbers.append(numbers_in(info))
        if self.limited:
            numbers = self.numbers[-1] if info else {}
            self.costs.append([numbers.get(name, math.nan) for name in self.limited])

    def skip(self) -> None:
        """A row that will be dropped."""
        self.rewards.append(0.0)
        self.costs.append([math.nan] * len(self.limited))
        if self.layout.obs.goal_leaves:
            self.infos.append("{}")
        self.applied.append(np.zeros(self.layout.actions.size, np.float32))

    def end(self, episode: Episode) -> None:
        """The latest step ended it."""
        self.episodes[len(self.rewards) - 1] = episode


class Actors:
    def __init__(self, job: Assignment, seeds: np.random.SeedSequence) -> None:
        self._job, self._nets = job, job.nets
        if next(job.nets.parameters()).device.type != "cpu":  # One step is quickest on the CPU.
            self._nets = copy.deepcopy(job.nets).cpu()
        nets: list[Any] = list(self._nets)
        self._net, *self._others = nets
        self._step = step_function(self._net)
        self._other_steps = [state_function(x, self._net.read_size) for x in self._others]
        self.observer = Observer(job.layout.obs)

        algo, actions = job.settings.algo, job.layout.actions
        own = slice(None) if job.copy is None else slice(job.copy, job.copy + 1)
        spawned = seeds.spawn(2 * job.settings.env.num_envs)
        exploring, self.episode_seeds = spawned[::2], spawned[1::2][own]
        self.ez_greedy = EzGreedy(actions, [x.spawn(1)[0] for x in exploring[own]])
        self.exploration = exploration_for(algo, actions, exploring, own)
        # What each copy has reached. The state is the policy's, then the other encoders'.
        self.count = len(self.episode_seeds)
        self.explores, self.warm_start = True, None
        if job.settings.data.controller and not job.layout.obs.correction:
            self.warm_start = WarmStart(job.settings, job.layout, self.count, job.controller)
        self.obs = self.observer.blank(self.count)
        width = self._net.state_size + sum(encoder.state_size for encoder in self._others)
        self.state = np.zeros((self.count, width), np.float32)
        self.action = np.zeros((self.count, actions.size), np.float32)
        self.reward = np.zeros(self.count, np.float32)

    def take(self, nets: nn.ModuleList) -> None:
        if nets is not self._nets:
            self._nets.load_state_dict(nets.state_dict())

    def begin(self, index: int, obs: Any, seed: int) -> None:
        """A copy's episode begins with `obs`."""
        self.see(index, obs)
        if self.warm_start:
            self.warm_start.see(index, obs, seed)
        initial = [x.initial_state().detach().numpy() for x in (self._net.encoder, *self._others)]
        state = np.concatenate([np.zeros(self._net.parts["core"].start, np.float32), *initial])
        self.state[index] = state
        self.exploration.reset(index)

    def see(self, index: int, obs: Any) -> None:
        self._put(slice(index, index + 1), self.observer.columns([self.observer.read(obs)]))

    def _put(self, rows: slice, seen: Arrays) -> None:
        """In place, so that the cost does not grow with the number of copies."""
        for name, values in seen.items():
            np.copyto(self.obs[name][rows], values)

    def decide(self, first: int, step: int) -> Arrays:
        """A plan for the copies from `first` on. That one takes the run's step `step`."""
        size = self._net.state_size
        obs, before = {name: x[first:] for name, x in self.obs.items()}, self.state[first:]
        output, state, read = self._step(
            obs, self.action[first:], self.reward[first:], before[:, :size]
        )
        if not math.isfinite(output.sum()):
            raise Diverged("the policy's output")
        for encoder, advance in zip(self._others, self._other_steps, strict=True):
            after = advance(read, before[:, size : size + encoder.state_size])
            state, size = np.concatenate((state, after), axis=1), size + encoder.state_size
        chosen = self._explored(output, first, step, obs.get("mask"))
        plan = {"chosen": chosen, "state": state.copy()}  # A view would keep the whole step.
        if self._job.settings.data.leash or self._job.settings.data.controller:
            plan["freedom"] = np.full(
                len(chosen), freedom := self._nets.get_buffer("freedom").item()
            )
            self._restrain(chosen, output, first, step, freedom)
        if self._job.settings.train.limits:  # They are to hold for the policy without exploration.
            own = self._job.layout.actions.greedy(output, obs.get("mask"))
            plan["straying"] = np.square(chosen - own).sum(axis=1)
        if (layout := self._job.layout).obs.correction:
            plan |= {"chosen": layout.corrected(chosen, obs["vector"]), "correction": chosen}
        return plan

    def _restrain(
        self, chosen: np.ndarray, output: np.ndarray, first: int, step: int, freedom: float
    ) -> None:
        """Hold what was `chosen` from the policy's `output` to the freedom that it has earned."""
        layout = self._job.layout
        numbers, own = (x[:, : layout.actions.continuous] for x in (chosen, output))
        reach = FIRST_REACH * freedom if layout.obs.correction else 1
        if min(freedom, reach) < 1:
            numbers[:] = (own.clip(-reach, reach) + min(freedom, 1) * (numbers - own)).clip(-1, 1)
        if self.warm_start:
            leash = leash_of(self._job.settings.data, freedom)
            self.warm_start.steer(chosen, output, first, step, leash, self.explores)

    def _explored(self, output: np.ndarray, first: int, step: int, mask: Mask) -> np.ndarray:
        settings = self._job.settings
        if not self.explores:
            return self._job.layout.actions.greedy(output, mask).copy()
        random = max(settings.train.warmup_steps - step, 0) * settings.warms_up_by_chance
        chosen = self.exploration.explore(output, first, random, step, mask)
        if share := pushes_at(settings.algo, step):
            chosen = self.ez_greedy.explore(chosen, first, share, random > 0, mask)
        return chosen

    def load_kernels(self) -> None:
        """So that the first step takes no longer than any other."""
        self._step(self.obs, self.action, self.reward, self.state[:, : self._net.state_size])

    def moved(
        self, first: int, plan: Arrays, inner: np.ndarray, after: Arrays, taken: Taken
    ) -> None:
        """Some copies from `first` on took the plan's actions, which came to `inner`."""
        count = len(after["vector"])
        rows, state = slice(first, first + count), plan["state"][:count]
        began = {name: x[rows].copy() for name, x in self.obs.items()} | {"action": inner[:count]}
        if "correction" in plan:  # The critics judge that, and the history has the whole action.
            began |= {"action": plan["correction"][:count], "applied": inner[:count]}
        began |= {name: plan[name][:count] for name in ("straying", "freedom") if name in plan}
        if taken.applied_key:
            began["applied"] = np.array(taken.applied[-count:])
        taken.rounds.append((began, after, self.state[rows].copy(), state))
        self._put(rows, after)
        self.state[rows], self.action[rows] = state, began.get("applied", began["action"])
        if self._net.inputs.reward:
            self.reward[rows] = array("f", taken.rewards[-count:])

    def chunk(self, first: int, taken: Taken) -> Chunk:
        """The copies took the steps in turn, from `first` on."""
        columns, after, before, state = map(joined, zip(*taken.rounds, strict=True))
        core, count = self._net.parts["core"].start, len(taken.rewards)
        columns["state"] = before[:, core : core + self._job.columns["state"].shape[0]]
        if "absent" in self._job.columns:  # The replay keeps what the policy read.
            columns["vector"] = state[:, self._net.parts["last_readings"]]
            after["vector"] = np.where(after["absent"], columns["vector"], after["vector"])
        if "averages" in self._job.columns:
            columns["averages"] = state[:, self._net.parts["obs_averages"]]
            after["averages"] = averaged(self._net.inputs, columns["averages"], after["vector"])
        if taken.limited:
            columns["costs"] = np.clip(taken.costs, -LARGEST, LARGEST).astype(np.float32)
        terminated, truncated = np.zeros((2, count), bool)
        for step, episode in taken.episodes.items():
            terminated[step], truncated[step] = episode.terminated, episode.truncated
        return Chunk(
            copy=np.arange(first, first + count) % self.count + (self._job.copy or 0),
            is_first=before[:, 0] == 0,
            columns=columns,
            after=after,
            reward=np.array(taken.rewards),
            terminated=terminated,
            truncated=truncated,
            info=taken.infos or None,
            numbers=tuple(taken.numbers),
            episodes=tuple(taken.episodes.values()),
        )
