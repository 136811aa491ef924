"""Choosing, from a survey of the task, the settings that nobody has given."""

from collections.abc import Callable, Sequence
from typing import Any

from rtd3.data.controller import Controller
from rtd3.data.records import Record
from rtd3.envs.make import Env
from rtd3.planning.survey import Survey, survey, survey_records
from rtd3.settings import Settings
from rtd3.settings.keys import cause_of_no_effect
from rtd3.settings.measured import MeasuredDefaults, open_keys, replaced
from rtd3.settings.pace import updates_due
from rtd3.spaces.layout import Layout

# A survey takes half as many steps as the warm-up, within these. Fewer would tell nothing.
_FEWEST, _MOST = 100, 500
_STEPS_PER_UPDATE, _LONGEST_WINDOW, _MOST_WINDOWS = 1536, 2048, 96
# Updates per step. An LRU remembers from the start, and a core that the user names must learn to.
_WITHOUT_LRU = 0.2
_WITH_IMAGES = 0.5  # the weight of the prediction: rare rewards alone teach a stem too little


def choose(
    settings: Settings,
    measured: MeasuredDefaults,
    env: Callable[[], Env] | None,
    layout: Layout,
    say: Callable[[str], None],
    records: Sequence[Record] = (),
) -> Settings:
    """Records spare the environment the survey, and a controller spares it random actions.

    `env` is None if no step may be taken.
    """
    if not open_keys(measured):
        return settings
    name, why, wait = _surveyed(settings, env, layout, records)
    values = dict(measured[name])
    if name == "recall":
        core = replaced(settings, values).model.core
        if "train.updates_per_step" in values and core not in ("lru", "lstm+lru"):
            values["train.updates_per_step"] = _WITHOUT_LRU
        if "algo.prediction_weight" in values and layout.obs.images:
            values["algo.prediction_weight"] = _WITH_IMAGES
        _fit_window(values, settings, wait)
    train = replaced(settings, values).train
    if train.steps and updates_due(train, train.steps) < settings.algo.policy_delay:
        values.pop("train.updates_per_step", None)  # A run of a few steps must update too.
    settings = replaced(settings, values)
    shown = [
        f"{key}={str(value).lower()}"
        for key, value in values.items()
        if not cause_of_no_effect(settings, key)
    ]
    say(f"{why}. So recipe={name} gives what you did not set: {' '.join(shown) or 'nothing'}")
    return settings


def _surveyed(
    settings: Settings, env: Callable[[], Env] | None, layout: Layout, records: Sequence[Record]
) -> tuple[str, str, int]:
    """The recipe, the reason for it, and the longest wait for a reward."""
    steps = min(settings.train.warmup_steps // 2, _MOST)
    if records:
        steps = min(sum(len(record.reward) for record in records), 5 * _MOST)
    if steps < _FEWEST:
        short = "records are" if records else "warm-up is"
        return "motion", f"The {short} too short for a survey", 0
    if records:
        found, whose = survey_records(records, layout, steps), "recorded steps"
    elif not env:
        return "motion", "Training will take a survey, and may choose otherwise", 0
    elif named := settings.data.controller:
        controller = Controller(named, layout, settings.data.noise)
        found, whose = survey(env(), layout, steps, steps, controller), "of the controller's steps"
    else:
        found, whose = survey(env(), layout, steps, most=5 * steps), "random steps"
    return "motion" if found.shows_motion else "recall", _in_words(found, whose), found.wait


def _fit_window(values: dict[str, Any], settings: Settings, wait: int) -> None:
    """A gradient must reach from a reward back to its cause. A step of the run keeps its cost."""
    proposed = replaced(settings, values)
    replay, length = proposed.replay, proposed.replay.sequence_length
    if "replay.sequence_length" in values:
        while length < min(wait, _LONGEST_WINDOW):
            length *= 2
        room = replay.capacity // settings.env.num_envs - replay.burn_in - proposed.algo.n_step - 1
        values["replay.sequence_length"] = length = max(min(length, room), 1)
    if "replay.batch_size" in values:
        windows = min(max(round(_STEPS_PER_UPDATE / length), 1), _MOST_WINDOWS)
        values["replay.batch_size"] = windows
        if "train.updates_per_step" in values and windows * length > _STEPS_PER_UPDATE:
            values["train.updates_per_step"] *= _STEPS_PER_UPDATE / (windows * length)


def _in_words(found: Survey, whose: str) -> str:
    rewards = "smooth" if found.smooth_rewards else "frequent"
    if found.rare_rewards:
        rewards = f"rare, up to {found.wait:,} steps apart" if found.wait else "constant"
    return (
        f"A survey of {found.steps:,} {whose} found readings: {found.smooth} smooth, "
        f"{found.fleeting} fleeting, {found.signals} mostly at rest; rewards: {rewards}"
    )
