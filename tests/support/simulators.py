"""Simulators that are slow, crash, hang, or start processes, and a judge of what was stored."""

import multiprocessing
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rtd3.workers.watchdog import is_alive
from tests.support.runs import checkpoint

COUNTER = "env=tests.support.simulators:Counter"


class Counter(gym.Env):
    """Shows its episode's name, the time, and the last action. So a false step can be told.

    It leaves a file with its process's id in `folder`, and in a worker may start a `child`.
    `fault` strikes at the copy's step `at`: in
    one copy, or `always`.
    """

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (3,)), spaces.Box(-1, 1, (1,))

    def __init__(self, folder=None, fault=None, at=20, always=False, pause=0.0, child=False):
        self.folder, self.fault, self.at, self.always = folder and Path(folder), fault, at, always
        self.pause, self.steps = pause, 0
        if child and multiprocessing.parent_process():
            self.note(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid)
        if folder:
            self.note(os.getpid())

    def note(self, process):
        (self.folder / f"{process}.pid").touch()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.name, self.time = self.np_random.integers(1, 2**20), 0
        return np.array([self.name, 0, 0], np.float32), {}

    def step(self, action):
        self.time, self.steps = self.time + 1, self.steps + 1
        time.sleep(self.pause * random.SystemRandom().random() ** 4)
        if self.fault and self.steps == self.at and self.is_first_to_fail():
            self.fail()
        ended, obs = self.time == length_of(self.name), [self.name, self.time, action[0]]
        crashed = bool(self.name % 2)
        info = {"time": self.time}
        return np.array(obs, np.float32), self.time, ended and crashed, ended and not crashed, info

    def is_first_to_fail(self):
        try:
            (self.folder / "failed").touch(exist_ok=self.always)
        except FileExistsError:
            return False
        return True

    def fail(self):
        match self.fault:
            case "dies":
                os._exit(7)
            case "raises":
                raise ConnectionError("the simulator went away")
            case "hangs":
                sum(range(10**15))  # It holds Python's lock.
            case "garbles":
                self.name = np.nan


def length_of(name):
    return 5 + name % 7


def processes(folder):
    return [int(file.stem) for file in Path(folder).glob("*.pid")]


def none_is_left(folder):
    deadline = time.monotonic() + 20
    while any(map(is_alive, processes(folder))) and time.monotonic() < deadline:
        time.sleep(0.1)
    return not any(map(is_alive, processes(folder)))


def vector(mode="NextStep", count=3, copy=True):
    return gym.vector.SyncVectorEnv([Counter] * count, copy=copy, autoreset_mode=mode)


def episodes_in(run):
    """Checks each stored step against `Counter`'s rules. For each episode: is it whole?"""
    store, whole, names = checkpoint(run)["training"]["replay"]["store"], [], []
    columns = [store[name] for name in ("vector", "action", "reward", "terminated", "step")]
    for lane in zip(*columns, strict=True):
        obs, action, reward, terminated, step = (x.numpy() for x in lane)
        assert (obs[:, 1] == step).all()
        assert (reward == step).all()
        np.testing.assert_allclose(obs[:, 2], action[:, 0], atol=1e-6)
        for rows in np.split(np.arange(len(step)), np.flatnonzero(step == 0)[1:]) * bool(len(step)):
            (name,), ends = set(obs[rows, 0].tolist()), len(rows) - 1
            assert step[rows].tolist() == list(range(len(rows)))
            whole.append(ends == length_of(name))
            assert terminated[rows].tolist() == [False] * ends + [whole[-1] and name % 2 == 1]
            names.append(name)
    assert len(set(names)) == len(names)
    assert sum(int((lane > 0).sum()) for lane in store["step"]) == checkpoint(run)["steps"]
    return whole
