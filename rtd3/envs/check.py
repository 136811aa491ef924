"""Rolling an environment out to find what would hurt training."""

import math
import re
import time
import warnings
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np
import psutil
from gymnasium.utils.env_checker import check_env

from rtd3.data.controller import Driver, driver_for
from rtd3.envs import calls
from rtd3.envs.copies import share_state, trace
from rtd3.envs.make import Env, EnvFactory, time_limit
from rtd3.envs.normalisers import refuse_normalisers, refuse_unequal_statistics, unsaved_statistics
from rtd3.envs.vectors import FirstCopy
from rtd3.errors import Rtd3Error, describe
from rtd3.settings import Settings
from rtd3.settings.plant import is_plant
from rtd3.spaces import trees
from rtd3.spaces.given_actions import ROUNDING, BadAction, applied_in, read_applied, unclipped
from rtd3.spaces.layout import Layout
from rtd3.spaces.missing import are_missing
from rtd3.spaces.values import Means, numbers_in, unreported
from rtd3.system.clock import seconds_queued

_STEPS, _SECONDS, _REPEATED_STEPS = 2000, 20, 50
# Seconds of a step from which a worker pays, and about what the defaults spend on learning from it.
_WORTH_A_WORKER, _LEARNING = 0.0005, 0.002
_MOST_HERE = 16  # workers that a laptop has the memory for
# Gymnasium's advice on what rtd3 handles by itself, or reports in its own words.
_HANDLED = re.compile(
    "infinity|symmetric and normalized|unwrapped version|render|share an object|"
    "deterministic|not within the observation space|random number generator|Casting input",
    re.IGNORECASE,
)


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)  # Training would stop.
    warnings: list[str] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)


def check(
    env: Env, make_another: EnvFactory | None, layout: Layout, settings: Settings, asked: bool
) -> Findings:
    """`asked` is whether the user allows random actions on what proves to be a single instance.

    The caller closes a second copy, with the first: its `close` may end what both of them use.
    """
    findings, seed = Findings(), settings.seed
    findings.facts += [f"observations: {env.observation_space}", f"actions: {env.action_space}"]
    try:
        refuse_normalisers(env)
        driver, single = driver_for(settings, layout), settings.env.single_instance
        if make_another and not _has_second_copy(env, make_another, layout, settings, findings):
            single = not asked
        may_step = bool(settings.data.controller) or not single
        if may_step:
            _roll_out(env, layout, settings, driver, findings)
        else:
            _inspect(calls.reset(env, seed), env, layout, findings)
            findings.facts.append("no step was timed: keep env.backend=inline")
            findings.warn(
                "Only reset() was checked, since a single instance may be a real plant. To check "
                "step(), give data.controller, or allow random actions with "
                "env.single_instance=false."
            )
        again = env, layout, seed, driver, _REPEATED_STEPS * may_step
        if statistics := unsaved_statistics(env, probe=True):
            findings.warn(statistics)
        elif trace(*again) != trace(*again):
            findings.warn(
                "The seed is ignored: the same seed and actions gave another episode, so runs "
                "cannot be repeated or resumed exactly. In reset(), call "
                "super().reset(seed=seed), set all state anew, and draw from self.np_random."
            )
    except Rtd3Error as error:
        findings.problems.append(str(error))
        return findings
    # It takes random actions, which would also pass over any masks, and it refuses NaN.
    if not (layout.obs.mask or layout.obs.missing or is_plant(settings, single)):
        _ask_gymnasium(env, findings)
    return findings


def _roll_out(
    env: Env, layout: Layout, settings: Settings, driver: Driver, findings: Findings
) -> None:
    seed, applied, started = settings.seed, settings.env.applied_action, time.perf_counter()
    rewards: list[float] = []
    episodes, truncations, ended = 0, 0, True
    ends, clocks, numbers = [0], np.zeros(3), Means()
    try:
        while len(rewards) < _STEPS and time.perf_counter() - started < _SECONDS:
            if ended:
                _inspect(obs := calls.reset(env, seed + episodes), env, layout, findings)
                driver.reset(seed + episodes)
            rewards.append(0.0)
            action = driver.act(obs)
            clocks[2] -= seconds_queued()
            clocks[:2] -= time.perf_counter(), time.process_time()
            obs, rewards[-1], terminated, truncated, info = calls.step(env, action)
            clocks[:2] += time.perf_counter(), time.process_time()
            clocks[2] += seconds_queued()
            layout.check_info(info)
            numbers.add(numbers_in(info))
            if applied:
                _inspect_applied(applied_in(info, applied), layout, findings)
            _inspect(obs, env, layout, findings)
            ended = terminated or truncated
            episodes, truncations = episodes + ended, truncations + truncated
            ends += [len(rewards)] * ended
    except Rtd3Error as error:
        raise Rtd3Error(f"At step {len(rewards)}: {error}") from None

    whose = "of the controller's" if settings.data.controller else "random"
    findings.facts.append(
        f"{len(rewards):,} {whose} steps: {episodes:,} episodes ended, "
        f"rewards from {min(rewards):.4g} to {max(rewards):.4g}"
    )
    for name, limit in settings.train.info_limits.items():
        if name in (means := numbers.result()):
            findings.facts.append(f"{name}: {means[name]:.3g} on average, with the limit {limit:g}")
        else:
            findings.problems.append(unreported(name, means))
    seconds, computing, queued = clocks / len(rewards)
    seconds = max(seconds - queued, min(computing, seconds))
    no_workers = isinstance(env, FirstCopy) or settings.env.single_instance
    findings.facts.append(advice(seconds, computing, no_workers))
    if not episodes and time_limit(env) is None:
        findings.warn(
            f"There is no time limit, and no episode ended in {len(rewards):,} steps. Training "
            "works, but sees one start only. Set env.max_episode_steps, or eval.max_steps."
        )
    elif time_limit(env) is None and not truncations:
        findings.warn(
            "There is no time limit: episodes ended only by termination, so a good policy's may "
            "never end. Set env.max_episode_steps. If yours end on a timer, return "
            "truncated=True there, since terminated=True says that no reward could follow."
        )
    elif episodes > 1 and not truncations and len(set(np.diff(ends))) == 1:
        findings.warn(
            f"Every episode terminated at step {ends[1]:,}. If that is a timer, return "
            "truncated=True there, since terminated=True says that no reward could follow."
        )
    _judge_rewards(np.abs(rewards), findings)


def advice(seconds: float, computing: float, no_workers: bool = False) -> str:
    """The backend for a step that takes so many `seconds`, and computes for so many of them."""
    took = f"a step takes {1000 * seconds:.3g} ms"
    copies, cores = math.ceil(seconds / _LEARNING), psutil.cpu_count(logical=False) or 1
    if no_workers or seconds < _WORTH_A_WORKER:
        return f"{took}: keep env.backend=inline"
    if computing < seconds / 2:
        took, here = f"{took}, mostly waiting", min(copies, _MOST_HERE)
    else:
        took, here = f"{took} of computing", min(copies, max(cores - 1, 1))
    more = f", or on a cluster env.backend=ray env.num_envs={copies}" * (copies > 2 * here)
    return f"{took}: use env.backend=process env.num_envs={here} train.overlap=true{more}"


def _inspect(obs: Any, env: Env, layout: Layout, findings: Findings) -> None:
    layout.obs.encoded(obs)
    for leaf in (x for x in layout.obs.arrays if not x.is_base):
        value, space = leaf.read(obs), trees.at(env.observation_space, leaf.path)
        if not isinstance(space, gym.spaces.Box):
            continue
        if value.dtype != space.dtype:
            findings.warn(leaf.wrong_dtype(value.dtype))
        low, high = (bound.ravel()[leaf.kept or slice(None)] for bound in (space.low, space.high))
        if (((value < low) | (value > high)) & ~are_missing(value, layout.obs.missing)).any():
            findings.warn(f"{leaf.name} leaves the bounds of its space. Is that meant?")


def _inspect_applied(action: Any, layout: Layout, findings: Findings) -> None:
    read_applied(layout.actions, [action], 1)
    try:
        unclipped(layout.actions, [action], 1, ROUNDING)
    except BadAction:
        findings.warn("The applied action leaves the action space, and is clipped. Other units?")


def _judge_rewards(sizes: np.ndarray, findings: Findings) -> None:
    if not sizes.any():
        findings.warn(
            "Every reward was zero, so these steps give nothing to learn from. Try "
            "a longer train.warmup_steps, replay.her=true with goals, or a shaped reward."
        )
    elif sizes.max() > 1e4 * np.median(sizes[sizes > 0]):
        findings.warn(
            f"Rewards are of extreme scale: the largest, {sizes.max():.3g}, drowns the typical "
            f"{np.median(sizes[sizes > 0]):.3g}. Shrink or clip it, unless it alone matters."
        )
    elif not 1e-4 < sizes.max() < 1e4:
        findings.warn(
            f"Rewards are of extreme scale, with sizes up to {sizes.max():.3g}. The critics "
            "rescale them, but check their units: a sum of terms this size often hides one term."
        )


def _ask_gymnasium(env: Env, findings: Findings) -> None:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            check_env(env, skip_render_check=True, skip_close_check=True)
            said = []
        except Exception as error:
            said = [str(error) or describe(error)]
    for text in [*(str(warning.message) for warning in caught), *said]:
        text = re.sub(r"\x1b\[\d+m|WARN: ", "", text)
        if not _HANDLED.search(text):
            findings.warn(f"Gymnasium's checker: {text}")


def _has_second_copy(
    env: Env, make_another: EnvFactory, layout: Layout, settings: Settings, findings: Findings
) -> bool:
    remedy = (
        "Set env.single_instance=true, which evaluates between training episodes, "
        "or env.backend=process if each process may have a copy."
    )
    try:
        other = make_another()
    except Exception as error:
        findings.warn(f"A second copy failed to start ({describe(error)}). {remedy}")
        return False
    refuse_unequal_statistics(env, other)
    if shared := share_state(other, env, layout, settings):
        findings.warn(f"Two copies share their state. {remedy}")
    return not shared
