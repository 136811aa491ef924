"""Environments whose episodes are hard to write down and read back."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from tests.support.envs import Walk

LOGS = "tests.support.logs"
ODD_NAME = '=A1,"kW";\n@Größe '


class Meters(Walk):
    """Its info has the seed and the time, and in odd episodes one more number."""

    def reset(self, *, seed=None, options=None):
        self.seed = seed or 0
        return super().reset(seed=seed)

    def step(self, action):
        *outcome, _ = super().step(action)
        return *outcome, {"Seed": self.seed, "time": self.time} | (
            {ODD_NAME: 0.25} if self.seed % 2 else {}
        )


class Filtered(Walk):
    """Carries out half of each action, and tells that under `key`."""

    def __init__(self, key="applied", breaks_from=None):
        super().__init__()
        self.key, self.breaks_from = key, breaks_from

    def reset(self, *, seed=None, options=None):
        self.breaks = self.breaks_from is not None and (seed or 0) >= self.breaks_from
        return super().reset(seed=seed)[0], {self.key: np.zeros(1, np.float32)}

    def step(self, action):
        if self.breaks:
            raise ZeroDivisionError("the simulator broke")
        return *super().step(action / 2)[:4], {self.key: action / 2}


class Grid(Walk):
    """Shows values below `top` in an array that Minari takes for a picture, and perhaps a text."""

    def __init__(self, top=11, key="grid", text=False):
        super().__init__(length=3)
        self.top, self.key, self.words = top, key, {"task": "go"} if text else {}
        self.observation_space = spaces.Dict(
            {key: spaces.Box(0, 255, (32, 32), np.uint8), "x": self.observation_space}
            | dict.fromkeys(self.words, spaces.Text(9))
        )

    def observe(self, x):
        grid = self.np_random.integers(self.top, size=(32, 32), dtype=np.uint8)
        return {self.key: grid, "x": x, **self.words}

    def reset(self, *, seed=None, options=None):
        return self.observe(super().reset(seed=seed)[0]), {}

    def step(self, action):
        x, *outcome, _ = super().step(action)
        return self.observe(x), *outcome, {}


def collected(env, name, **options):
    """A dataset of one episode, as Minari writes it by default."""
    import minari

    env.action_space.seed(0)
    seen, steps = [env.reset(seed=0)], []
    while not (steps and any(steps[-1][2:])):
        obs, *outcome, info = env.step(action := env.action_space.sample())
        seen.append((obs, info))
        steps.append((action, *outcome))
    observations, infos = (
        {key: np.array([row[key] for row in rows]) for key in rows[0]}
        if isinstance(rows[0], dict)
        else np.array(rows)
        for rows in zip(*seen, strict=True)
    )
    fields = "actions", "rewards", "terminations", "truncations"
    columns = dict(zip(fields, map(np.array, zip(*steps, strict=True)), strict=True))
    buffer = minari.data_collector.EpisodeBuffer(observations=observations, infos=infos, **columns)
    both = {"observation_space": env.observation_space, "action_space": env.action_space}
    return minari.create_dataset_from_buffers(name, [buffer], **both, **options)


def stored(run, column):
    """What a run's last.pt holds of its records."""
    from tests.support.runs import checkpoint

    return checkpoint(run)["training"]["records"]["store"][column][0].numpy()


gym.register("Filtered-v0", Filtered, max_episode_steps=7)
