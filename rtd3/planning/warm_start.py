"""A run that begins from something: a controller, recorded episodes or another run's weights."""

import dataclasses
from collections.abc import Callable, Container
from typing import Any

from rtd3.errors import Rtd3Error
from rtd3.runs import checkpoints, migrations
from rtd3.settings import Settings
from rtd3.settings.open_keys import OpenKeys, replaced
from rtd3.spaces.layout import Layout
from rtd3.system.files import absolute

# Whoever has a policy that works does not want it thrown off course.
GENTLE = {"algo.noise": 0.1, "algo.epsilon": 0.1, "algo.pushes": 0.0}
_BEHAVIOUR_CLONING = {"data.leash": 0.01, "train.warmup_updates": 1000}
# With LayerNorm, what is copied from a few episodes carries over to others far worse.
_FEW_EPISODES = {"model.layer_norm": False}
# Records have no states, so until updates have written them, a window must make its own.
_RECORDED = {"replay.burn_in": 8}
_OFFLINE = {"train.offline_updates": 2000}
_FROM_RECORDS = {"data.leash": 0.002, **_FEW_EPISODES}
_SHORT_WARM_UP = {"train.warmup_steps": 200}


def adjust(
    settings: Settings,
    open_keys: OpenKeys,
    has_records: bool,
    origin: dict[str, Any] | None,
    say: Callable[[str], None],
) -> Settings:
    """Choose what nobody has given, in view of what the run begins from."""
    values: dict[str, Any] = _RECORDED | _OFFLINE if has_records else {}
    if settings.data.correction:  # Its bound takes the place of a leash and of gentle noise.
        values = (_RECORDED if has_records else {}) | {"algo.pushes": 0.0}
    elif has_records and open_keys.prefer(settings, values).train.offline_updates:
        values |= GENTLE | _FROM_RECORDS | ({} if settings.data.controller else _SHORT_WARM_UP)
    elif settings.data.controller or (origin and "training" not in origin):
        values |= GENTLE | _BEHAVIOUR_CLONING
    elif origin:
        values |= _SHORT_WARM_UP
    if settings.data.controller and not (origin or settings.data.correction):
        values |= _FEW_EPISODES
    return open_keys.choose(settings, values, "Since the run has a head start", say)


def read_origin(name: str) -> dict[str, Any]:
    """A folder gives its last.pt, which has the critics too."""
    if name.lower().endswith(".onnx"):
        raise Rtd3Error(f"init={name}: give a run folder or a checkpoint, not ONNX.")
    origin = checkpoints.load(checkpoints.find(absolute(name), ("last.pt", "best.pt")))
    migrations.upgrade_training(origin)
    return origin


def inherit(settings: Settings, chosen: Container[str], saved: dict[str, Any]) -> Settings:
    """The weights bring their model, and a stochastic actor its algorithm."""
    for key, value in dataclasses.asdict(settings.model).items():
        if f"model.{key}" in chosen and value != saved["model"][key]:
            raise Rtd3Error(
                f"model.{key}={value} cannot apply to the weights of init={settings.init}, which "
                f"have model.{key}={saved['model'][key]}. Drop the override."
            )
    values = {f"model.{key}": value for key, value in saved["model"].items()}
    if settings.algo.name == "auto" and saved["model"]["stochastic"]:
        values["algo.name"] = saved["algo"]["name"]
    return replaced(settings, values)


def layout_of(origin: dict[str, Any], new: Layout, settings: Settings) -> Layout:
    """`new` is that of this run's environment."""
    old = Layout.from_dict(origin["layout"])
    mismatch = old.difference(new)
    if bool(old.obs.goal_leaves) != settings.replay.her:
        mismatch = f"it was trained with replay.her={str(not settings.replay.her).lower()}"
    if old.obs.has_gaps != new.obs.has_gaps:
        mismatch = f"it was trained with env.missing=[{','.join(old.obs.missing)}]"
    if old.obs.correction != new.obs.correction:
        mismatch = f"it was trained with data.correction={old.obs.correction or 'null'}"
    if mismatch:
        env = settings.env
        raise Rtd3Error(
            f"init={settings.init} does not fit env={env.id} with env.keep={env.keep} and "
            f"env.privileged={env.privileged}: {mismatch}."
        )
    actions = new.actions.apart if old.actions.apart is old.actions else new.actions
    return Layout(
        dataclasses.replace(old.obs, hidden=new.obs.hidden, missing=new.obs.missing), actions
    )
