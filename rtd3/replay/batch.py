"""The record that the replay hands to an algorithm."""

from dataclasses import dataclass

from torch import Tensor

from rtd3.replay.outliers import Tail


@dataclass(frozen=True)
class Batch:
    """B windows, each within one episode, of T = burn_in + L + n_step steps.

    The trained steps of every window start at index `burn_in`. Padding, before a history that is
    too short or after an episode's end, repeats the nearest real step.
    """

    burn_in: int
    tail: Tail  # of the replay's rewards

    # The history.
    obs: dict[str, Tensor]  # [T, B, ...] for each column that is seen
    prev_obs: dict[str, Tensor]  # [T, B, ...]; obs itself at an episode's first step
    prev_action: Tensor  # [T, B, action]; zero at an episode's first step
    prev_reward: Tensor  # [T, B]; zero at an episode's first step
    is_first: Tensor  # [T, B] bool: the step is the first of its episode
    begin: Tensor  # [B] index of the first real step; 0 unless the burn-in is cut short
    begins: tuple[int, ...]  # the values in `begin`, sorted, for use without reading the device
    state: Tensor  # [B, S] stored state from before step `begin`; S is 0 if none is stored

    # The trained steps.
    action: Tensor  # [L, B, action]
    mask: Tensor  # [L, B] 1 for a trained step, 0 for padding
    weight: Tensor  # [L, B] a step's share of the loss: mask * importance weight / trained steps
    reward: Tensor  # [L, B] the reward that was paid for the action
    judged_reward: Tensor  # [L, B] the same, or under hindsight that for the step's goal
    returns: Tensor  # [L, B] discounted sum of up to n_step rewards
    discount: Tensor  # [L, B] gamma ** (rewards summed), or 0 if the episode terminated
    bootstrap: Tensor  # [L, B] the step that follows those rewards, counted from `burn_in`
    # The mean of `reward`, of its square, and of the square of `returns`, within `tail.rare`.
    moments: list[float]
    goal: Tensor | None  # [L, B, goal]
    next_goal: Tensor | None  # [L, B, goal] the goal at the bootstrap step

    # To measure drift, and to refresh the stored states.
    end_state: Tensor  # [B, S] stored state from before step burn_in + L
    has_end_state: Tensor  # [B] 1 where the episode goes on that far
