"""Agents that have learnt nothing, and that a policy must therefore beat."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch

from rtd3.acting.net_policy import NetModel
from rtd3.acting.policy import Policy
from rtd3.data.controller import OpenLoop
from rtd3.evaluation.held_out import HELD_OUT, HeldOut
from rtd3.nets.policy_net import PolicyNet
from rtd3.reports.traces import Recording
from rtd3.reports.words import figure
from rtd3.runs.saved_policy import SavedPolicy
from rtd3.spaces.layout import Layout

RANDOM, UNTRAINED = "random actions", "the untrained network"
CONSTANT, CONTROLLER = "the best constant action", "the controller"
_CANDIDATES, _TRIES = 20, 2  # constant actions, and the episodes of each
_FIRST_OPTIONS = 8
_MOST_KEPT = 100  # episodes whose rewards are held at once


@dataclass(frozen=True)
class Baseline:
    """What random actions come to."""

    returns: list[float]
    length: float
    terminated: float  # the share of the episodes
    reward_size: float  # the mean of a step's absolute reward
    high_reward: float  # Nine steps in ten pay no more.
    pays_for_time: bool  # Every step but an episode's last pays the same, above 0.


@dataclass(frozen=True)
class Constant:
    returns: list[float]
    action: str  # in the environment's units


def at_random(held_out: HeldOut, layout: Layout) -> Baseline:
    agent, episodes, paid = OpenLoop(layout), [], list[np.ndarray]()
    for seed in held_out.seeds():
        played = Recording(held_out, agent, seed, layout)
        episodes.append(played.episode)
        if len(paid) < _MOST_KEPT:
            paid.append(played.rewards)
    every, inner = np.concatenate(paid), np.concatenate([x[:-1] for x in paid])
    return Baseline(
        [x.total_reward for x in episodes],
        fmean(x.length for x in episodes),
        fmean(x.terminated for x in episodes),
        float(np.abs(every).mean()),
        float(np.quantile(every, 0.9)),
        bool(len(inner) and inner.min() == inner.max() > 0),
    )


def untrained(held_out: HeldOut, saved: SavedPolicy) -> list[float]:
    """The weights that the run's seed gave, with the scales that it has found since."""
    trained = saved.model().net
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(held_out.settings.seed)
        net = PolicyNet(trained.sizes, trained.model)
    own = {name: x for name, x in trained.named_buffers() if name in net.state_dict()}
    net.load_state_dict(own, strict=False)
    agent = Policy(NetModel(net, saved.layout))
    return [held_out.total(agent, seed) for seed in held_out.seeds()]


def best_constant(held_out: HeldOut, layout: Layout, usual: np.ndarray) -> Constant:
    """The search starts at the policy's `usual` action, and has a few episodes of its own. Since
    those may mislead it, that start is tried on the new episodes too."""
    first = held_out.settings.eval.seed + 2 * HELD_OUT
    best, highest = usual.copy(), -np.inf
    # The generator goes on from `best`, which changes in place.
    for _, level in zip(held_out.within(_CANDIDATES, 0), _candidates(best, layout), strict=False):
        agent = OpenLoop(layout, level)
        if (total := sum(held_out.total(agent, first + n) for n in range(_TRIES))) > highest:
            best[:], highest = level, total
    finalists = [best] if np.array_equal(best, usual) else [best, usual]
    played = [
        [held_out.total(OpenLoop(layout, x), seed) for seed in held_out.seeds()] for x in finalists
    ]
    returns, best = max(zip(played, finalists, strict=True), key=lambda pair: fmean(pair[0]))
    actions = layout.actions
    parts = actions.split(actions.apply(actions.greedy(best[None].astype(np.float32)))[0])
    numbers = np.concatenate([np.ravel(x) for x in parts], dtype=float)
    words = ", ".join(map(figure, numbers[:8])) + ", ..." * (len(numbers) > 8)
    return Constant(returns, words)


def _candidates(best: np.ndarray, layout: Layout) -> Iterator[np.ndarray]:
    """A few levels for all the numbers at once, the options, and then ever smaller steps."""
    n, size = layout.actions.continuous, layout.actions.size
    yield best.copy()
    for level in (0, -1, 1, -0.5, 0.5) if n else ():
        yield np.r_[np.full(n, level), best[n:]]
    options = np.random.default_rng(0).permutation(np.arange(n, size))
    for option in options[: _FIRST_OPTIONS if n else None]:
        yield np.where(np.arange(size) == option, best[n:].max() + 1, best)
    for step in 0.25 / 3 ** np.arange(4):
        for direction in (*np.eye(n, size), *-np.eye(n, size)):
            moved = best + step * direction
            yield np.r_[moved[:n].clip(-1, 1), moved[n:]]
