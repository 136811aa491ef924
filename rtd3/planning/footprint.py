"""Refusing, before it is allocated, what would not fit in the memory."""

import math
from collections.abc import Callable
from itertools import pairwise

import torch

from rtd3.envs.make import Env, time_limit
from rtd3.errors import Rtd3Error
from rtd3.learner.learner import Learner
from rtd3.nets.cores import reads_inputs
from rtd3.nets.policy_net import PolicyNet, Sizes
from rtd3.replay.hindsight import Hindsight
from rtd3.replay.samplers import MOST_FILLED, Priorities, Sampler
from rtd3.replay.store import EpisodeStore
from rtd3.settings import Settings
from rtd3.settings.open_keys import OpenKeys, replaced
from rtd3.spaces.columns import Column, Columns, Role
from rtd3.spaces.layout import Layout
from rtd3.system import ram

_MOST_BY_DEFAULT = 4e9  # bytes of a replay, which each checkpoint holds too


def replay_bytes_per_step(settings: Settings, columns: Columns) -> float:
    size: float = EpisodeStore.bytes_per_step(columns)
    size += Sampler.bytes_per_step + Priorities.bytes_per_step * settings.replay.prioritized
    return size + Hindsight.bytes_per_step * settings.replay.her


def room_for_replay(
    settings: Settings, layout: Layout, longest: int | None, device: torch.device
) -> float:
    """The bytes that are left, by an estimate, beside the networks and an update.

    `longest` is the most steps that an episode can have, if that is known.
    """
    model, algo, replay = settings.model, settings.algo, settings.replay
    inputs = layout.obs.size * (1 + model.lstm * (model.obs_difference + len(model.obs_averages)))
    inputs += layout.obs.size * layout.obs.has_gaps
    inputs += 2 * model.image_features * len(layout.obs.images)
    inputs += layout.actions.size * (model.lstm * model.prev_action + bool(layout.obs.mask))
    hidden, embedding = model.lstm * model.hidden_size, model.lstm * model.embedding_size
    encoders = 1 if model.shared_encoder or layout.kind == "discrete" else 2
    heads = 1 if layout.kind == "discrete" else 1 + algo.critics
    widths = [inputs + hidden + layout.obs.goal_size, *model.head_sizes, layout.actions.size]
    core = 4 * hidden * (embedding + hidden * (2 * model.layers - 1))
    core += 8 * hidden * inputs * reads_inputs(model.core)
    weights = encoders * (inputs * embedding + core) + heads * sum(map(math.prod, pairwise(widths)))
    weights += 256 * inputs * model.lstm  # the predictor

    length = min(replay.sequence_length, longest or replay.sequence_length)
    if not (settings.train.offline_updates or settings.data.dataset):  # Records may be longer.
        length = min(length, settings.train.steps)
    trained = replay.batch_size * (length if model.lstm else replay.sequence_length)
    trained = max(trained, min(2 * replay.batch_size * replay.sequence_length, 2 * MOST_FILLED))
    untrained = replay.batch_size * replay.burn_in if model.lstm else 0
    untrained += (replay.batch_size if model.lstm else trained) * algo.n_step
    read = 4 * inputs + 2 * embedding + 6 * hidden
    # A pixel is a byte and two floats on its way in, and a symbol has a code and its gradient.
    read += sum(
        x.size * (40 if x.symbols else 3 if x.dtype == "uint8" else 8) + 10_000
        for x in layout.obs.images
    )
    kept = read + encoders * 10 * hidden * model.layers + 2 * heads * sum(widths)
    kept += algo.n_step * (8 + 8 * layout.obs.goal_size)
    # A weight has a target, a gradient, two moments, and a copy while it is saved.
    copies = 6 + 8 * (algo.optimiser == "soap")  # two covariances and their axes, saved too
    networks, update = 4 * copies * weights, 4 * (trained * kept + untrained * read)

    if networks + update > (free := free_bytes(device)):
        sizes = (
            f"model.hidden_size={model.hidden_size}, model.layers={model.layers}, "
            f"model.embedding_size={model.embedding_size}, model.head_sizes={model.head_sizes} "
            f"and algo.critics={algo.critics}"
        )
        if update > networks:
            sizes = (
                f"replay.batch_size={replay.batch_size}, replay.burn_in={replay.burn_in}, "
                f"replay.sequence_length={replay.sequence_length}, algo.n_step={algo.n_step}, "
                f"{sizes}"
            )
        raise Rtd3Error(
            f"The networks and an update need about {(networks + update) / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:,.1f} GB is free. Lower one of {sizes}."
        )
    return free - networks - update


def fitting_capacity(capacity: int, bytes_per_step: float, free: float) -> int:
    """Halved until it fits, so that a little more or less free memory gives the same run."""
    while capacity > 1 and capacity * bytes_per_step > min(free / 2, _MOST_BY_DEFAULT):
        capacity //= 2
    return capacity


def check_records(rows: int, bytes_per_step: float, free: float) -> None:
    if rows * bytes_per_step > free:
        raise Rtd3Error(
            f"The {rows:,} recorded steps need {rows * bytes_per_step / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:,.1f} GB is free. Give fewer, or set replay.stored_state=false."
        )


def check_replay(capacity: int, bytes_per_step: float, free: float) -> None:
    if capacity * bytes_per_step > free:
        raise Rtd3Error(
            f"replay.capacity={capacity} needs {capacity * bytes_per_step / 1e9:,.1f} GB of memory "
            f"({bytes_per_step:,.0f} bytes per step), and {free / 1e9:,.1f} GB is free. "
            f"Lower it to {float(f'{free / 2 / bytes_per_step:.1g}'):.0f}, "
            "or store less with replay.stored_state=false or env.keep."
        )


def free_bytes(device: torch.device) -> float:
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else ram.free()


def make_learner(settings: Settings, layout: Layout, device: torch.device) -> Learner:
    torch.manual_seed(settings.seed)
    return Learner(PolicyNet(Sizes.of(layout), settings.model).to(device), settings)


def columns_of(settings: Settings, layout: Layout, learner: Learner) -> Columns:
    state = sum(encoder.state_size for encoder in learner.online.encoders)
    stored, applied = settings.replay.stored_state * state, bool(settings.env.applied_action)
    columns = layout.columns(learner.net.inputs.averages, stored, applied)
    if limits := settings.train.info_limits:
        columns["costs"] = Column("float32", (len(limits),), Role.COSTS)
    return columns


def with_room(
    settings: Settings,
    open_keys: OpenKeys,
    layout: Layout,
    env: Env,
    device: torch.device,
    say: Callable[[str], None],
) -> Settings:
    """Images would outgrow most machines, so a capacity that nobody has given is cut to fit."""
    if not (layout.obs.images and "replay.capacity" in open_keys):
        return settings
    room = room_for_replay(settings, layout, time_limit(env), device)
    columns = columns_of(settings, layout, make_learner(settings, layout, torch.device("cpu")))
    per_step = replay_bytes_per_step(settings, columns)
    capacity = fitting_capacity(settings.replay.capacity, per_step, room)
    if capacity < settings.replay.capacity:
        say(f"For the images, replay.capacity={capacity}: {capacity * per_step / 1e9:.1f} GB.")
    return replaced(settings, {"replay.capacity": capacity})
