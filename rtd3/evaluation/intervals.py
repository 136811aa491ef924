"""Confidence intervals, all at 95%."""

import math
from collections.abc import Sequence

import numpy as np

_RESAMPLES = 2000
FEWEST = 5  # With fewer, equal values are often chance, and their interval has no width.


@np.errstate(under="ignore")
def mean_interval(values: Sequence[float] | np.ndarray) -> tuple[float, float]:
    """Student's interval for the mean of two or more values."""
    half = _t_quantile(len(values) - 1) * np.std(values, ddof=1) / math.sqrt(len(values))
    return float(np.mean(values) - half), float(np.mean(values) + half)


def clear_sign(differences: Sequence[float] | np.ndarray) -> int:
    """1 or -1 if the interval of their mean lies on that side of 0, and else 0."""
    if len(differences) < FEWEST:
        return 0
    low, high = mean_interval(differences)
    return (low > 0) - (high < 0)


def clearly_above(upper: Sequence[float], lower: Sequence[float]) -> bool:
    """For the returns of two agents, from the same first seed on."""
    return clear_sign([a - b for a, b in zip(upper, lower, strict=False)]) > 0


def clearly_higher(upper: Sequence[float], lower: Sequence[float]) -> bool:
    """The same for returns of different episodes: Welch's test, at its most cautious."""
    if (fewer := min(len(upper), len(lower))) < FEWEST:
        return False
    error = math.sqrt(sum(np.var(x, ddof=1) / len(x) for x in (upper, lower)))
    return bool(np.mean(upper) - np.mean(lower) > _t_quantile(fewer - 1) * error)


def _t_quantile(freedom: int) -> float:
    """The 97.5% point: exact for few degrees of freedom, else by Fisher's expansion."""
    if freedom <= 4:
        return (12.706205, 4.302653, 3.182446, 2.776445)[freedom - 1]
    z = 1.959964
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + sum(term / freedom ** (i + 1) for i, term in enumerate(terms))


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    """Over the last axis: the mean without the lowest and the highest quarter, rounded down."""
    count = values.shape[-1]
    return np.asarray(np.sort(values)[..., count // 4 : count - count // 4].mean(axis=-1))


def interquartile_interval(values: np.ndarray) -> np.ndarray:
    """The percentile bootstrap of that, over the last axis: `[2, ...]`."""
    count = values.shape[-1]
    picks = np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))
    rows = [interquartile_mean(row[picks]) for row in np.sort(values).reshape(-1, count)]
    return np.percentile(rows, [2.5, 97.5], axis=-1).reshape(2, *values.shape[:-1])
