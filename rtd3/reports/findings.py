"""The faults that a run can be seen to have. Each is a function from the evidence to a finding."""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from rtd3.evaluation.intervals import FEWEST, clear_sign, clearly_above
from rtd3.reports.trial import Trial
from rtd3.reports.words import command, figure
from rtd3.runs.outcome import Outcome

_FALL, _RISE = 0.3, 0.1  # of all that was gained
# Of a value's size. The critics learn from an agent that explores, so they are often a little low.
_MISJUDGED = {1: 0.5, -1: 0.75}
_SATURATED, _TIMED_OUT = 0.9, 0.7  # shares of the steps, and of the episodes


class Finding(NamedTuple):
    name: str
    sentence: str  # the fault, its evidence, and what the command tries
    command: str


@dataclass(frozen=True)
class Evidence:
    run: Outcome
    trial: Trial | None
    changes: tuple[str, ...] = ()  # the overrides under which the environment was played

    @property
    def floor(self) -> float:
        """The return from which gains are counted."""
        chance = self.trial and self.trial.chance
        return fmean(chance.returns) if chance else float(self.run.returns.min())

    def noise(self, start: int, size: int) -> float:
        """The standard error of the gap between `size` evaluations from `start`, and the last."""
        variances = self.run.deviations**2 / self.run.settings.get("eval.episodes", 1)
        return math.sqrt(variances[start : start + size].sum() + variances[-size:].sum()) / size

    def setting(self, key: str) -> float:
        """As it stands at the run's end."""
        settings, steps = self.run.settings, self.run.summary.get("steps", 0)
        first, final = settings.get(key, 0), settings.get(key.replace(".", ".final_"))
        if final is None or not (span := settings.get("algo.anneal_steps")):
            return float(first)
        return float(np.interp(steps, [0, span], [first, final]))

    def resume(self, changes: dict[str, float] | None = None) -> str:
        """The command that goes on for as long again, or else to the run's planned end."""
        settings, summary, values = self.run.settings, self.run.summary, dict[str, object]()
        if summary["status"] == "finished":
            if steps := summary.get("steps"):
                values["train.steps"] = 2 * steps
            else:
                values["train.offline_updates"] = 2 * summary.get("updates", 0)
            if settings.get("train.target_return") is not None:
                values["train.target_return"] = "null"
        for key, value in (changes or {}).items():
            values[key] = f"{value:.4g}"
            if settings.get(final := key.replace(".", ".final_")) is not None:
                values[final] = values[key]
        return command("train", {"resume": self.run.path, **values}, self.changes)


def rare_losses(evidence: Evidence) -> Finding | None:
    if not evidence.run.summary.get("rare_losses"):
        return None
    episodes = 20 * evidence.run.settings.get("eval.episodes", 1)
    return Finding(
        "too few episodes for its rare losses",
        "Training met rare losses that each outweigh a whole evaluation. In so few episodes, "
        "whoever risks them looks better than it is, so compare returns over many more.",
        command("eval", {"run": evidence.run.path, "eval.episodes": episodes}, evidence.changes),
    )


def no_better_than_chance(evidence: Evidence) -> Finding | None:
    trial = evidence.trial
    if not (trial and trial.chance) or min(len(trial.returns), len(trial.chance.returns)) < FEWEST:
        return None
    if clearly_above(trial.returns, trial.chance.returns):
        return None
    repeats = min(max(2 * evidence.setting("algo.pushes"), 0.2), 0.5)
    return Finding(
        "no better than chance",
        f"It is not clearly better than random actions: {figure(fmean(trial.returns))} against "
        f"{figure(fmean(trial.chance.returns))}. See whether rtd3 check finds a fault in the "
        "environment; if not, train longer and explore more.",
        evidence.resume({"algo.pushes": repeats}),
    )


def behind_the_controller(evidence: Evidence) -> Finding | None:
    trial = evidence.trial
    if not (trial and trial.controller and clearly_above(trial.controller, trial.returns)):
        return None
    return Finding(
        "behind the controller",
        f"The controller is still better: {figure(fmean(trial.controller))} against "
        f"{figure(fmean(trial.returns))}. Keep it in charge, and train longer.",
        evidence.resume(),
    )


def collapsed(evidence: Evidence) -> Finding | None:
    """Two evaluations in a row make a peak or an end, since one may be luck."""
    run = evidence.run
    if len(run.returns) < 4:
        return None
    pairs = np.lib.stride_tricks.sliding_window_view(run.returns, 2)
    at = int(pairs.min(axis=1).argmax())
    peak, end = pairs[at].min(), pairs[-1].max()
    noise = evidence.noise(at, 2)
    if peak <= evidence.floor or peak - end <= max(_FALL * (peak - evidence.floor), 2 * noise):
        return None
    return Finding(
        "collapsed",
        f"It collapsed after a peak: evaluations reached {figure(peak)} around step "
        f"{run.steps[at]:,.0f}, and ended at {figure(fmean(pairs[-1]))}. Deploy best.pt, not "
        "last.pt. Smaller updates are steadier.",
        evidence.resume({"algo.lr": evidence.setting("algo.lr") / 3}),
    )


def still_improving(evidence: Evidence) -> Finding | None:
    """The last quarter of the evaluations against the best quarter before it."""
    run, target = evidence.run, evidence.run.settings.get("train.target_return")
    size = round(len(run.returns) / 4)
    if not size or (target is not None and run.returns[-1] >= target):
        return None
    means = np.lib.stride_tricks.sliding_window_view(run.returns[:-size], size).mean(axis=1)
    at, end = int(means.argmax()), run.returns[-size:].mean()
    if end - means[at] <= max(_RISE * abs(end - evidence.floor), 2 * evidence.noise(at, size)):
        return None
    if evidence.trial and evidence.trial.success == 1:
        return None
    return Finding(
        "still improving",
        f"It was still improving: the last quarter of its evaluations has {figure(end)}, and the "
        f"best quarter before that {figure(means[at])}. Train longer.",
        evidence.resume(),
    )


def misjudged_values(evidence: Evidence) -> Finding | None:
    if not ((trial := evidence.trial) and (values := trial.values)):
        return None
    expected, earned = values.episode_means()
    size = fmean(np.abs(np.concatenate(values.earned)))
    if chance := trial.chance:  # A policy whose costs are near 0 is not judged by those alone.
        size = max(size, chance.reward_size / max(1 - values.gamma, 1 / chance.length))
    sign = clear_sign(expected - earned)
    if not sign or abs(np.mean(expected - earned)) <= _MISJUDGED[sign] * size:
        return None
    settings, pessimism = evidence.run.settings, evidence.setting("algo.pessimism")
    has_twins = settings.get("algo.name") != "r2d2" and settings.get("algo.critics", 1) > 1
    if has_twins and pessimism != (1 if sign > 0 else 0):  # It is not at that end yet.
        change = {"algo.pessimism": min(max(pessimism + sign / 2, 0), 1)}
        remedy = f"Make them {'more' if sign > 0 else 'less'} cautious."
    elif sign > 0:
        change = {"algo.lr": evidence.setting("algo.lr") / 3}
        remedy = "Smaller updates feed less on their own errors."
    else:
        change, remedy = {}, "Values climb slowly, so train longer."
    return Finding(
        "values too high" if sign > 0 else "values too low",
        f"The critics {'overrate' if sign > 0 else 'underrate'} the latest policy: they expect a "
        f"discounted return of {figure(expected.mean())}, and it earns {figure(earned.mean())}. "
        + remedy,
        evidence.resume(change),
    )


def saturated(evidence: Evidence) -> Finding | None:
    if not ((trial := evidence.trial) and trial.at_bounds) or trial.success == 1:
        return None
    name, share = trial.most_saturated()
    if share < _SATURATED:
        return None
    penalty = max(10 * evidence.setting("algo.action_penalty"), 0.01)
    return Finding(
        "saturated",
        f"Its actions are saturated: {name} is at a bound in {share:.0%} of the steps, where the "
        "actor barely learns. Unless full power is right, pull it back.",
        evidence.resume({"algo.action_penalty": penalty}),
    )


def runs_out_the_clock(evidence: Evidence) -> Finding | None:
    """Where episodes can end early, it only avoids that, and no step earns more than chance's."""
    if not ((trial := evidence.trial) and (chance := trial.chance)):
        return None
    if not chance.terminated or chance.pays_for_time or (trial.success or 0) > 0.5:
        return None
    if trial.timed_out < _TIMED_OUT or trial.late_reward > max(chance.high_reward, 0):
        return None
    gamma = trial.values.gamma if trial.values else evidence.setting("algo.gamma") or 1
    horizon = max(1 - gamma, 0.005)
    return Finding(
        "runs out the clock",
        f"It only runs out the clock: {trial.timed_out:.0%} of its episodes end at the time limit, "
        f"and their second half pays {figure(trial.late_reward)} a step, which random actions "
        "reach too. Unless lasting is the task, a shorter horizon makes waiting worth less.",
        evidence.resume({"algo.gamma": max(1 - 2 * horizon, 0)}),
    )


CHECKS = (
    no_better_than_chance,
    behind_the_controller,
    runs_out_the_clock,
    collapsed,
    misjudged_values,
    saturated,
    still_improving,
)


@np.errstate(all="ignore")
def findings_of(evidence: Evidence) -> list[Finding]:
    """The gravest first."""
    if rare := rare_losses(evidence):  # The others go by returns that leave those losses out.
        return [rare]
    # The ups and downs of a policy that only guesses are luck.
    passed = (collapsed, still_improving) if no_better_than_chance(evidence) else ()
    return [found for check in CHECKS if check not in passed and (found := check(evidence))]
