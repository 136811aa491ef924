"""All that a report says of a folder, and which of its runs are examined."""

from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from rtd3.evaluation.intervals import clear_sign, interquartile_mean
from rtd3.reports.examining import Request, examine, stored_verdict
from rtd3.reports.ranking import Group, cut_short, rank, task_of
from rtd3.reports.verdict import Verdict
from rtd3.reports.words import counted, figure
from rtd3.runs.outcome import Outcome, find_outcomes
from rtd3.system.progress import say

_MOST_EXAMINED = 4  # environments


class Section:
    """The runs on one environment."""

    def __init__(self, environment: str, runs: list[Outcome], target: float | None) -> None:
        self.environment = environment
        self.groups, self.left_out = rank([x for x in runs if not x.why_unranked], target)
        self.unfinished = [x for x in runs if x.why_unranked and len(x.steps)]
        self.verdicts = {x.path: stored_verdict(x) for x in runs}
        self._stored = {path: x.trial for path, x in self.verdicts.items() if x.trial}

    @property
    def best(self) -> Verdict:
        """Of the best run of the best setting, or else of the one that has come furthest.

        The new episodes play no part, so its return on them stays unbiased.
        """
        if not self.groups:
            return max(self.verdicts.values(), key=lambda x: x.run.steps.max(initial=0))
        return self.verdicts[max(self.groups[0].runs, key=lambda run: run.returns[-1]).path]

    @property
    def in_order(self) -> list[tuple[str, Verdict]]:
        """Each with its setting's label: by rank, and then those that have none."""
        labels = {run.path: group.label for group in self.groups for run in group.runs}
        return [(labels.get(path, ""), self.verdicts[path]) for path in labels | self.verdicts]

    def take(self, examined: Verdict, given: Container[str]) -> None:
        """Its controller is the yardstick for each run that played the same episodes, but for one
        that has another of its own and was `given` none."""
        run, own = examined.run, examined.trial
        self.verdicts[run.path] = examined
        if not (own and own.controller) or examined.changes or "eval.seed" in given:
            return
        if before := self._stored.get(run.path):
            gains = [a - b for a, b in zip(own.returns, before.returns, strict=False)]
            if clear_sign(gains):  # The environment has changed since the others played.
                return
        for path, verdict in self.verdicts.items():
            if not (trial := verdict.trial) or trial.is_cut or own.is_cut:
                continue
            settings, name = verdict.run.settings, run.settings.get("data.controller")
            applies = "data.controller" in given or settings.get("data.controller") in (None, name)
            if applies and settings.get("eval.seed") == run.settings.get("eval.seed"):
                theirs = own.controller[: len(trial.returns)]
                trial = replace(trial, controller=theirs, controller_conduct=own.controller_conduct)
                self.verdicts[path] = replace(verdict, trial=trial)

    def _held_out_returns(self) -> dict[Path, float]:
        """From the trainings' ends, where all were played alike."""
        unlike = cut_short(self._stored)
        return {path: fmean(x.returns) for path, x in self._stored.items() if path not in unlike}

    def held_out(self, group: Group) -> str:
        """The interquartile mean over its seeds, if each has had a trial that compares."""
        returns = self._held_out_returns()
        means = [returns.get(run.path) for run in group.runs]
        return "-" if None in means else figure(float(interquartile_mean(np.array(means))))

    @property
    def tally(self) -> str:
        found = Counter(finding.name for x in self.verdicts.values() for finding in x.findings)
        names = "; ".join(f"{name} in {count}" for name, count in found.most_common())
        text = f"Findings among {counted(len(self.verdicts), 'run')}: {names or 'none'}."
        met = sum(bool(x.trial and x.trial.controller) for x in self.verdicts.values())
        if 0 < met < len(self.verdicts):
            text += f" Only {counted(met, 'run')} could be compared with the controller."
        if changes := self.best.changes:
            text += f" Only the best run was played with {' '.join(changes)}."
        elif len(returns := self._held_out_returns()) > 1:
            best = max(returns, key=returns.__getitem__)
            text += (
                f" When each training ended, the highest return on new episodes was "
                f"{figure(returns[best])}, in {best}."
            )
        return text


class Overview:
    def __init__(self, root: Path, target: float | None) -> None:
        self.root = root
        self.runs, self.unreadable = find_outcomes(root)
        by_task = defaultdict(list)
        for run in self.runs:
            by_task[task_of(run)].append(run)
        self.sections = [Section(task, by_task[task], target) for task in sorted(by_task)]
        self.examined = self.sections[:_MOST_EXAMINED]
        faults = {x.path: why for x in self.runs if (why := x.why_unranked or x.damage)}
        if len(self.runs) == 1 and self.runs[0].is_unevaluated_by_choice:
            faults = {}  # There is no ranking to leave it out of.
        self.notes = self.unreadable | faults
        for section in self.sections:
            self.notes |= section.left_out

    def examine(self, request: Request) -> None:
        for section in self.examined:
            run = section.best.run
            say(f"Looking closely at {run.path}")
            neighbours = [x for x in self.runs if x.settings["env.id"] == run.settings["env.id"]]
            section.take(examine(run, neighbours, request), request.overrides.values())
            for line in section.best.lines():
                say(line)
            if len(section.verdicts) > 1:
                say(section.tally)

    def name(self, path: Path) -> str:
        return str(path.relative_to(self.root)) if path != self.root else path.resolve().name
