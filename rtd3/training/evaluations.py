"""From an evaluation's episodes to what a callback, and `rtd3.evaluate`'s caller, is given."""

import math

import numpy as np

from rtd3.evaluation.rollout import mean_info, success_rate
from rtd3.spaces.columns import Episode
from rtd3.training.callback import Evaluation


@np.errstate(under="ignore")
def evaluation_of(episodes: list[Episode], metric: str) -> Evaluation:
    """Its score is the lowest there is, if the episodes did not report the `metric`."""
    returns, rate, info = (
        [x.total_reward for x in episodes],
        success_rate(episodes),
        mean_info(episodes),
    )
    mean, name = float(np.mean(returns)), metric.removeprefix("-")
    value = {"return": mean, "success": rate, **info}.get(name)
    return Evaluation(
        mean_return=mean,
        std_return=float(np.std(returns)),
        mean_length=float(np.mean([x.length for x in episodes])),
        success_rate=rate,
        info={key.removeprefix("info/"): x for key, x in info.items()},
        score=-math.inf if value is None else value if name == metric else -value,
    )
