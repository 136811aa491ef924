"""n-step returns, and their size."""

import numpy as np


def n_step_returns(
    rewards: np.ndarray, terminated: np.ndarray, happened: np.ndarray, gamma: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sum the rewards `[n, ...]` that happened, up to and including the first termination.

    Returns the discounted sum, the discount of the value that follows it, and the number of
    rewards summed. Only termination makes that discount zero; truncation does not.
    """
    ends = terminated & happened
    counted = happened & (ends.cumsum(axis=0) - ends == 0)
    steps = counted.sum(axis=0)
    powers = gamma ** np.arange(len(rewards) + 1.0)
    total = powers[:-1] @ np.where(counted, rewards, 0).reshape(len(rewards), -1)
    return total.reshape(steps.shape), powers[steps] * ~ends.any(axis=0), steps


def moments(reward: np.ndarray, returns: np.ndarray, mask: np.ndarray) -> list[float]:
    """A batch's `moments`, over its trained steps. Here, they need nothing read from a device."""
    reward, returns = reward[mask].astype(float), returns[mask].astype(float)
    return [
        float(total) / len(reward) for total in (reward.sum(), reward @ reward, returns @ returns)
    ]
