"""Running an encoder over a batch: where the state starts, burn-in, and picking features."""

from itertools import pairwise

import torch
from torch import Tensor

from rtd3.nets.encoder import AnyEncoder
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
    encoder: AnyEncoder, inputs: Tensor, stored: Tensor, batch: Batch
) -> tuple[Tensor, Tensor]:
    """Burn in, then read the trained steps. Returns their features and the state after them."""
    state = _burn_in(encoder, inputs, stored, batch) if encoder.state_size else stored
    features, state = encoder(inputs[batch.burn_in : batch.burn_in + len(batch.mask)], state)
    return features, state


def _start(encoder: AnyEncoder, stored: Tensor, batch: Batch) -> Tensor:
    """The state before each window's first real step."""
    initial = encoder.initial_state()
    at_episode_start = batch.is_first.any(dim=0).unsqueeze(1)
    return torch.where(at_episode_start, initial, stored if stored.shape[1] else initial.detach())


def _burn_in(encoder: AnyEncoder, inputs: Tensor, stored: Tensor, batch: Batch) -> Tensor:
    """The state before the first trained step. Only an initial state there carries gradient."""
    state = start = _start(encoder, stored, batch)
    # A fused core cannot skip padding, so it stops wherever some window's real steps begin.
    for a, b in pairwise(sorted({*batch.begins, batch.burn_in})):
        with torch.no_grad():
            _, state = encoder(inputs[a:b], state)
        if b in batch.begins:
            state = torch.where((batch.begin == b).unsqueeze(1), start, state)
    return state


@torch.no_grad()
def target_features(encoder: AnyEncoder, inputs: Tensor, stored: Tensor, batch: Batch) -> Tensor:
    """Read each whole window, burn-in included, and return the features at the bootstrap steps.

    With no gradient to cut, one pass is enough: each window slides up to its first real step.
    """
    if encoder.state_size:
        stored = _start(encoder, stored, batch)
    if batch.begins != (0,):
        time = torch.arange(len(inputs), device=inputs.device).unsqueeze(1) + batch.begin
        inputs = at_steps(inputs, time.clamp_(max=len(inputs) - 1)).view_as(inputs)
    features, _ = encoder(inputs, stored)
    return at_steps(features, batch.bootstrap + (batch.burn_in - batch.begin))


def at_steps(values: Tensor, steps: Tensor) -> Tensor:
    """`values[steps[i, b], b]` as `[N * B, F]`, from `[T, B, F]` and `[N, B]`."""
    windows = values.shape[1]
    index = torch.arange(windows, device=values.device).add(steps, alpha=windows)
    return values.flatten(0, 1).index_select(0, index.flatten())


def state_drift(fresh: Tensor, stored: Tensor, batch: Batch) -> Tensor:
    """How far stored states lie from today's: 0 is equal, about 1 is unrelated."""
    held = batch.has_end_state.unsqueeze(1)
    fresh, stored = fresh.detach() * held, stored * held
    return (fresh - stored).norm() / (fresh.norm() ** 2 + stored.norm() ** 2 + 1e-12).sqrt()
