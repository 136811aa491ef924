"""The record that the replay hands to an algorithm."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from rtd3.replay.outliers import Tail


@dataclass
class Batch:
    """B windows, each within one episode, of T = burn_in + length + n_step steps.

    The trained steps of every window start at index `burn_in`. Padding, before a history that is
    too short or after an episode's end, repeats the nearest real step. The place of step t of
    window b is t * B + b, where t counts from `burn_in`. Arrays stay on the host.
    """

    burn_in: int
    length: int  # the most trained steps that a window has room for
    gamma: float
    tail: Tail  # of the replay's rewards

    # The history.
    obs: dict[str, Tensor]  # [T, B, ...] for each column that is seen
    prev_obs: dict[str, Tensor]  # [T, B, ...]; obs itself at an episode's first step
    prev_action: Tensor  # [T, B, action]; zero at an episode's first step
    prev_reward: Tensor  # [T, B]; zero at an episode's first step
    begin: np.ndarray  # [B] index of the first real step; 0 unless the burn-in is cut short
    from_start: Tensor  # [B, 1] bool: that step is the first of its episode
    state: Tensor  # [B, S] stored state from before it; S is 0 if none is stored

    # The N trained steps, window after window.
    places: np.ndarray  # [N]
    action: Tensor  # [N, action]
    weight: Tensor  # [N] a step's share of the loss: its importance weight / N
    reward: np.ndarray  # [N] the reward that was paid for the action
    judged_reward: Tensor  # [N] the same, or under hindsight that for the step's goal
    returns: Tensor  # [N] discounted sum of up to n_step rewards
    discount: Tensor  # [N] gamma ** (rewards summed), or 0 if the episode terminated
    bootstrap: np.ndarray  # [N] the place of the step that follows those rewards
    # The mean of `reward`, of its square, and of the square of `returns`, within `tail.rare`.
    moments: list[float]
    costs: Tensor | None  # [N, n_step, limits] beside each reward of `returns`, or else NaN
    goal: Tensor | None  # [N, goal]
    next_goal: Tensor | None  # [N, goal] the goal at the bootstrap step

    # To measure drift, and to refresh the stored states.
    end_state: Tensor  # [B, S] stored state from before step burn_in + length
    has_end_state: (
        np.ndarray
    )  # [B] bool: the window is trained up to there, and its episode goes on

    # [N] in a batch that also has the run's own steps: 0 for those, and else 1 / the records' share
    recorded: Tensor | None = None
    # [N] from 0 to 1: how much the steps of `returns` moved the achieved goal, and how rare that is
    moves: Tensor | None = None

    @property
    def longest(self) -> np.ndarray:
        """The windows that train all `length` steps. The others' end states have read padding."""
        steps, windows = np.divmod(self.places, len(self.begin))
        return np.asarray(windows[steps == self.length - 1])
