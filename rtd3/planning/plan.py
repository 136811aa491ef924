"""Deciding all that a run's parts are built from, for training and for `rtd3 check`."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import Any

from rtd3.data import loading
from rtd3.data.controller import Controller
from rtd3.data.datasets import Recorded, StandIn
from rtd3.data.records import Record
from rtd3.envs import calls
from rtd3.envs.goals import require_goals
from rtd3.envs.make import Env, time_limit
from rtd3.envs.normalisers import refuse_normalisers
from rtd3.errors import Rtd3Error
from rtd3.planning import preflight, sizing, warm_start
from rtd3.planning.footprint import with_room
from rtd3.runs import layout_migrations
from rtd3.settings import Settings
from rtd3.settings.open_keys import OpenKeys
from rtd3.settings.stored import changes
from rtd3.spaces.layout import Layout


@dataclass(frozen=True)
class Plan:
    settings: Settings
    layout: Layout
    recorded_rows: int = 0
    records: list[Record] = field(default_factory=list)  # those that are in no checkpoint yet


def planned(
    settings: Settings,
    open_keys: OpenKeys,
    chosen: Container[str],
    env: Env,
    recorded: Recorded,
    origin: dict[str, Any] | None,
    say: Callable[[str], None],
) -> Plan:
    """For a new run. `origin` is the checkpoint that `init` names."""
    refuse_normalisers(env)
    if settings.replay.her:
        require_goals(env)
    layout = Layout.to_train(env, settings)
    if (
        isinstance(env.unwrapped, StandIn) and recorded
    ):  # It shows the first record, whose faults these are.
        next(loading.checked(recorded, layout, settings))
    layout = layout.fitted_to(lambda: calls.reset(env, settings.seed))
    if origin:
        layout = layout_migrations.settled(warm_start.layout_of(origin, layout, settings), env)
        settings = warm_start.inherit(settings, chosen, origin["settings"])
    settings = preflight.pick_algorithm(settings, layout)
    if settings.data.controller and not isinstance(env.unwrapped, StandIn):
        Controller(settings.data.controller, layout)  # A worker would meet its faults later.
    read = loading.read(recorded, layout, settings, say) if recorded else []
    is_guided = bool(read or settings.data.controller)
    settings = sizing.fitted(settings, open_keys, layout, time_limit(env), say, is_guided)
    settings = warm_start.adjust(settings, open_keys, bool(read), origin, say)
    if settings.train.limits:  # A held random action, or curiosity, would pass them on purpose.
        tame = {"algo.pushes": 0.0, "algo.curiosity": 0.0}
        settings = open_keys.choose(settings, tame, "Since there are limits", say)
    settings = with_room(
        settings, open_keys, layout, env, preflight.pick_device(settings.device), say
    )
    preflight.check_settings(settings)
    preflight.check_length(settings, bool(read))
    return Plan(settings, layout, recorded_rows=loading.rows_of(read), records=read)


def on_single_instance(
    settings: Settings, open_keys: OpenKeys, say: Callable[[str], None]
) -> Settings:
    """For a new run. One from `init` would otherwise explore as boldly as its simulator's did."""
    values = {"algo.curiosity": 0.0} | (warm_start.GENTLE if settings.init else {})
    return open_keys.choose(settings, values, "Since the environment is a single instance", say)


def resumed(settings: Settings, env: Env, checkpoint: dict[str, Any]) -> Plan:
    layout, training = layout_migrations.to_resume(checkpoint, env), checkpoint["training"]
    if changes(checkpoint["settings"], settings).keys() & {"env.id", "env.wrappers"}:
        refuse_normalisers(env)  # A run that has had one all along goes on with it.
    if mismatch := layout.mismatch(env, settings.env.keep):
        raise Rtd3Error(
            f"The saved weights cannot apply to this env and env.keep: {mismatch}. "
            "Drop the override, or start a new run."
        )
    settings = preflight.pick_algorithm(settings, layout)
    preflight.check_resumable(checkpoint["settings"], settings, checkpoint["steps"])
    rows = training["records"]["store"]["written"][0] if training["records"] else 0
    preflight.check_length(settings, bool(rows))
    return Plan(settings, layout, rows)
