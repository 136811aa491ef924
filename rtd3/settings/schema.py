"""Every setting's type, and what is known of it. Defaults and meanings are in `conf/`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rtd3.settings.facts import (
    FRACTION,
    POSITIVE,
    Affects,
    Need,
    OnResume,
    Range,
    at_least,
    one_of,
    setting,
    size,
)

NO_ENV = "none"  # `env.id` of an offline run that has none, and of an Agent's
ENDLESS = 10**9  # `train.steps` of an Agent, unless they are given
TASK, RANKING, NOTHING = Affects.TASK, Affects.RANKING, Affects.NOTHING
FIXED, ON_OR_OFF = OnResume.FIXED, OnResume.ON_OR_OFF


# Each of these gives the cause for which a setting has no effect, or None.
def _on(section: str, name: str) -> Need:
    def cause(settings: "Settings") -> str | None:
        value = getattr(getattr(settings, section), name)
        return None if value else f"{section}.{name}={str(value).lower().replace('none', 'null')}"

    return cause


def _needs_actor(settings: "Settings") -> str | None:
    return "algo=r2d2" if settings.algo.name == "r2d2" else None


def _choices(settings: "Settings") -> str | None:
    has_none = settings.algo.name in ("td3", "ddpg", "sac")  # Of others, it is unknown.
    return f"algo={settings.algo.name}" if has_none else None


def _added_noise(settings: "Settings") -> str | None:
    return f"algo={settings.algo.name}" if settings.model.stochastic else _needs_actor(settings)


def _two_critics(settings: "Settings") -> str | None:
    return "algo.critics=1" if settings.algo.critics == 1 else None


def _own_goals(settings: "Settings") -> str | None:
    return "replay.her=true" if settings.replay.her else None


def _warm_start(settings: "Settings") -> str | None:
    return f"data.correction={share}" if (share := settings.data.correction) else None


def _takeover(settings: "Settings") -> str | None:
    return None if settings.data.correction else _on("data", "leash")(settings)


def _apart(settings: "Settings") -> str | None:
    return None if settings.env.id == NO_ENV else _workers(settings)


def _workers(settings: "Settings") -> str | None:
    return None if settings.env.in_workers else f"env.backend={settings.env.backend}"


def _are_numbers(texts: list[str]) -> bool:
    try:
        return len([*map(float, texts)]) <= 100
    except ValueError:
        return False


def _paths(values: dict[str, Any], above: str) -> Iterator[tuple[str, Any]]:
    for key, x in values.items():
        yield from _paths(x, f"{above}/{key}") if isinstance(x, dict) else [(f"{above}/{key}", x)]


def _are_limits(limits: dict[str, Any]) -> bool:
    values = [x for _, x in _paths(limits, "")]
    return len(values) <= 100 and all(type(x) in (int, float) and abs(x) < 1e30 for x in values)


_memory, _priorities = _on("model", "lstm"), _on("replay", "prioritized")
_hindsight, _dynamics = _on("replay", "her"), _on("algo", "dynamics_weight")
_LAYERS = Range(
    "up to 100 sizes from 1 to 65,536", lambda x: len(x) <= 100 and all(0 < n <= 65_536 for n in x)
)
_SPANS = Range("numbers of steps above 1", lambda spans: all(1 < x < math.inf for x in spans))
_SHARE = Range("above 0 and at most 1", lambda value: 0 < value <= 1)
_CODES = Range("up to 100 numbers, such as [nan,-9999]", _are_numbers)
_LIMITS = Range("a finite number for each of up to 100 keys of info", _are_limits)
_VARIED = Range(
    "a list of 1 to 20 values, such as [2,5,8], for each of up to 10 arguments",
    lambda vary: (
        len(vary) <= 10 and all(type(x) is list and 0 < len(x) <= 20 for x in vary.values())
    ),
)
_METRIC = Range(
    "return, success or info/KEY, with a leading - to minimise it",
    lambda x: x.removeprefix("-") in ("return", "success") or x.startswith(("info/", "-info/")),
)


@dataclass(frozen=True, kw_only=True)
class EnvSettings:
    id: str = setting(affects=TASK)
    kwargs: dict[str, Any] = setting(affects=TASK, open=True)
    wrappers: list[Any] = setting(affects=TASK)
    reset_options: dict[str, Any] = setting(affects=TASK, open=True)
    max_episode_steps: int | None = setting(at_least(1), affects=TASK)
    keep: list[Any] | None = setting(
        Range("a list of at least one index or key", bool), affects=TASK, on_resume=FIXED
    )
    missing: list[str] = setting(_CODES, on_resume=FIXED)
    privileged: list[Any] | None = setting(
        Range("a list of at least one index or key", bool), on_resume=FIXED
    )
    applied_action: str | None = setting(on_resume=FIXED)
    num_envs: int = setting(size(1, 16_384), on_resume=FIXED)
    single_instance: bool
    backend: str
    timeout: float | None = setting(POSITIVE, _workers, affects=NOTHING)

    @property
    def in_workers(self) -> bool:
        return self.backend in ("process", "ray")


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    lstm: bool
    core: str = setting(None, _memory)
    hidden_size: int = setting(size(1, 16_384), _memory)
    layers: int = setting(size(1, 100), _memory)
    embedding_size: int = setting(size(1, 65_536), _memory)
    head_sizes: list[int] = setting(_LAYERS)
    initial_state: str = setting(one_of("zeros", "learned"), _memory)
    shared_encoder: bool = setting(None, _memory, _needs_actor)
    prev_action: bool = setting(None, _memory)
    prev_reward: bool = setting(None, _memory)
    obs_difference: bool = setting(None, _memory)
    obs_averages: list[float] = setting(_SPANS, _memory)
    layer_norm: bool
    reward_head: bool
    action_gain: float = setting(POSITIVE, _needs_actor)
    effect_size: int = setting(size(0, 4096), _needs_actor)
    image_features: int = setting(size(2, 4096))
    stochastic: bool


@dataclass(frozen=True, kw_only=True)
class AlgoSettings:
    name: str = setting(on_resume=FIXED)
    gamma: float | None = setting(FRACTION)
    tau: float = setting(_SHARE)
    lr: float = setting(POSITIVE)
    encoder_rate: float = setting(_SHARE, _memory)
    memory_decay: float = setting(at_least(0), _memory, _needs_actor)
    optimiser: str = setting(one_of("adam", "soap"), on_resume=FIXED)
    n_step: int = setting(size(1, 10_000))
    trace_decay: float | None = setting(FRACTION, _memory, _own_goals)
    value_weighting: bool
    prediction_weight: float = setting(at_least(0), _memory, on_resume=ON_OR_OFF)
    dynamics_weight: float = setting(at_least(0), _needs_actor, on_resume=ON_OR_OFF)
    critics: int = setting(size(1, 1000), _needs_actor, on_resume=FIXED)
    pessimism: float = setting(FRACTION, _needs_actor, _two_critics)
    policy_delay: int = setting(at_least(1), _needs_actor)
    target_noise: float = setting(at_least(0), _added_noise)
    target_noise_clip: float = setting(at_least(0), _added_noise, _on("algo", "target_noise"))
    action_penalty: float = setting(at_least(0), _needs_actor)
    smoothness: float = setting(at_least(0), _needs_actor, renews_best=True)
    noise: float = setting(at_least(0), _added_noise)
    calm_episodes: float = setting(FRACTION, _added_noise)
    epsilon: float = setting(FRACTION, _choices)
    epsilon_ladder: float = setting(at_least(0), _choices)
    pushes: float = setting(FRACTION)
    curiosity: float = setting(at_least(0), _needs_actor, _dynamics)
    averaging: float = setting(FRACTION, on_resume=ON_OR_OFF)
    anneal_steps: int | None = setting(at_least(1))
    final_lr: float | None = setting(at_least(0))
    final_gamma: float | None = setting(FRACTION)
    final_noise: float | None = setting(at_least(0), _added_noise)


@dataclass(frozen=True, kw_only=True)
class ReplaySettings:
    capacity: int = setting(at_least(1), on_resume=FIXED)
    batch_size: int = setting(size(1, 1_000_000))
    sequence_length: int = setting(size(1, 1_000_000))
    burn_in: int = setting(size(0, 100_000), _memory)
    stored_state: bool = setting(None, _memory, on_resume=FIXED)
    refresh_state: bool = setting(None, _memory, _on("replay", "stored_state"))
    reread_every: int = setting(at_least(0), _memory, _on("replay", "stored_state"))
    prioritized: bool = setting(on_resume=FIXED)
    priority_exponent: float = setting(FRACTION, _priorities)
    importance_exponent: float = setting(FRACTION, _priorities)
    her: bool = setting(on_resume=FIXED)
    her_fraction: float = setting(FRACTION, _hindsight)
    her_focus: float = setting(at_least(1), _hindsight)


@dataclass(frozen=True, kw_only=True)
class DataSettings:
    controller: str | None
    correction: float | None = setting(_SHARE, on_resume=FIXED)
    noise: float = setting(FRACTION, _on("data", "controller"), _warm_start)
    dataset: str | None = setting(on_resume=FIXED)
    share: float = setting(FRACTION)
    leash: float | None = setting(POSITIVE)
    leash_steps: int = setting(at_least(1), _takeover)


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    steps: int = setting(at_least(0))
    offline_updates: int = setting(at_least(0))
    warmup_steps: int = setting(at_least(0))
    warmup_updates: int = setting(size(0, 1_000_000), _on("train", "warmup_steps"))
    updates_per_step: float = setting(Range("above 0 and at most 10,000", lambda x: 0 < x <= 1e4))
    slow_after: int | None = setting(at_least(1))
    overlap: bool = setting(None, _apart)
    limits: dict[str, Any] = setting(_LIMITS, affects=TASK, on_resume=OnResume.SAME_KEYS, open=True)
    target_return: float | None = setting(Range("a finite number", math.isfinite))
    log_every: int = setting(at_least(1), affects=NOTHING)

    @cached_property
    def info_limits(self) -> dict[str, float]:
        """`limits`, by the names that the charts and `eval.metric` have for those numbers."""
        return {name: float(x) for name, x in sorted(_paths(self.limits, "info"))}


@dataclass(frozen=True, kw_only=True)
class EvalSettings:
    every: int = setting(at_least(0))
    episodes: int = setting(size(1, 1_000_000), affects=RANKING)
    seed: int = setting(at_least(0), affects=RANKING)
    max_steps: int | None = setting(at_least(1), affects=TASK)
    env_kwargs: dict[str, Any] = setting(affects=TASK, open=True)
    reset_options: dict[str, Any] = setting(affects=TASK, open=True)
    vary: dict[str, Any] = setting(_VARIED, affects=NOTHING, open=True)
    metric: str = setting(_METRIC, _on("eval", "every"), affects=RANKING)
    playoffs: int | None = setting(size(0, 99), _on("eval", "every"), affects=NOTHING)
    workers: int = setting(size(1, 16_384), affects=NOTHING)
    backend: str = setting(one_of("process", "ray"), affects=NOTHING)
    wipe_state: bool = setting(affects=NOTHING)
    video: str | None = setting(affects=NOTHING)
    dataset: str | None = setting(affects=NOTHING)


@dataclass(frozen=True, kw_only=True)
class CheckpointSettings:
    every: int | None = setting(at_least(0))


@dataclass(frozen=True, kw_only=True)
class TrackerSettings:
    name: str | None = setting(one_of("mlflow", "wandb"))
    project: str = setting(None, _on("tracker", "name"))


@dataclass(frozen=True, kw_only=True)
class Settings:
    env: EnvSettings
    model: ModelSettings = setting(on_resume=FIXED)
    algo: AlgoSettings
    replay: ReplaySettings
    data: DataSettings
    train: TrainSettings
    eval: EvalSettings
    checkpoint: CheckpointSettings = setting(affects=NOTHING)
    tracker: TrackerSettings = setting(affects=NOTHING)
    callbacks: list[Any] = setting(affects=NOTHING)
    seed: int = setting(
        Range("between 0 and 2**32 - 1", lambda x: 0 <= x < 2**32),
        affects=Affects.CHANCE,
        on_resume=FIXED,
    )
    device: str = setting(affects=NOTHING)
    threads: int = setting(size(1, 1024), affects=NOTHING)
    init: str | None = setting(on_resume=FIXED)
    resume: str | None = setting(affects=NOTHING)
    run: str | None = setting(affects=NOTHING)
    out: str | None = setting(affects=NOTHING)
    overwrite: bool = setting(affects=NOTHING)  # Keep it last: see `LAST_KEY`.

    @property
    def warms_up_by_chance(self) -> bool:
        guided = self.data.controller or self.init or self.train.offline_updates
        return bool(self.train.warmup_steps) and not guided
