"""Running an encoder over a batch: where the state starts, burn-in, and picking features."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from rtd3.nets.encoder import AnyEncoder, at_places
from rtd3.nets.policy_net import PolicyNet
from rtd3.replay.batch import Batch


def read_window(net: PolicyNet, batch: Batch) -> Tensor:
    """`[T, B, R]`: what the encoders read. The stems run once, and serve the targets too."""
    inputs = net.inputs(batch.obs, batch.prev_obs, batch.prev_action, batch.prev_reward)
    scaled: Tensor = net.inputs.scaler(inputs)
    if not net.sizes.images:
        return scaled
    seen = before = net.stems(batch.obs)
    if net.inputs.difference:
        first = net.stems({name: x[:1] for name, x in batch.prev_obs.items()})
        before = torch.cat([first, seen[:-1]])
    return net.with_images(scaled, seen, before)


def unroll(
    encoder: AnyEncoder, inputs: Tensor, stored: Tensor, batch: Batch, places: np.ndarray
) -> tuple[Tensor, Tensor]:
    """Burn in, then read the trained steps. Returns the features at `places`, and the end state."""
    state = _burn_in(encoder, inputs, stored, batch) if encoder.state_size else stored
    return encoder.at(places, inputs[batch.burn_in : batch.burn_in + batch.length], state)


def _start(encoder: AnyEncoder, stored: Tensor, batch: Batch) -> Tensor:
    """The state before each window's first real step."""
    initial = encoder.initial_state()
    return torch.where(batch.from_start, initial, stored if stored.shape[1] else initial.detach())


def _burn_in(encoder: AnyEncoder, inputs: Tensor, stored: Tensor, batch: Batch) -> Tensor:
    """The state before the first trained step. Only an initial state there carries gradient."""
    state = start = _start(encoder, stored, batch)
    # A core cannot skip the padding in front, so it stops wherever some window's real steps begin.
    begins, last = {*batch.begin.tolist()}, np.arange(len(state))
    for a, b in pairwise(sorted({*begins, batch.burn_in})):
        with torch.no_grad():
            _, state = encoder.at(last + (b - a - 1) * len(last), inputs[a:b], state)
        if b in begins:
            begin_here = torch.from_numpy(batch.begin[:, None] == b).to(state.device)
            state = torch.where(begin_here, start, state)
    return state


@torch.no_grad()
def target_features(encoder: AnyEncoder, inputs: Tensor, stored: Tensor, batch: Batch) -> Tensor:
    """Read each whole window, burn-in included, and return the features at the bootstrap steps.

    With no gradient to cut, one pass is enough: each window slides up to its first real step.
    """
    places, (steps, windows, _) = batch.bootstrap, inputs.shape
    if encoder.state_size:
        stored = _start(encoder, stored, batch)
    if batch.burn_in:
        time = np.minimum(np.arange(steps)[:, None] + batch.begin, steps - 1)
        inputs = at_places((time * windows + np.arange(windows)).ravel(), inputs).view_as(inputs)
        places = places + windows * (batch.burn_in - batch.begin[places % windows])
    return encoder.at(places, inputs, stored)[0]


def state_drift(fresh: Tensor, stored: Tensor, batch: Batch) -> Tensor:
    """How far stored states lie from today's: 0 is equal, about 1 is unrelated."""
    held = torch.from_numpy(batch.has_end_state[:, None]).to(stored.device)
    fresh, stored = fresh.detach() * held, stored * held
    return (fresh - stored).norm() / (fresh.norm() ** 2 + stored.norm() ** 2 + 1e-12).sqrt()
