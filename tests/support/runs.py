"""Starting tiny runs, and reading what they wrote."""

import copy
import csv
import functools
import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import rtd3
from rtd3.config.compose import compose
from rtd3.envs.goals import restored
from rtd3.envs.make import make_env
from rtd3.learner.learner import Learner
from rtd3.nets.policy_net import PolicyNet, Sizes
from rtd3.planning.preflight import pick_algorithm
from rtd3.settings.parsing import to_settings
from rtd3.spaces.choices import Choices
from rtd3.spaces.layout import Layout
from rtd3.training.build import make_trainer
from tests.support.replays import joined

SMALL = [
    "model.hidden_size=8",
    "model.embedding_size=6",
    "model.head_sizes=[12,10]",
    "replay.capacity=2000",
]
QUICK = [
    *SMALL,
    *("train.steps=200", "train.warmup_steps=100", "train.updates_per_step=0.25"),
    *("replay.batch_size=4", "replay.sequence_length=6", "replay.burn_in=3"),
    *("eval.every=0", "eval.episodes=2"),
]
ENVS = "tests.support.envs"
HABITS = "tests.support.habits"
CORES = "tests.support.cores"
PROBES = "rtd3.envs.probes"


posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def quick(*overrides, **options):
    return rtd3.train(*QUICK, *overrides, **options)


def settings_for(*overrides):
    return to_settings(compose(list(overrides)).values)


@functools.cache
def _composed_once(*overrides):
    return settings_for(*overrides)


def trainer_for(*overrides):
    settings = copy.deepcopy(_composed_once(*QUICK, *overrides))
    envs = [make_env(settings.env) for _ in range(settings.env.num_envs)]
    layout = Layout.of(envs[0], settings.env.keep, settings.replay.her)
    settings = pick_algorithm(settings, layout)
    trainer = make_trainer(settings, layout, envs, lambda: restored(envs[0]), torch.device("cpu"))
    trainer.envs = envs
    return trainer


def collect(trainer, steps, scaling=True):
    """Returns the steps as one chunk. Without `scaling`, the scalers stay as they are."""
    chunks, end = [], trainer.steps + steps
    while trainer.steps < end:
        if scaling:
            chunks.append(trainer.collect(end))
        else:
            chunks.append(trainer.source.collect(range(trainer.steps, end)))
            trainer.replay.add(chunks[-1])
            trainer.steps += len(chunks[-1])
    return joined(chunks)


def sizes_of(obs, action, goal=0, discrete=False):
    return Sizes(obs, action, goal, Choices((action,) * discrete))


def learner_for(sizes, *overrides):
    """From the plain recipe, so that a test turns on just what it is about."""
    algo = f"algo={'td3' if not sizes.choices else 'hybrid' if sizes.continuous else 'r2d2'}"
    settings = copy.deepcopy(_composed_once("recipe=plain", *SMALL, algo, *overrides))
    learner = Learner(PolicyNet(sizes, settings.model), settings)
    learner.rng.manual_seed(5)
    return learner


def summary(run):
    return json.loads((Path(run) / "summary.json").read_text(encoding="utf-8"))


def rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def evaluations(run):
    """eval.csv without its timings."""
    return [{**row, "train_seconds": None} for row in rows(Path(run) / "eval.csv")]


def checkpoint(run, name="last.pt"):
    return torch.load(Path(run) / "checkpoints" / name, weights_only=True)


def weights(run):
    saved = checkpoint(run)
    return saved["policy"] | saved["training"]["algorithm"]["modules"]


def same_weights(a, b):
    first, second = weights(a), weights(b)
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


def start(*arguments, **options):
    command = [sys.executable, "-m", "rtd3", *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def finish(process):
    try:
        output, _ = process.communicate(timeout=240)
    finally:
        process.kill()
    return process.returncode, output


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.02)


def steps_done(run):
    return summary(run)["steps"] if (Path(run) / "summary.json").exists() else -1
