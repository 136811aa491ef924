"""Means and deviations that a few far values do not decide.

A scale that is too small does little harm, since `Scaler` keeps far readings distinct. One that is
too large erases all the others. So a far value sets the scale only once there are many like it.
"""

import numpy as np

_FAR = 20  # times as far from the centre as all but the few farthest
_FEW, _ONE_IN = 4, 256  # distinct values, and their further share
_NORMAL = 1.48  # a normal distribution's deviation, over its median distance from the middle
_SPREADS = 0.4, 1.2  # the least and the most of a deviation, over that of the distinct values


def reach(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For `[channels, N]`: the centre and the radius, `[channels, 1]`, beyond which lie outliers.

    Each distinct value counts once. So a sensor's error code is one value however often it comes,
    as is the level at which a channel rests, while a rare cue takes many.
    """
    ordered = np.sort(values, axis=1).astype(float)
    is_new = np.diff(ordered, axis=1, prepend=-np.inf) > 0
    count = is_new.sum(axis=1, keepdims=True)
    middle = (is_new.cumsum(axis=1) <= (count - 1) // 2).sum(axis=1, keepdims=True)
    centre = np.take_along_axis(ordered, middle, axis=1)
    distances = np.sort(np.abs(ordered - centre) * is_new, axis=1)
    few = np.minimum(_FEW + count // _ONE_IN, count // 2) * (count > 2)
    return centre, _FAR * np.take_along_axis(distances, -1 - few, axis=1)


def inliers(values: np.ndarray) -> np.ndarray:
    """`[channels, N]` in float64, with NaN for each outlier."""
    centre, radius = reach(values)
    return np.where(np.abs(values - centre) <= radius, values.astype(float), np.nan)


def widen(extremes: np.ndarray, values: np.ndarray) -> None:
    """Let `[2, channels]`, the lowest and the highest, take in `[channels, N]` but for its NaNs."""
    for row, extreme in zip(extremes, (np.fmin, np.fmax), strict=True):
        extreme(row, extreme.reduce(values, axis=1), out=row)


def moments(values: np.ndarray) -> np.ndarray:
    """`[2, channels]`: the mean and the deviation of `[channels, N]`, without its NaNs."""
    known = ~np.isnan(values)
    count = np.maximum(known.sum(axis=1), 1)
    mean = values.sum(axis=1, where=known, dtype=float) / count
    squares = np.square(values - mean[:, None]).sum(axis=1, where=known)
    return np.stack([mean, np.sqrt(squares / count)])


def scales(values: np.ndarray, upsets: bool = True) -> np.ndarray:
    """`moments`, held near the middle and the spread of the distinct values.

    A signal that mostly rests has a tiny deviation, beside which all its values would be far out.
    And a plant's `upsets` have a large one, in which its usual range would vanish. Under a
    controller there are none: it settles ever closer to its set point, and the way there counts.
    """
    (mean, deviation), ordered = moments(values), np.sort(values, axis=1).astype(float)
    is_new = np.diff(ordered, axis=1, prepend=-np.inf) > 0
    last = np.maximum(is_new.sum(axis=1, keepdims=True) - 1, 0)
    distinct = np.sort(np.where(is_new, ordered, np.inf), axis=1)[:, : last.max() + 1]

    def at(x: np.ndarray, index: np.ndarray) -> np.ndarray:
        return np.take_along_axis(x, index, axis=1)[:, 0]

    centre = mean.clip(at(distinct, last * 2 // 5), at(distinct, last - last * 2 // 5))
    varies, centre = last[:, 0] > 0, np.where(last[:, 0], centre, mean)
    distances = np.sort(np.abs(distinct - centre[:, None]), axis=1)
    spread = _NORMAL * (at(distances, last // 2) + at(distances, -(-last // 2))) / 2
    least, most = np.outer(_SPREADS, spread)
    return np.stack([centre, np.where(varies, deviation.clip(least, most if upsets else None), 0)])
