"""A survey of tasks whose readings and rewards are known by construction."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from rtd3.errors import Rtd3Error
from rtd3.planning.survey import survey
from rtd3.spaces.layout import Layout
from tests.support.envs import Echo, Walk
from tests.support.habits import Glitch


class Panel(gym.Env):
    """So many drifting readings, noisy ones, and ones that flash at an episode's start."""

    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, drifting=0, noisy=0, flashing=0, pays="drift", length=50, scale=1.0):
        self.counts, self.pays, self.length = (drifting, noisy, flashing), pays, length
        self.observation_space, self.scale = spaces.Box(-np.inf, np.inf, (sum(self.counts),)), scale

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.time = self.np_random.normal(size=self.counts[0] + 1), 0
        return self.reading(), {}

    def reading(self):
        noise, flashes = (
            self.np_random.normal(size=self.counts[1]),
            [self.time == 0] * self.counts[2],
        )
        return self.scale * np.concatenate([self.x[1:], noise, flashes], dtype=np.float32)

    def step(self, action):
        self.x = 0.95 * self.x + 0.2 * self.np_random.normal(size=len(self.x))
        self.time += 1
        ended = self.time == self.length
        rewards = {"drift": self.x[0], "chance": self.np_random.normal(), "end": ended, "never": 0}
        return self.reading(), float(rewards[self.pays]), False, ended, {}


def of(env, steps=500, most=2500):
    return survey(env, Layout.of(env, None), steps, most)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_each_kind_of_reading_is_counted_at_any_scale(scale):
    found = of(Panel(drifting=3, noisy=5, flashing=2, scale=scale))
    assert (found.smooth, found.fleeting, found.signals) == (3, 5, 2)


@pytest.mark.parametrize(
    ("panel", "motion"),
    [
        ({"drifting": 1, "noisy": 9}, True),
        ({"drifting": 3, "noisy": 1, "pays": "chance"}, True),
        ({"drifting": 3, "pays": "end"}, True),
        ({"drifting": 20, "flashing": 2, "pays": "end"}, True),
        ({"drifting": 2, "flashing": 1, "pays": "end"}, False),
        ({"drifting": 1, "noisy": 3, "pays": "chance"}, False),
        ({"noisy": 2}, False),
    ],
)
def test_motion_is_told_from_events(panel, motion):
    assert of(Panel(**panel)).shows_motion == motion


def test_a_card_is_one_fleeting_reading():
    found = of(Echo())
    assert (found.smooth, found.fleeting, found.signals, found.shows_motion) == (0, 1, 0, False)


def test_one_wild_reading_changes_nothing():
    clean, wild = of(Glitch()), of(Glitch(obs=-9999, reward=-1e6))
    assert (wild.smooth, wild.smooth_rewards) == (clean.smooth, clean.smooth_rewards) == (3, True)


@pytest.mark.parametrize(
    ("length", "steps", "wait"), [(90, 500, 90), (1200, 1500, 1200), (None, 2500, 0)]
)
def test_it_goes_on_until_it_has_seen_a_reward(length, steps, wait):
    found = of(Panel(noisy=1, flashing=1, pays="end", length=length))
    assert (found.steps, found.wait, found.rare_rewards) == (steps, wait, True)


def test_a_motion_is_not_waited_for():
    assert of(Panel(drifting=2, pays="never", length=None)).steps == 500


def test_a_wide_observation_is_sampled():
    assert of(Panel(drifting=5000), steps=100).smooth == 1024


def test_a_fault_is_placed_in_the_survey():
    with pytest.raises(Rtd3Error, match="At step 5 of the survey"):
        of(Walk(fault="nan_obs"))
