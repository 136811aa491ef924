"""`rtd3 check`."""

import contextlib

import torch

from rtd3.cli.from_python import named, without_preset
from rtd3.config.compose import chosen, compose, without_env
from rtd3.config.overrides import key_of
from rtd3.config.sources import Sources
from rtd3.data.datasets import Recorded
from rtd3.envs import calls
from rtd3.envs.check import Findings, check
from rtd3.envs.controlled import controlled
from rtd3.envs.goals import require_goals
from rtd3.envs.make import Env, EnvFactory, make_env, time_limit
from rtd3.envs.reset_options import with_options
from rtd3.errors import Rtd3Error
from rtd3.planning import footprint, preflight
from rtd3.planning.footprint import columns_of, make_learner
from rtd3.planning.plan import planned
from rtd3.planning.warm_start import read_origin
from rtd3.settings import Settings
from rtd3.settings.open_keys import OpenKeys
from rtd3.settings.parsing import to_settings
from rtd3.spaces.layout import Layout
from rtd3.system.progress import say


def main(overrides: list[str], sources: Sources) -> int:
    return int(bool(checked(overrides, sources).problems))


def checked(
    overrides: list[str], sources: Sources | None, factory: EnvFactory | None = None
) -> Findings:
    overrides, factory = named(overrides, factory)
    composed = compose(without_preset(overrides, factory), sources)
    if without_env(composed, overrides, sources):
        raise Rtd3Error("With train.steps=0 and no env=, there is no environment to check.")
    settings = to_settings(composed.values)
    try:
        findings = _check_all(settings, composed.open_keys, overrides, factory)
    except Rtd3Error as error:  # The environment cannot be made, or its spaces cannot be read.
        findings = Findings(problems=[str(error)])

    say(f"Checked {settings.env.id}")
    lists = {"  ": findings.facts, "warning: ": findings.warnings, "problem: ": findings.problems}
    for label, lines in lists.items():
        for line in lines:
            say(line, label)
    fit = f"Fit to train on{', with warnings' * bool(findings.warnings)}."
    say("Not fit to train on." if findings.problems else fit)
    return findings


def _check_all(
    settings: Settings, open_keys: OpenKeys, overrides: list[str], factory: EnvFactory | None
) -> Findings:
    with contextlib.ExitStack() as stack:

        def make() -> Env:
            return controlled(
                stack.enter_context(calls.closing(make_env(settings.env, factory))), settings
            )

        env = make()
        with_options(env, settings.eval.reset_options, "eval")  # It may refuse.
        settings = preflight.count_copies(settings, env)
        if settings.replay.her:
            require_goals(env)
        layout = Layout.to_train(env, settings)
        alone = settings.env.single_instance or settings.env.in_workers
        asked = "env.single_instance" in map(key_of, overrides)
        findings = check(env, None if alone else make, layout, settings, asked)
        findings.warnings += layout.left_out()
        try:
            if not findings.problems:  # Planning would meet them again.
                _check_training(settings, open_keys, overrides, env, findings)
        except Rtd3Error as error:
            findings.problems.append(str(error))
    return findings


def _check_training(
    settings: Settings,
    open_keys: OpenKeys,
    overrides: list[str],
    env: Env,
    findings: Findings,
) -> None:
    preflight.check_settings(settings)
    given, recorded = chosen(settings, overrides), Recorded(settings.data.dataset, None)
    origin = read_origin(settings.init) if settings.init else None
    plan = planned(settings, open_keys, given, env, recorded, origin, findings.facts.append)
    settings, layout = plan.settings, plan.layout
    findings.warnings += preflight.warnings_for(settings, given, layout, bool(recorded))
    device = preflight.pick_device(settings.device)
    free = footprint.free_bytes(device)
    room = footprint.room_for_replay(settings, layout, time_limit(env), device)
    learner = make_learner(settings, layout, torch.device("cpu"))
    per_step = footprint.replay_bytes_per_step(settings, columns_of(settings, layout, learner))
    capacity = settings.replay.capacity
    read = [f"{layout.obs.size} observed numbers", *["action masks"] * bool(layout.obs.mask)]
    read += [f"the {'symbols' if x.symbols else 'pixels'} of {x.name}" for x in layout.obs.images]
    findings.facts += [
        f"algorithm: {settings.algo.name}, on {', '.join(read)}",
        f"replay memory: {per_step:,.0f} bytes per step, "
        f"{per_step * capacity / 1e6:,.0f} MB when all {capacity:,} steps are filled",
        f"the networks and an update: about {(free - room) / 1e6:,.0f} MB",
    ]
    footprint.check_replay(capacity, per_step, room)
