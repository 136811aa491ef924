"""The type and range of every setting. Defaults and meanings are in the YAML under `conf/`."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rtd3.errors import Rtd3Error, suggest


def _must(be: str, holds: Callable[[Any], bool]) -> Any:
    return dataclasses.field(metadata={"be": be, "holds": holds})


def _at_least(low: int) -> Any:
    return _must(f"{low} or more", lambda value: low <= value < math.inf)


def _size(low: int, high: int) -> Any:
    """`high` is far above any real use. Past it, a job would exhaust the memory or never end."""
    return _must(f"at least {low} and at most {high:,}", lambda value: low <= value <= high)


def _positive() -> Any:
    return _must("above 0", lambda value: 0 < value < math.inf)


def _fraction() -> Any:
    return _must("between 0 and 1", lambda value: 0 <= value <= 1)


def _one_of(*names: str) -> Any:
    return _must(f"one of {', '.join(names)}", names.__contains__)


@dataclass(kw_only=True)
class EnvSettings:
    id: str
    kwargs: dict[str, Any]
    wrappers: list[Any]
    max_episode_steps: int | None = _at_least(1)
    keep: list[Any] | None = _must("a list of at least one index or key", bool)
    num_envs: int = _size(1, 16_384)
    single_instance: bool


@dataclass(kw_only=True)
class ModelSettings:
    lstm: bool
    core: str
    hidden_size: int = _size(1, 16_384)
    layers: int = _size(1, 100)
    embedding_size: int = _size(1, 65_536)
    head_sizes: list[int] = _must(
        "up to 100 sizes from 1 to 65,536",
        lambda sizes: len(sizes) <= 100 and all(0 < n <= 65_536 for n in sizes),
    )
    initial_state: str = _one_of("zeros", "learned")
    shared_encoder: bool
    prev_action: bool
    prev_reward: bool
    obs_difference: bool
    obs_averages: list[float] = _must(
        "numbers of steps above 1", lambda spans: all(1 < span < math.inf for span in spans)
    )
    layer_norm: bool
    action_gain: float = _positive()


@dataclass(kw_only=True)
class AlgoSettings:
    name: str = _one_of("auto", "td3", "ddpg", "r2d2")
    gamma: float = _fraction()
    tau: float = _must("above 0 and at most 1", lambda value: 0 < value <= 1)
    lr: float = _positive()
    n_step: int = _size(1, 10_000)
    prediction_weight: float = _at_least(0)
    dynamics_weight: float = _at_least(0)
    critics: int = _size(1, 1000)
    pessimism: float = _fraction()
    policy_delay: int = _at_least(1)
    target_noise: float = _at_least(0)
    target_noise_clip: float = _at_least(0)
    action_penalty: float = _at_least(0)
    noise: float = _at_least(0)
    noise_correlation: float = _must("0 or more and below 1", lambda value: 0 <= value < 1)
    target_every: int = _at_least(1)
    epsilon: float = _fraction()
    epsilon_ladder: float = _at_least(0)
    anneal_steps: int | None = _at_least(1)
    final_lr: float | None = _at_least(0)
    final_gamma: float | None = _fraction()
    final_noise: float | None = _at_least(0)


@dataclass(kw_only=True)
class ReplaySettings:
    capacity: int = _at_least(1)
    batch_size: int = _size(1, 1_000_000)
    sequence_length: int = _size(1, 1_000_000)
    burn_in: int = _size(0, 100_000)
    stored_state: bool
    refresh_state: bool
    prioritized: bool
    priority_exponent: float = _fraction()
    priority_max_share: float = _fraction()
    importance_exponent: float = _fraction()
    her: bool
    her_strategy: str = _one_of("future", "final", "episode")
    her_fraction: float = _fraction()
    her_focus: float = _at_least(1)


@dataclass(kw_only=True)
class TrainSettings:
    steps: int = _at_least(1)
    warmup_steps: int = _at_least(0)
    updates_per_step: float = _must("above 0 and at most 10,000", lambda value: 0 < value <= 10_000)
    target_return: float | None = _must("a finite number", math.isfinite)
    log_every: int = _at_least(1)


@dataclass(kw_only=True)
class EvalSettings:
    every: int = _at_least(0)
    episodes: int = _size(1, 1_000_000)
    seed: int = _at_least(0)
    max_steps: int | None = _at_least(1)
    env_kwargs: dict[str, Any]
    workers: int = _size(1, 16_384)
    backend: str = _one_of("process", "ray")
    wipe_state: bool
    video: str | None


@dataclass(kw_only=True)
class CheckpointSettings:
    every: int | None = _at_least(0)


@dataclass(kw_only=True)
class Settings:
    env: EnvSettings
    model: ModelSettings
    algo: AlgoSettings
    replay: ReplaySettings
    train: TrainSettings
    eval: EvalSettings
    checkpoint: CheckpointSettings
    seed: int = _must("between 0 and 2**32 - 1", lambda value: 0 <= value < 2**32)
    device: str
    threads: int = _size(1, 1024)
    resume: str | None
    run: str | None
    out: str | None
    overwrite: bool


def from_dict(values: dict[str, Any], kind: Any = Settings, prefix: str = "") -> Any:
    """Settings of `kind` from nested dicts whose types are right, with every range checked."""
    arguments = {}
    for field in dataclasses.fields(kind):
        value, rule = values[field.name], field.metadata
        if dataclasses.is_dataclass(field.type):
            value = from_dict(value, field.type, f"{prefix}{field.name}.")
        elif rule and value is not None and not rule["holds"](value):
            raise Rtd3Error(f"{prefix}{field.name}={value} is out of range: make it {rule['be']}.")
        arguments[field.name] = value
    return kind(**arguments)


def flatten(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by their dotted keys."""
    flat = {}
    for key, value in values.items():
        if isinstance(value, dict):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def under(key: str, *parents: str) -> bool:
    """Whether the dotted `key` is one of `parents` or lies below one."""
    return any(key == parent or key.startswith(f"{parent}.") for parent in parents)


def _type_of(key: str) -> Any:
    kind: Any = Settings
    for name in key.split("."):
        kind = kind.__annotations__[name]
    return kind


def _keys(kind: Any, prefix: str = "") -> list[str]:
    keys = []
    for field in dataclasses.fields(kind):
        keys.append(prefix + field.name)
        if dataclasses.is_dataclass(field.type):
            keys += _keys(field.type, f"{prefix}{field.name}.")
    return keys


KEYS = _keys(Settings)
WHOLE_NUMBERS = [key for key in KEYS if _type_of(key) in (int, int | None)]
# The user names what lies below these.
OPEN_KEYS = ("env.kwargs", "eval.env_kwargs", "env.wrappers", "env.keep", "model.head_sizes")
# These say where and how a job runs, and change neither its weights nor its evaluations.
OPERATIONAL_KEYS = (
    *("resume", "run", "out", "overwrite", "device", "threads", "checkpoint", "train.log_every"),
    *("eval.workers", "eval.backend", "eval.video", "eval.wipe_state"),
)
# Returns are comparable only where these agree.
TASK_KEYS = (
    *("env.id", "env.kwargs", "env.wrappers", "env.keep", "env.max_episode_steps"),
    *("eval.env_kwargs", "eval.max_steps"),
)
# A run of format version 1 may lack these.
_WHEN_ABSENT: dict[str, dict[str, Any]] = {
    "model": {"obs_averages": [], "action_gain": 1.0},
    "algo": {"dynamics_weight": 0.0, "pessimism": 1.0, "action_penalty": 0.0}
    | dict.fromkeys(["anneal_steps", "final_lr", "final_gamma", "final_noise"]),
    "replay": {"refresh_state": False, "her_focus": 1.0},
}


def completed(saved: dict[str, Any]) -> dict[str, Any]:
    """Saved settings, with those that they lack at the values that such a run behaved by."""
    return saved | {name: values | saved.get(name, {}) for name, values in _WHEN_ABSENT.items()}


def changes(saved: dict[str, Any], settings: Settings) -> dict[str, str]:
    """The settings that differ from the saved ones and matter to the result, each in words."""
    before, now = flatten(completed(saved)), flatten(dataclasses.asdict(settings))
    if now["algo.name"] == "auto" and before["algo.name"] != "ddpg":
        now["algo.name"] = before["algo.name"]
    # Any other setting that was added since the run was saved is no change.
    now = {key: value for key, value in now.items() if key in before or under(key, *OPEN_KEYS)}
    return {
        key: f"{key} is {before.get(key)} there and {now.get(key)} here"
        for key in {**before, **now}
        if before.get(key) != now.get(key) and not under(key, *OPERATIONAL_KEYS)
    }


def is_other_task(saved: dict[str, Any], settings: Settings) -> bool:
    """Whether an evaluation under the saved settings cannot be compared with one under these."""
    changed = changes(saved, settings)
    return any(under(key, *TASK_KEYS, "eval.seed", "eval.episodes") for key in changed)


def check_key(key: str) -> None:
    """Refuse a key that is no setting, and say which one was probably meant."""
    if key in KEYS or under(key, *OPEN_KEYS):
        return
    name = key.rpartition(".")[2]
    if "epoch" in name:
        raise Rtd3Error(
            f"There is no setting {key}: rtd3 learns from a replay and has no epochs. "
            "train.updates_per_step sets how much it trains on its data, train.steps how long."
        )
    namesakes = [known for known in KEYS if known.endswith(f".{name}")]
    hint = f" Did you mean {' or '.join(namesakes)}?" if namesakes else suggest(key, KEYS)
    if key.startswith("env."):
        hint += f" An argument of the environment is +env.kwargs.{name}=..."
    raise Rtd3Error(f"There is no setting {key}.{hint or ' `rtd3 train --cfg job` lists them.'}")
