"""Tasks on which a run can have each fault that a verdict names, or be free of it."""

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces

import rtd3

FAULTS = "tests.support.faults"
# A few hundred updates of these solve the tasks below.
BRISK = (
    *("recipe=plain", "model.lstm=false", "model.head_sizes=[16]", "algo.gamma=0.7"),
    *("train.steps=400", "train.warmup_steps=50", "train.updates_per_step=2", "algo.lr=1e-2"),
    *("replay.batch_size=16", "replay.sequence_length=4", "replay.burn_in=0", "algo.tau=0.3"),
    *("algo.n_step=1", "algo.noise=0.6", "model.action_gain=5", "eval.every=50", "eval.episodes=5"),
)


class Dial(gym.Env):
    """Pays up to 1 a step, by how near the action is to 0.5."""

    observation_space = action_space = spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.time += 1
        reward = 1 - (float(action[0]) - 0.5) ** 2
        return np.zeros(1, np.float32), reward, False, self.time == 12, {}


class Aim(Dial):
    """The best action is the first reading, -0.5 or 0.5 for a whole episode. The second is noise.
    `offset` moves that action, and with `rare`, a sixth of the episodes ask for -1."""

    observation_space = spaces.Box(-1, 1, (2,))

    def __init__(self, offset=0.0, rare=False):
        self.offset, self.rare = offset, rare

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.wanted, self.is_odd = self.np_random.choice([-0.5, 0.5]), self.rare and seed % 6 == 0
        return self._read(), {}

    def _read(self):
        return np.float32([self.wanted, self.is_odd or self.np_random.uniform(-1, 0)])

    def step(self, action):
        self.time, wanted = self.time + 1, -1 if self.is_odd else self.offset + self.wanted
        miss = float(action[0]) - wanted
        return self._read(), 1 - miss**2, False, self.time == 12, {"miss": abs(miss)}


def halfway(obs):
    return obs[:1] / 2


class Amplifying(Dial):
    def step(self, action):
        result = super().step(action)
        action *= 100
        return result


class Ledge(Dial):
    """An action below 0 is a fall. Any other pays `wage`, less `miss` times its gap to 0.5, and
    less `toll` above 0.75."""

    def __init__(self, wage=0.0, miss=0.0, toll=0.0):
        self.wage, self.miss, self.toll = wage, miss, toll

    def step(self, action):
        self.time, falls = self.time + 1, bool(action[0] < 0)
        pay = self.wage - self.miss * abs(action[0] - 0.5) - self.toll * (action[0] > 0.75)
        return np.zeros(1, np.float32), -1.0 if falls else float(pay), falls, self.time == 12, {}


class Uneven(Dial):
    """Every step costs 1. It has no time limit, and one of evaluation's episodes is short."""

    def reset(self, *, seed=None, options=None):
        self.length = 100 if seed == 10_001 else 1200
        return super().reset(seed=seed)

    def step(self, action):
        self.time += 1
        return np.zeros(1, np.float32), -1.0, self.time == self.length, False, {}


class Lottery(Dial):
    """On the evaluation's own seeds a high action is lucky. On all others it costs."""

    def reset(self, *, seed=None, options=None):
        self.lucky = seed in range(10_000, 10_005)
        return super().reset(seed=seed)

    def step(self, action):
        gain = self.np_random.normal(0.5, 2) if self.lucky else -1
        paid = gain * float(action[0])
        return np.zeros(1, np.float32), paid, True, False, {"gain": paid}


def exact(obs):
    return [0.5]


def clumsy(obs):
    return [-0.2]


class Scripted(rtd3.Callback):
    """Sets the action that the n-th evaluation finds. The last one stays."""

    def __init__(self, *actions, every=None):
        self.actions, self.every = actions, every

    def on_steps(self, run):
        turn = min(run.steps // (self.every or run.settings.eval.every), len(self.actions) - 1)
        layer = run.trainer.learner.net.head.layers[-1]
        with torch.no_grad():
            layer.weight.zero_()
            layer.bias.fill_(np.arctanh(self.actions[turn]))


class Biased(rtd3.Callback):
    """Moves the critics' values once training is over."""

    def __init__(self, shift):
        self.shift = shift

    def on_end(self, run):
        with torch.no_grad():
            run.trainer.learner.online.critics.bias1 += self.shift


class Switched(gym.ActionWrapper):
    """Adds a switch that does nothing."""

    def __init__(self, env):
        super().__init__(env)
        self.action_space = spaces.Tuple([env.action_space, spaces.Discrete(2)])

    def action(self, action):
        return action[0]


class Pressed(gym.ActionWrapper):
    """Two buttons for the ends of the dial."""

    def __init__(self, env):
        super().__init__(env)
        self.action_space = spaces.Discrete(2)

    def action(self, action):
        return np.array([2 * action - 1], np.float32)


class Wobbling(gym.ActionWrapper):
    """Now and then, the action slips below 0."""

    def action(self, action):
        return action - (self.np_random.random() < 0.2)
