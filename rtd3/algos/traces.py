"""Lambda returns (Peng and Williams, 1996) along the trained steps of a batch's windows."""

import math

import numpy as np
import torch
from torch import Tensor

from rtd3.replay.batch import Batch

_NEGLIGIBLE = 0.01  # share of a later step's error
# An action this far from the policy's passes on 0.6 of what follows it, as does another option.
_FAR, _OTHER_OPTION = 0.7, 0.6


def lambda_returns(
    batch: Batch, one_step: Tensor, value: Tensor, action: Tensor, continuous: int, decay: float
) -> Tensor:
    """`one_step` bootstraps from the `value` of the policy's next `action`. Where that next step
    is trained too, a share of that value gives way to the step's own return. The share is `decay`,
    and less the more the action that was taken there differs from the policy's."""
    if not decay or batch.goal is not None or batch.length == 1:  # Each step has its own goal.
        return one_step
    rows = np.full(batch.bootstrap.max() + 1, -1)
    rows[batch.places] = np.arange(len(batch.places))
    after = torch.from_numpy(rows[batch.bootstrap]).to(value.device)
    gaps = (batch.action[after] - action).square()
    share = decay * batch.discount * (after >= 0)
    if continuous:
        share = share * (gaps[:, :continuous].mean(dim=1) / (-2 * _FAR**2)).exp()
    if continuous < action.shape[1]:
        share = share * _OTHER_OPTION ** gaps[:, continuous:].amax(dim=1)
    # Each round doubles the number of later steps that the sum has taken in.
    added = share * (one_step[after] - value)
    reach = batch.length if decay == 1 else min(math.log(_NEGLIGIBLE, decay), batch.length)
    for _ in range(math.ceil(math.log2(max(reach, 1)))):
        added, share, after = added.addcmul(share, added[after]), share * share[after], after[after]
    return one_step + added
