"""Deciding whether a newly evaluated policy replaces best.pt.

The highest of many evaluations on a few episodes is mostly the luckiest. So where the difference
is not clear, both policies play further rounds, on the same seeds.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rtd3.evaluation.intervals import clear_sign
from rtd3.spaces.columns import Episode

ROUNDS = 3  # what `eval.playoffs=null` stands for
_ENOUGH_TIES = 10  # episodes

# An episode's score by `eval.metric`, its return, and each number that has a limit. NaN is none.
Result = Sequence[float]


def result_of(episode: Episode, metric: str, limited: Iterable[str] = ()) -> Result:
    name = metric.removeprefix("-")
    numbers = {"return": episode.total_reward, "success": float(bool(episode.success))}
    score = (numbers | (episode.info or {})).get(name, math.nan)
    costs = ((episode.info or {}).get(x, math.nan) for x in limited)
    return [score if name == metric else -score, episode.total_reward, *costs]


def limited_means(results: Sequence[Result], limited: Iterable[str]) -> dict[str, float]:
    columns = zip(limited, np.array(results)[:, 2:].T, strict=True)
    return {name: float(np.nanmean(x)) for name, x in columns if not np.isnan(x).all()}


@dataclass
class Contender:
    steps: int  # of training
    results: list[Result]  # of the evaluation's seeds and those after them; it grows
    play: Callable[[range], list[Result]]  # the episodes of those numbers

    def first(self, count: int) -> np.ndarray:
        if len(self.results) < count:
            self.results += self.play(range(len(self.results), count))
        return np.array(self.results[:count])


def wins(new: Contender, best: Contender, episodes: int, rounds: int) -> bool:
    for count in range(episodes, (1 + rounds) * episodes + 1, episodes):
        lead = _lead(new.first(count), best.first(count))
        if clear_sign(lead) or (not lead.any() and count > episodes and count >= _ENOUGH_TIES):
            break
        # Once the best has shown its level on further rounds, only a policy above that is tried.
        if lead.mean() < 0 and len(best.results) > count:
            own, level = _mean(new.first(count)), _mean(np.array(best.results))
            if own < level:
                break
    return bool(lead.mean() > 0 if lead.sum() else new.steps >= best.steps)


def _lead(new: np.ndarray, best: np.ndarray) -> np.ndarray:
    """Episode by episode: in the score, or in the return where the scores are level."""
    scores, returns = (new - best).T[:2]
    scores = scores[~np.isnan(scores)]
    return np.asarray(scores if scores.sum() else returns)


def _mean(results: np.ndarray) -> tuple[float, float]:
    scores = results[~np.isnan(results[:, 0]), 0]
    return scores.mean() if len(scores) else -math.inf, results[:, 1].mean()
