"""Trying a run's chosen policy on episodes that played no part in choosing it."""

import contextlib
import dataclasses
import json
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from rtd3.data.controller import Controller, OpenLoop
from rtd3.evaluation.held_out import HeldOut
from rtd3.evaluation.rollout import success_rate
from rtd3.learner.learner import Learner
from rtd3.learner.schedules import curiosity_at
from rtd3.reports import values
from rtd3.reports.traces import Recording, Trace
from rtd3.runs.folder import RunFolder
from rtd3.runs.saved_policy import SavedPolicy
from rtd3.settings.plant import is_plant
from rtd3.spaces.layout import Layout
from rtd3.system.files import write_text

_FORMAT_VERSION = 1
_MOST_KEPT = 100  # episodes whose steps are held at once


@dataclass(frozen=True)
class Baseline:
    """What random actions come to."""

    returns: list[float]
    length: float
    terminated: float  # the share of the episodes
    reward_size: float  # the mean of a step's absolute reward
    high_reward: float  # Nine steps in ten pay no more.
    pays_for_time: bool  # Every step but an episode's last pays the same, above 0.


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

    def most_saturated(self) -> tuple[str, float]:
        """Of `at_bounds`."""
        return max(self.at_bounds.items(), key=lambda item: item[1])


def hold(
    held_out: HeldOut, chosen: dict[str, Any], name: str, learner: Learner | None, run_steps: int
) -> Trial:
    """`chosen` is the contents of the checkpoint `name`, and `learner` the run's latest."""
    saved, settings = SavedPolicy.of(chosen), held_out.settings
    layout, policy = saved.layout, saved.policy()
    episodes, late, bounds, traces = [], [], [], []
    for seed in held_out.seeds():
        played = Recording(held_out, policy, seed, layout)
        episodes.append(played.episode)
        bounds.append(played.at_bounds())
        if not played.episode.terminated:
            late.append(played.rewards[len(played.rewards) // 2 :].mean())
        traces.append(played.trace())
        if len(traces) > _MOST_KEPT:  # The last place is for the worst of the rest.
            traces.remove(max(traces[-2:], key=lambda trace: trace.total))
    returns, lengths = [x.total_reward for x in episodes], [x.length for x in episodes]
    median, shares = np.median(returns), np.average(bounds, axis=0, weights=lengths)
    parts = layout.actions.parts
    names = [f"action{x.suffix}[{i}]" for x in parts for i in getattr(x.leaf, "free", ())]

    controller = None
    if settings.data.controller:
        agent = Controller(settings.data.controller, layout)
        controller = [held_out.total(agent, seed) for seed in held_out.seeds()]
    judged = None
    # The critics know one task only, and while a bonus lasts they count it in.
    is_other_task = settings.eval.env_kwargs or settings.eval.reset_options
    comparable = not (is_other_task or curiosity_at(settings.algo, run_steps))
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
        at_bounds=dict(zip(names, shares.tolist(), strict=True)),
        typical=min(traces, key=lambda trace: abs(trace.total - median)),
        worst=min(traces, key=lambda trace: trace.total),
        chance=None if is_plant(settings) else _baseline(held_out, layout),
        controller=controller,
        values=judged,
    )


def _baseline(held_out: HeldOut, layout: Layout) -> Baseline:
    agent, episodes, paid = OpenLoop(layout), [], list[np.ndarray]()
    for seed in held_out.seeds():
        played = Recording(held_out, agent, seed, layout)
        episodes.append(played.episode)
        if len(paid) < _MOST_KEPT:
            paid.append(played.rewards)
    every, inner = np.concatenate(paid), np.concatenate([x[:-1] for x in paid])
    return Baseline(
        [x.total_reward for x in episodes],
        fmean(x.length for x in episodes),
        fmean(x.terminated for x in episodes),
        float(np.abs(every).mean()),
        float(np.quantile(every, 0.9)),
        bool(len(inner) and inner.min() == inner.max() > 0),
    )


def store(trial: Trial, folder: RunFolder) -> None:
    contents = {"format_version": _FORMAT_VERSION, **dataclasses.asdict(trial)}
    write_text(folder.trial, json.dumps(contents, separators=(",", ":")) + "\n")


def stored(folder: RunFolder, summary: dict[str, Any]) -> Trial | None:
    """The one from the end of training, if it can be read and the run has not gone on since."""
    kinds = {"typical": Trace, "worst": Trace, "chance": Baseline, "values": values.Values}
    try:
        contents = json.loads(folder.trial.read_bytes())
        version = contents.pop("format_version")
        parts = {name: contents[name] and kind(**contents[name]) for name, kind in kinds.items()}
        trial = Trial(**contents | parts)
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return None
    is_current = summary.get("status") == "finished" and summary.get("steps") == trial.run_steps
    return trial if version == _FORMAT_VERSION and is_current else None
