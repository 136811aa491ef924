"""The critics' values beside the discounted returns that really followed."""

import copy
from dataclasses import dataclass
from itertools import accumulate
from statistics import fmean
from typing import Any

import numpy as np
import torch

from rtd3.acting.net_policy import NetModel
from rtd3.acting.policy import Policy
from rtd3.evaluation.held_out import HeldOut
from rtd3.learner.learner import Learner
from rtd3.learner.optim import frozen_copy
from rtd3.spaces.layout import Layout
from rtd3.spaces.observer import Observer

_EPISODES, _POINTS = 10, 20  # and the points of each
_MOST_STEPS, _MOST_NUMBERS = 5000, 20_000_000  # of an episode


@dataclass(frozen=True)
class Values:
    gamma: float
    expected: list[list[float]]  # by episode, at evenly spaced steps
    earned: list[list[float]]

    def episode_means(self) -> np.ndarray:
        """`[2, episodes]`: expected, and earned."""
        return np.array([[*map(fmean, x)] for x in (self.expected, self.earned)])


def compare(held_out: HeldOut, learner: Learner, layout: Layout, gamma: float) -> Values:
    """On episodes of the policy that the critics last judged, which need not be the best."""
    critic, values = _Critic(learner, layout), Values(gamma, [], [])
    for seed in held_out.seeds(_EPISODES):
        expected, rewards, terminated = critic.play(held_out, seed)
        # What a time limit cuts off only the critics can say, so that half is not compared.
        rewards[-1] = rewards[-1] if terminated else expected[-1]
        earned = [*accumulate(reversed(rewards), lambda later, now: now + gamma * later)][::-1]
        last = len(rewards) - 1 if terminated else len(rewards) // 2
        steps = np.unique(np.linspace(0, last, _POINTS).astype(int))
        values.expected.append([expected[step] for step in steps])
        values.earned.append([earned[step] for step in steps])
    return values


class _Critic:
    def __init__(self, learner: Learner, layout: Layout) -> None:
        self._online = frozen_copy(learner.online).cpu()
        self._scaler = frozen_copy(learner.privileged_scaler).cpu()
        self._model = NetModel(copy.deepcopy(learner.net).cpu(), layout)
        self._unit = learner.scale.unit
        self._observer, step = Observer(layout.obs), self._model.step

        def recording(*given: Any) -> Any:
            self._output, state, self._read = step(*given)
            return self._output, state, self._read

        self._model.step = recording

    @torch.no_grad()
    def play(self, held_out: HeldOut, seed: int) -> tuple[list[float], list[float], bool]:
        """Each step's value and reward, and whether the episode terminated."""
        net, policy = self._model.net, Policy(self._model)
        rollout, rows = held_out.start(policy, seed), []
        for _ in range(max(min(_MOST_STEPS, _MOST_NUMBERS // net.read_size), 1)):
            extra = self._head_inputs(rollout.obs)
            episode = rollout.advance(0)
            action = policy.state[net.state_size :]
            if self._model.layout.obs.correction:
                action = self._output[0, : len(action)].copy()
            rows.append((self._read[0].copy(), extra, action, rollout.reward))
            if episode.ended:
                break
        *arrays, rewards = zip(*rows, strict=True)
        read, extras, actions = (torch.tensor(np.array(x), dtype=torch.float32) for x in arrays)
        encoder = self._online.encoders[-1]
        features, _ = encoder(read[:, None], encoder.initial_state()[None])
        goal, hidden = extras.split([net.sizes.goal, net.sizes.privileged], dim=1)
        joined = torch.cat([features[:, 0], net.goal_scaler(goal), self._scaler(hidden)], dim=1)
        values = self._online.value(joined, actions).double() * self._unit
        return values.tolist(), list(rewards), episode.terminated

    def _head_inputs(self, obs: Any) -> np.ndarray:
        """What the critics' heads read beside the features."""
        if not ((sizes := self._model.net.sizes).goal or sizes.privileged):
            return np.zeros(0)
        columns = self._observer.columns([self._observer.read(obs)])
        return np.concatenate([columns[x][0] for x in ("goal", "privileged") if x in columns])
