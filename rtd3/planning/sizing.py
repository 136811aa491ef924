"""Fitting the open defaults to what a run reads, and to how much it moves."""

from collections.abc import Callable
from typing import Any

from rtd3.settings import Settings
from rtd3.settings.open_keys import OpenKeys
from rtd3.spaces.layout import Layout

_WIDE = 150  # observed numbers, past which an update's time is in proportion to them
_PIXELS = 16  # take a stem about as long as one number takes the encoder
# A task is large with many continuous actions, or with several and goals or long episodes.
_MANY, _SEVERAL, _LONG = 6, 3, 500
# conf/recipe/large.yaml gives these to any task, and docs/algorithms.md has the reasons.
_LARGE = {
    "model.head_sizes": [128, 128],
    "model.reward_head": False,
    "model.action_gain": 2.0,
    "algo.tau": 0.1,
    "algo.lr": 2e-3,
    "algo.encoder_rate": 0.15,
    "algo.memory_decay": 1.0,
    "algo.trace_decay": 0.9,
    "algo.value_weighting": False,
    "algo.dynamics_weight": 1.0,
    "algo.pessimism": 0.5,
    "algo.action_penalty": 0.003,
    "algo.smoothness": 0.0,
    "algo.noise": 0.25,
    "algo.calm_episodes": 0.0,
    "algo.pushes": 0.0,
    "algo.curiosity": 0.15,
    "algo.averaging": 0.02,
    "replay.capacity": 200_000,
    "replay.batch_size": 32,
    "replay.sequence_length": 8,
    "replay.reread_every": 2000,
    "train.warmup_steps": 4000,
    "train.slow_after": 25_000,
}
_SCHEDULES = {"algo.anneal_steps": 500_000, "algo.final_lr": 1e-4, "algo.final_noise": 0.1}
_LONG_SCHEDULES = {"algo.anneal_steps": 800_000, "algo.gamma": 0.98, "algo.final_gamma": 0.995}
# An object's rare, sudden moves cannot be predicted, and those errors would drown the values'.
_LARGE_GOALS = {
    "model.core": "chrono",
    "model.effect_size": 0,
    "algo.memory_decay": 0.0,
    "algo.prediction_weight": 0.0,
    "algo.dynamics_weight": 0.0,
    "algo.curiosity": 0.0,
    "algo.pessimism": 0.0,
    "algo.action_penalty": 0.03,
    "algo.noise": 0.3,
    "algo.pushes": 0.12,
}
# Steps with other goals cannot pass their returns on, and the low values are those of far goals.
_GOALS = {"algo.n_step": 3, "algo.value_weighting": False}


def fitted(
    settings: Settings,
    open_keys: OpenKeys,
    layout: Layout,
    longest: int | None,
    say: Callable[[str], None],
    is_guided: bool = False,
) -> Settings:
    """`longest` is the episodes' time limit. A run that `is_guided` by a controller or a log keeps
    the small networks, for which copying is tuned."""
    count, is_long = layout.actions.continuous, (longest or 0) >= _LONG
    is_large = count >= (_SEVERAL if is_long or settings.replay.her else _MANY)
    # Those settings are made for an actor with numbers alone, and for SOAP.
    if is_large and not (layout.actions.choices or is_guided) and settings.algo.optimiser == "soap":
        before = settings
        settings = open_keys.prefer(settings, open_keys.unopposed(_large(settings, is_long)))
        if settings != before:
            say(f"Since there are {count} continuous actions, the defaults are for a large task.")
    width = layout.obs.size + sum(image.size for image in layout.obs.images) // _PIXELS
    if settings.model.lstm and width > _WIDE:
        usual = settings.replay.batch_size
        windows = {"replay.batch_size": max(usual * _WIDE // width, usual // 4, 1)}
        settings = open_keys.choose(settings, windows, "Since the observation is large", say)
    if settings.replay.her:
        settings = open_keys.choose(settings, _GOALS, "Since there is hindsight", say)
    return settings


def _large(settings: Settings, is_long: bool) -> dict[str, Any]:
    algo = settings.algo
    values: dict[str, Any] = _LARGE | {"algo.target_noise": algo.target_noise / 2}
    if algo.anneal_steps:  # Otherwise a given value has turned the schedules off.
        values |= _SCHEDULES | (_LONG_SCHEDULES if is_long and not settings.replay.her else {})
    if settings.replay.her:
        values |= _LARGE_GOALS
    if settings.init:  # Its weights bring their model, and its policy has a gait and a memory.
        values = {key: x for key, x in values.items() if not key.startswith("model.")}
        values |= {"algo.curiosity": 0.0, "algo.memory_decay": 0.0}
    return values
