"""The copies run in this process.

They go in rounds: the policy acts for all of them in one step, and then each takes its action. A
chunk may end within a round, so that a run stops, learns and is evaluated at any step.
"""

import copy
import math
import time
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import nn

from rtd3.acting import accelerator
from rtd3.acting.copy import Copy
from rtd3.acting.exploration import EpsilonGreedy, Exploration, Noise
from rtd3.acting.pushes import Pushes
from rtd3.acting.source import SOURCES, Assignment
from rtd3.envs.columns import Arrays, Chunk, Episode
from rtd3.envs.infos import to_text
from rtd3.envs.observer import Observer
from rtd3.envs.values import numbers_in, success
from rtd3.errors import Diverged, Rtd3Error

# A chunk ends after this long, so that a slow simulator still shows progress and can be stopped.
_SECONDS_PER_CHUNK = 0.1


@dataclass
class _Taken:
    """A chunk in the making."""

    # For each round: the columns, those after it, the state before it, the inputs, the new state.
    rounds: list[tuple[Any, ...]] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    infos: list[str] = field(default_factory=list)
    numbers: list[dict[str, float]] = field(default_factory=list)
    episodes: list[Episode] = field(default_factory=list)


def _with(whole: np.ndarray, first: int, rows: np.ndarray) -> np.ndarray:
    """`whole` with other rows from `first` on. It stays as it is, for a chunk that has a view."""
    if len(rows) == len(whole):
        return rows
    return np.concatenate((whole[:first], rows, whole[first + len(rows) :]))


def _joined(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], dict):
        return {name: _joined([x[name] for x in parts]) for name in parts[0]}
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


@SOURCES.register("inline")
class Inline:
    def __init__(self, job: Assignment) -> None:
        self._job, self._count = job, job.settings.env.num_envs
        self._nets = job.nets
        if next(job.nets.parameters()).device.type != "cpu":  # One step is quickest on the CPU.
            self._nets = copy.deepcopy(job.nets).cpu()
        nets: list[Any] = list(self._nets)
        self._net, *self._others = nets
        self._step = accelerator.step_function(self._net)
        self._scale = accelerator.scaler_step(self._net.inputs.scaler)
        self._other_steps = [accelerator.encoder_step(encoder) for encoder in self._others]
        self._observer = Observer(job.layout.obs)

        seeds, algo, size = (
            job.seeds.spawn(2 * self._count),
            job.settings.algo,
            job.layout.actions.size,
        )
        self._exploration: Exploration = (
            EpsilonGreedy(algo, seeds[::2])
            if job.layout.discrete
            else Noise(algo, size, seeds[::2])
        )
        own_seeds = [seed.spawn(1)[0] for seed in seeds[::2]]
        self._pushes = Pushes(algo.pushes, size, job.layout.discrete, own_seeds)
        self._copies = [Copy(seed) for seed in seeds[1::2]]
        # What each copy has reached. The state is the policy's, then the other encoders'.
        self._obs = self._observer.blank(self._count)
        width = self._net.state_size + sum(encoder.state_size for encoder in self._others)
        self._state = np.zeros((self._count, width), np.float32)
        self._action = np.zeros((self._count, size), np.float32)
        self._reward = np.zeros(self._count, np.float32)
        self._plan: Arrays = {}  # for the copies that have yet to step in this round

    def take(self, nets: nn.ModuleList) -> None:
        if nets is not self._nets:
            self._nets.load_state_dict(nets.state_dict())

    def is_running(self, copy: int) -> bool:
        return self._copies[copy].running

    def collect(self, steps: range) -> Chunk:
        """It also ends after an episode, where a simulator that exists once can be lent."""
        deadline, taken = time.perf_counter() + _SECONDS_PER_CHUNK, _Taken()
        while True:
            left = steps[len(taken.rewards) :]
            self._plan = self._plan or self._decide(left.start)
            self._carry_out(left, deadline, taken)
            if len(taken.rewards) == len(steps) or taken.episodes or time.perf_counter() > deadline:
                return self._chunk(steps.start, taken)

    def _begin(self, index: int, step: int) -> None:
        try:
            self._see(index, self._copies[index].reset(self._job.envs[index]))
        except Rtd3Error as error:
            raise self._located(error, index, step) from None
        initial = [x.initial_state().detach().numpy() for x in (self._net.encoder, *self._others)]
        state = np.concatenate([np.zeros(self._net.parts["core"].start, np.float32), *initial])
        self._state = _with(self._state, index, state[None])
        self._exploration.reset(index)

    def _see(self, index: int, obs: Any) -> None:
        seen = self._observer.columns([self._observer.read(obs)])
        self._obs = {name: _with(self._obs[name], index, x) for name, x in seen.items()}

    def _decide(self, step: int) -> Arrays:
        """The policy's step for the copies from the one whose turn it is."""
        first, size = step % self._count, self._net.state_size
        for index, own in enumerate(self._copies[first:], first):
            if not own.running:
                self._begin(index, step + index - first)
        obs, before = {name: x[first:] for name, x in self._obs.items()}, self._state[first:]
        output, state, inputs = self._step(
            obs, self._action[first:], self._reward[first:], before[:, :size]
        )
        if not math.isfinite(output.sum()):
            raise Diverged("the policy's output")
        for encoder, advance in zip(self._others, self._other_steps, strict=True):
            with np.errstate(under="ignore"):
                _, after = advance(self._scale(inputs), before[:, size : size + encoder.state_size])
            state, size = np.concatenate((state, after), axis=1), size + encoder.state_size
        random, actions = (
            max(self._job.settings.train.warmup_steps - step, 0),
            self._job.layout.actions,
        )
        chosen = self._exploration.explore(actions.greedy(output), first, random, step)
        if self._job.settings.algo.pushes:
            chosen = self._pushes.explore(chosen, first, random > 0)
        return {"chosen": chosen, "state": state, "inputs": inputs}

    def _carry_out(self, steps: range, deadline: float, taken: _Taken) -> None:
        """The plan's actions, up to the round's end at most."""
        first, plan, read = steps.start % self._count, self._plan, self._observer.read
        actions, inner = self._job.layout.actions.apply(plan["chosen"])
        chosen, width, readings = plan["chosen"].tobytes(), plan["chosen"][0].nbytes, []
        copies, envs, has_goals = self._copies[first:], self._job.envs[first:], "goal" in self._obs
        for row, action in enumerate(self._job.layout.actions.rows(actions[: len(steps)])):
            own = copies[row]
            try:
                obs, reward, terminated, truncated, info = own.step(
                    envs[row], action, chosen[row * width : (row + 1) * width]
                )
                readings.append(read(obs))
            except Rtd3Error as error:
                raise self._located(error, first + row, steps[row]) from None
            taken.rewards.append(reward)
            if has_goals:
                taken.infos.append(to_text(info))
            if info:
                taken.numbers.append(numbers_in(info))
            if not own.running:
                totals = own.seed, own.total_reward, own.length
                taken.episodes.append(Episode(*totals, terminated, truncated, success(info)))
                break
            if time.perf_counter() > deadline:
                break
        count, after = len(readings), self._columns(readings, steps)
        rows, state = slice(first, first + count), plan["state"][:count]
        began = {name: x[rows] for name, x in self._obs.items()} | {"action": inner[:count]}
        taken.rounds.append((began, after, self._state[rows], plan["inputs"][:count], state))
        self._obs = {name: _with(self._obs[name], first, x) for name, x in after.items()}
        self._state, self._action = (
            _with(self._state, first, state),
            _with(self._action, first, began["action"]),
        )
        if self._net.inputs.reward:
            self._reward[rows] = array("f", taken.rewards[-count:])
        self._plan = {name: x[count:] for name, x in plan.items()} if count < len(inner) else {}

    def _chunk(self, start: int, taken: _Taken) -> Chunk:
        columns, after, before, inputs, state = map(_joined, zip(*taken.rounds, strict=True))
        core = self._net.parts["core"].start
        columns["state"] = before[:, core : core + self._job.columns["state"].shape[0]]
        if "averages" in self._job.columns:
            columns["averages"] = state[:, self._net.parts["obs_averages"]]
            after["averages"] = accelerator.averaged(
                self._net.inputs, columns["averages"], after["vector"]
            )
        terminated, truncated = np.zeros((2, len(taken.rewards)), bool)
        for episode in taken.episodes:
            terminated[-1], truncated[-1] = episode.terminated, episode.truncated
        return Chunk(
            copy=np.arange(start, start + len(taken.rewards)) % self._count,
            is_first=before[:, 0] == 0,
            columns=columns,
            after=after,
            reward=np.array(taken.rewards),
            terminated=terminated,
            truncated=truncated,
            inputs=inputs,
            info=taken.infos or None,
            numbers=tuple(taken.numbers),
            episodes=tuple(taken.episodes),
        )

    def _columns(self, readings: list[Any], steps: range) -> Arrays:
        try:
            return self._observer.columns(readings)
        except Rtd3Error:
            for step, reading in zip(steps, readings, strict=False):  # Whose is it?
                try:
                    self._observer.columns([reading])
                except Rtd3Error as error:
                    raise self._located(error, step % self._count, step) from None
            raise

    def _located(self, error: Rtd3Error, index: int, step: int) -> Rtd3Error:
        length = self._copies[index].length
        return Rtd3Error(f"At step {step + 1} (step {length} of its episode): {error}")

    def state_dict(self) -> dict[str, Any]:
        copies = [
            own.state_dict()
            | {
                "exploration": self._exploration.state_of(index),
                "pushes": self._pushes.state_of(index),
            }
            for index, own in enumerate(self._copies)
        ]
        return {
            "copies": copies,
            "vector": self._obs["vector"],
            "state": self._state,
            "plan": self._plan,
        }

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        repeated = True
        self._state[:] = state["state"].numpy()
        for index, (own, saved) in enumerate(zip(self._copies, state["copies"], strict=True)):
            self._exploration.restore(index, saved["exploration"])
            if "pushes" in saved:  # Format 1 has none.
                self._pushes.restore(index, saved["pushes"])
            obs, reward, self._action[index] = own.load_state_dict(
                saved, self._job.envs[index], self._job.layout
            )
            if own.running:
                self._see(index, obs)
                self._reward[index] = array("f", [reward])[0]
                own.running = np.array_equal(self._obs["vector"][index], state["vector"][index])
            repeated &= own.running or "episode" not in saved
        self._plan = {name: x.numpy().copy() for name, x in state["plan"].items() if repeated}
        return repeated
