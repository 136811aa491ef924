"""The copies run in this process.

They go in rounds: the policy acts for all of them in one step, and then each takes its action. A
chunk may end within a round, so that a run stops, learns and is evaluated at any step.
"""

import copy
import math
import time
from typing import Any

import numpy as np
from torch import nn

from rtd3.acting import accelerator
from rtd3.acting.copy import Copy
from rtd3.acting.exploration import EpsilonGreedy, Exploration, Noise
from rtd3.acting.source import SOURCES, Assignment
from rtd3.envs.columns import Arrays, Chunk, Episode, joined
from rtd3.envs.infos import to_text
from rtd3.envs.observer import Observer
from rtd3.envs.values import numbers_in, success
from rtd3.errors import Diverged, Rtd3Error

# A chunk ends after this long, so that a slow simulator still shows progress and can be stopped.
_SECONDS_PER_CHUNK = 0.1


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
        deadline, chunks = time.perf_counter() + _SECONDS_PER_CHUNK, []
        while True:
            self._plan = self._plan or self._decide(steps.start)
            chunks.append(self._carry_out(steps, deadline))
            steps = steps[len(chunks[-1]) :]
            if not steps or chunks[-1].episodes or time.perf_counter() > deadline:
                return joined(chunks)

    def _begin(self, index: int, step: int) -> None:
        try:
            obs = self._copies[index].reset(self._job.envs[index])
            for name, values in self._observer.columns([self._observer.read(obs)]).items():
                self._obs[name][index] = values[0]
        except Rtd3Error as error:
            raise self._located(error, index, step) from None
        initial = [x.initial_state().detach().numpy() for x in (self._net.encoder, *self._others)]
        self._state[index] = np.concatenate([np.zeros(self._net.parts["core"].start), *initial])
        self._exploration.reset(index)

    def _decide(self, step: int) -> Arrays:
        """The policy's step for the copies from the one whose turn it is."""
        first, size, actions = step % self._count, self._net.state_size, self._job.layout.actions
        for index in range(first, self._count):
            if not self._copies[index].running:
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
        random = max(self._job.settings.train.warmup_steps - step, 0)
        chosen = self._exploration.explore(actions.greedy(output), first, random, step)
        return {"chosen": chosen, "state": state, "inputs": inputs}

    def _carry_out(self, steps: range, deadline: float) -> Chunk:
        first, job, plan = steps.start % self._count, self._job, self._plan
        actions, inner = job.layout.actions.apply(plan["chosen"])
        has_goals, row_of, read = "goal" in self._obs, job.layout.actions.row, self._observer.read
        readings, outcomes, texts, numbers, episodes = [], [], [], [], []
        for row in range(min(len(steps), len(inner))):
            index, own = first + row, self._copies[first + row]
            try:
                obs, reward, terminated, truncated, info = own.step(
                    job.envs[index], row_of(actions, row), plan["chosen"][row].tobytes()
                )
                readings.append(read(obs))
            except Rtd3Error as error:
                raise self._located(error, index, steps[row]) from None
            outcomes.append((reward, terminated, truncated))
            if has_goals:
                texts.append(to_text(info))
            if info:
                numbers.append(numbers_in(info))
            if not own.running:
                episodes.append(
                    Episode(
                        own.seed, own.total_reward, own.length, terminated, truncated, success(info)
                    )
                )
            if episodes or time.perf_counter() > deadline:
                break
        taken, rows = len(outcomes), slice(first, first + len(outcomes))
        after, (rewards, *ends) = self._columns(readings, steps), np.array(outcomes).T
        columns = {name: x[rows].copy() for name, x in self._obs.items()}
        is_first, state = self._state[rows, 0] == 0, plan["state"][:taken]
        core = self._net.parts["core"].start
        columns["state"] = self._state[rows, core : core + job.columns["state"].shape[0]].copy()
        columns["action"] = self._action[rows] = inner[:taken]
        for name, values in after.items():
            self._obs[name][rows] = values
        with np.errstate(under="ignore"):
            self._state[rows], self._reward[rows] = state, rewards
        if "averages" in job.columns:
            columns["averages"] = state[:, self._net.parts["obs_averages"]]
            after["averages"] = accelerator.averaged(
                self._net.inputs, columns["averages"], after["vector"]
            )
        self._plan = {name: x[taken:] for name, x in plan.items()} if taken < len(inner) else {}
        return Chunk(
            copy=np.arange(rows.start, rows.stop),
            is_first=is_first,
            columns=columns,
            after=after,
            reward=rewards,
            terminated=ends[0] == 1,
            truncated=ends[1] == 1,
            inputs=plan["inputs"][:taken],
            info=texts if has_goals else None,
            numbers=tuple(numbers),
            episodes=tuple(episodes),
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
            own.state_dict() | {"exploration": self._exploration.state_of(index)}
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
            obs, reward, self._action[index] = own.load_state_dict(
                saved, self._job.envs[index], self._job.layout
            )
            if own.running:
                for name, values in self._observer.columns([self._observer.read(obs)]).items():
                    self._obs[name][index] = values[0]
                with np.errstate(under="ignore"):
                    self._reward[index] = reward
                own.running = np.array_equal(self._obs["vector"][index], state["vector"][index])
            repeated &= own.running or "episode" not in saved
        self._plan = {name: x.numpy().copy() for name, x in state["plan"].items() if repeated}
        return repeated
