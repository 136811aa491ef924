"""Trying a run's chosen policy on episodes that played no part in choosing it."""

import contextlib
import dataclasses
import json
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from rtd3.data.controller import Controller
from rtd3.envs.make import time_limit
from rtd3.evaluation.held_out import HeldOut
from rtd3.evaluation.rollout import success_rate
from rtd3.learner.learner import Learner
from rtd3.learner.schedules import curiosity_at, moving_bonus_at
from rtd3.reports import values, yardsticks
from rtd3.reports.conduct import Conduct, Watching
from rtd3.reports.traces import Recording, Trace
from rtd3.reports.yardsticks import CONSTANT, CONTROLLER, RANDOM, UNTRAINED, Baseline, Constant
from rtd3.runs.folder import RunFolder
from rtd3.runs.saved_policy import SavedPolicy
from rtd3.system.files import write_text

_FORMAT_VERSION = 2
_MOST_KEPT = 100  # episodes whose steps are held at once


@dataclass(frozen=True)
class Trial:
    """All lists of returns begin with the same seed."""

    run_steps: int  # how far the run had come
    checkpoint: str
    steps: int  # after which the policy was saved
    returns: list[float]
    success: float | None
    longest: int  # steps
    is_cut: bool  # rtd3 ended some episodes there, and not the environment
    timed_out: float  # the share of the episodes
    late_reward: float  # per step, in the second half of those
    at_bounds: dict[str, float]  # by the action's number: the share of the steps
    typical: Trace
    worst: Trace
    chance: Baseline | None
    controller: list[float] | None
    values: values.Values | None
    # Format 1 has none of these.
    constant: Constant | None = None
    untrained: list[float] | None = None
    conduct: Conduct | None = None
    controller_conduct: Conduct | None = None

    @property
    def yardsticks(self) -> dict[str, list[float]]:
        """The returns to compare with, by whose they are."""
        found = {
            RANDOM: self.chance and self.chance.returns,
            UNTRAINED: self.untrained,
            CONSTANT: self.constant and self.constant.returns,
            CONTROLLER: self.controller,
        }
        return {who: returns for who, returns in found.items() if returns}

    @property
    def strongest(self) -> str:
        return min(self.yardsticks, key=lambda who: fmean(self.lead_over(who)))

    def lead_over(self, who: str) -> list[float]:
        """Seed by seed."""
        return [a - b for a, b in zip(self.returns, self.yardsticks[who], strict=False)]

    def most_saturated(self) -> tuple[str, float]:
        """Of `at_bounds`."""
        return max(self.at_bounds.items(), key=lambda item: item[1])


def hold(
    held_out: HeldOut, chosen: dict[str, Any], name: str, learner: Learner | None, run_steps: int
) -> Trial:
    """`chosen` is the contents of the checkpoint `name`, and `learner` the run's latest."""
    saved, settings = SavedPolicy.of(chosen), held_out.settings
    layout, policy = saved.layout, saved.policy()
    own, theirs = Watching(layout), Watching(layout)
    late, bounds, traces, usual = [], [], [], []
    for seed in held_out.seeds():
        own.add(played := Recording(held_out, policy, seed, layout))
        bounds.append(played.at_bounds())
        usual.append(played.inner.mean(axis=0))
        if not played.episode.terminated:
            late.append(played.rewards[len(played.rewards) // 2 :].mean())
        traces.append(played.trace())
        if len(traces) > _MOST_KEPT:  # The last place is for the worst of the rest.
            traces.remove(max(traces[-2:], key=lambda trace: trace.total))
    episodes = own.episodes
    returns, lengths = [x.total_reward for x in episodes], [x.length for x in episodes]
    median, shares = np.median(returns), np.average(bounds, axis=0, weights=lengths)
    longest = time_limit(held_out.env) or max(held_out.longest, *lengths)
    longest = min(longest, held_out.cut or longest)

    if settings.data.controller:
        agent = Controller(settings.data.controller, layout)
        for seed in held_out.seeds():
            theirs.add(Recording(held_out, agent, seed, layout))
    unlearnt: dict[str, Any] = {"chance": None}
    if not held_out.may_be_plant:
        unlearnt = {
            "chance": yardsticks.at_random(held_out, layout),
            "constant": yardsticks.best_constant(held_out, layout, np.mean(usual, 0, float)),
            "untrained": yardsticks.untrained(held_out, saved),
        }
    judged = None
    # The critics know one task only, and while a bonus lasts they count it in.
    is_other_task = settings.eval.env_kwargs or settings.eval.reset_options
    bonus = curiosity_at(settings.algo, run_steps) or moving_bonus_at(settings, run_steps)
    comparable = not (is_other_task or bonus)
    if learner and learner.updates and comparable:
        with contextlib.suppress(NotImplementedError):  # An algorithm need not give its values.
            judged = values.compare(held_out, learner, layout, learner.gamma)
    return Trial(
        run_steps=run_steps,
        checkpoint=name,
        steps=chosen["steps"],
        returns=returns,
        success=success_rate(episodes),
        longest=max(lengths),
        is_cut=max(lengths) == held_out.cut,
        timed_out=len(late) / len(episodes),
        late_reward=fmean(late or [0]),
        at_bounds=dict(zip(own.names, shares.tolist(), strict=True)),
        typical=min(traces, key=lambda trace: abs(trace.total - median)),
        worst=min(traces, key=lambda trace: trace.total),
        controller=[x.total_reward for x in theirs.episodes] or None,
        values=judged,
        conduct=own.conduct(longest),
        controller_conduct=theirs.conduct(longest) if theirs.episodes else None,
        **unlearnt,
    )


def store(trial: Trial, folder: RunFolder) -> None:
    contents = {"format_version": _FORMAT_VERSION, **dataclasses.asdict(trial)}
    write_text(folder.trial, json.dumps(contents, separators=(",", ":")) + "\n")


def stored(folder: RunFolder, summary: dict[str, Any]) -> Trial | None:
    """The one from the end of training, if it can be read and the run has not gone on since."""
    kinds = {"typical": Trace, "worst": Trace, "chance": Baseline, "values": values.Values}
    kinds |= {"constant": Constant, "conduct": Conduct, "controller_conduct": Conduct}
    try:
        contents = json.loads(folder.trial.read_bytes())
        version = contents.pop("format_version")
        parts = {name: kind(**x) for name, kind in kinds.items() if (x := contents.get(name))}
        trial = Trial(**contents | parts)
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return None
    is_current = summary.get("status") == "finished" and summary.get("steps") == trial.run_steps
    return trial if version in (1, _FORMAT_VERSION) and is_current else None
