"""Deciding all that a run's parts are built from, for training and for `rtd3 check`."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import Any

from rtd3.algos.predictor import PREDICTOR_RANK
from rtd3.envs.controller import Controller
from rtd3.envs.datasets import Recorded, StandIn
from rtd3.envs.goals import require_goals
from rtd3.envs.layout import Layout
from rtd3.envs.make import Env
from rtd3.envs.records import Record
from rtd3.errors import Rtd3Error
from rtd3.settings import Settings
from rtd3.settings.offers import Offers
from rtd3.training import beginnings, preflight, recipes, records
from rtd3.training.build import with_room


@dataclass(frozen=True)
class Plan:
    settings: Settings
    layout: Layout
    rank: float = PREDICTOR_RANK
    recorded_rows: int = 0
    records: list[Record] = field(default_factory=list)  # those that are in no checkpoint yet


def planned(
    settings: Settings,
    offers: Offers,
    chosen: Container[str],
    env: Env,
    for_survey: Callable[[], Env],
    recorded: Recorded,
    origin: dict[str, Any] | None,
    say: Callable[[str], None],
) -> Plan:
    """For a new run. `origin` is the checkpoint that `init` names."""
    if settings.replay.her:
        require_goals(env)
    flat = bool(origin and Layout.from_dict(origin["layout"]).obs.flat)
    layout = Layout.to_train(env, settings, flat)
    if isinstance(env.unwrapped, StandIn):  # It shows the first record, whose faults these are.
        next(records.checked(recorded, layout, settings))
    layout = layout.fitted_to(env, settings.seed)
    if origin:
        layout = beginnings.layout_of(origin, layout, settings)
        settings = beginnings.inherit(settings, chosen, origin["settings"])
        settings = beginnings.learning_of(settings, offers, origin)
    settings = preflight.pick_algorithm(settings, layout)
    if settings.data.controller:
        Controller(settings.data.controller, layout)  # A worker would meet its faults later.
    read = records.read(recorded, layout, settings) if recorded else []
    if not origin:
        settings = recipes.choose(settings, offers, for_survey, layout, say, read)
    settings = beginnings.adjust(settings, offers, bool(read), origin, say)
    settings = with_room(settings, offers, layout, env, preflight.pick_device(settings.device), say)
    preflight.check_settings(settings)
    preflight.check_length(settings, bool(read))
    return Plan(settings, layout, recorded_rows=records.rows_of(read), records=read)


def resumed(settings: Settings, env: Env, checkpoint: dict[str, Any]) -> Plan:
    layout, training = Layout.from_dict(checkpoint["layout"]), checkpoint["training"]
    if mismatch := layout.mismatch(env, settings.env.keep):
        raise Rtd3Error(
            f"The saved weights cannot apply to this env and env.keep: {mismatch}. "
            "Drop the override, or start a new run."
        )
    settings = preflight.pick_algorithm(settings, layout)
    preflight.check_resumable(checkpoint["settings"], settings, checkpoint["steps"])
    rows = training["records"]["store"]["written"][0] if training.get("records") else 0
    preflight.check_length(settings, bool(rows))
    return Plan(settings, layout, training["algorithm"]["predictor_rank"], rows)
