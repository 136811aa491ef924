"""Controllers, and an environment with a safety filter."""

import numpy as np

from tests.support.envs import Walk


class Summing:
    """For `Walk`. Its action depends on the whole episode so far."""

    def reset(self):
        self.total = 0.0

    def act(self, obs):
        self.total += float(obs[0])
        return -0.3 * self.total


def broken(obs):
    return [np.nan] if obs[1] == 3 else [0.0]


def first_legal(obs):
    return obs["action_mask"].argmax() - 1


def stubborn(obs):
    return 0


class Halving(Walk):
    """Carries out half of each action, and shows that in place of the time."""

    def step(self, action):
        obs, *outcome, _ = super().step(done := action / 2)
        obs[1] = done[0]
        return obs, *outcome, {"done": done}
