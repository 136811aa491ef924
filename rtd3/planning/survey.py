"""What some steps tell of a task: whether it shows motion or events, and when it pays."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice, pairwise
from typing import NamedTuple

import numpy as np

from rtd3.data.controller import Controller
from rtd3.data.records import Record
from rtd3.envs import calls
from rtd3.envs.generators import preserved_generators, seed_generators
from rtd3.envs.make import Env
from rtd3.errors import Rtd3Error
from rtd3.spaces.columns import Arrays
from rtd3.spaces.layout import Layout

_COLUMNS = 1024  # of a wider observation, so many are read
_BLENDS = 8
_EXPLAINED = 0.1  # share of a reading's variance that the step before must explain
_LEVELS = 8  # a reading with no more values than this is a symbol
_USUALLY = 0.8
# Where rewards are rare a signal may be their cue. Among many smooth readings it is a contact.
_SIGNAL_WEIGHT = 4


@dataclass(frozen=True)
class Survey:
    steps: int
    smooth: int  # readings that move on from where they were, as a body's do
    fleeting: int  # those that the step before says nothing of, as a card or plain noise
    signals: int  # those that usually rest at one value, as a cue does
    smooth_rewards: bool
    rare_rewards: bool  # the reward usually rests at one value
    wait: int  # the most steps seen to pass until it left that value or the episode ended

    @property
    def shows_motion(self) -> bool:
        if self.smooth_rewards:  # Then they follow the motion, and the rest is beside the point.
            return self.smooth > 0
        return self.smooth > self.fleeting + _SIGNAL_WEIGHT * self.signals * self.rare_rewards


class _Step(NamedTuple):
    before: np.ndarray
    action: np.ndarray
    after: np.ndarray
    reward: float
    ended: bool


def survey(
    env: Env, layout: Layout, steps: int, most: int, controller: Controller | None = None
) -> Survey:
    """Take `steps` steps, or up to `most` if it matters how long a reward takes.

    The seeds are fixed, so that all seeds of an experiment come to the same settings.
    """
    read, weights = _readings(layout)
    with preserved_generators():
        seed_generators(0)
        stream = _steps(env, layout, read, controller)
        taken = list(islice(stream, steps))
        found = _summary(taken, weights)
        while not (found.shows_motion or found.wait) and len(taken) < most:
            taken += islice(stream, min(steps, most - len(taken)))
            found = _summary(taken, weights)
    return found


def survey_records(records: Sequence[Record], layout: Layout, steps: int) -> Survey:
    read, weights = _readings(layout)

    def recorded() -> Iterator[_Step]:
        for x in records:
            count = len(x.reward)
            seen = (read({name: y[t] for name, y in x.obs.items()}) for t in range(count + 1))
            for t, (before, after) in enumerate(pairwise(seen)):
                yield _Step(before, x.action[t], after, x.reward[t], t == count - 1)

    return _summary(list(islice(recorded(), steps)), weights)


def _readings(layout: Layout) -> tuple[Callable[[Arrays], np.ndarray], np.ndarray]:
    """How to get the readings from an observation's columns, and what each counts for."""
    # A one-hot code counts as one reading.
    shares = [
        np.concatenate([np.full(n, 1 / n) for _, n in leaf.categories])
        if leaf.categories
        else np.ones(leaf.size)
        for leaf in layout.obs.leaves
    ]
    columns = np.sort(np.random.default_rng(0).permutation(layout.obs.size)[:_COLUMNS])
    # A camera counts as a few blends of its pixels. A grid of symbols never moves smoothly.
    blends = {
        image.name: np.random.default_rng(0).integers(_BLENDS, size=image.size, dtype=np.uint8)
        for image in layout.obs.images
        if not image.symbols
    }
    weights = np.append(np.concatenate([[], *shares])[columns], np.ones(_BLENDS * len(blends)))

    def read(seen: Arrays) -> np.ndarray:
        sums = [np.bincount(x, seen[name].ravel(), _BLENDS) for name, x in blends.items()]
        return np.concatenate([seen["vector"][columns], *sums])

    return read, weights


def _steps(
    env: Env, layout: Layout, read: Callable[[Arrays], np.ndarray], controller: Controller | None
) -> Iterator[_Step]:
    rng, seeds, ended, actions = np.random.default_rng(0), count(), True, layout.actions
    for number in count(1):
        try:
            if ended:
                obs = calls.reset(env, seed := next(seeds))
                before = read(layout.obs.encoded(obs))
                if controller:
                    controller.reset(seed)
            drawn = rng.uniform(-1, 1, (1, actions.size))
            action = layout.legal(drawn, obs)
            if controller:
                action = controller.noisy(controller.inner(obs), obs)
            obs, reward, terminated, truncated, _ = calls.step(env, actions.single(action))
            after, ended = read(layout.obs.encoded(obs)), terminated or truncated
        except Rtd3Error as error:
            raise Rtd3Error(f"At step {number} of the survey before training: {error}") from None
        yield _Step(before, action[0], after, reward, ended)
        before = after


@np.errstate(under="ignore")
def _summary(steps: list[_Step], weights: np.ndarray) -> Survey:
    before, action, after, reward, ended = (np.array(x, float) for x in zip(*steps, strict=True))
    ordered = np.sort(before, axis=0)
    levels = 1 + np.count_nonzero(np.diff(ordered, axis=0), axis=0)
    follows = _explained(before, action, after) > _EXPLAINED
    rests = (before == ordered[len(ordered) // 2]).mean(axis=0) >= _USUALLY
    unusual = reward != np.sort(reward)[len(reward) // 2]
    rare, paid = bool(unusual.mean() <= 1 - _USUALLY), reward[:, None]
    reward_follows = _explained(paid[:-1], action[1:, :0], paid[1:]).item() > _EXPLAINED
    waits = np.diff(np.flatnonzero(unusual | (ended > 0)), prepend=-1)
    return Survey(
        steps=len(steps),
        smooth=round(weights @ (follows & ~rests & (levels > _LEVELS))),
        fleeting=round(weights @ (~follows & ~rests)),
        signals=int(np.ceil(weights @ (rests & (levels > 1)))),
        smooth_rewards=bool(not rare and reward_follows and len(set(reward)) > _LEVELS),
        rare_rewards=rare,
        wait=int(waits.max(initial=0)),
    )


def _explained(before: np.ndarray, action: np.ndarray, after: np.ndarray) -> np.ndarray:
    """For each column, the adjusted R squared of a line in its last value and the action."""
    # One wild reading would otherwise be all the variance.
    low, high = np.quantile(after, [0.02, 0.98], axis=0)
    before, action, after = (
        x - x.mean(axis=0) for x in (before.clip(low, high), action, after.clip(low, high))
    )
    action = action[:, : len(action) // 4]
    x, y = (z - action @ np.linalg.lstsq(action, z, rcond=None)[0] for z in (before, after))
    tiny = np.finfo(float).tiny
    left = (y * y).sum(axis=0) - (x * y).sum(axis=0) ** 2 / ((x * x).sum(axis=0) + tiny)
    freedom = 1 - (action.shape[1] + 2) / len(action)
    return np.where(low < high, 1 - left / freedom / ((after * after).sum(axis=0) + tiny), 0)
