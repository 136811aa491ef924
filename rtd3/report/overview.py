"""All that a report says of a folder, and which of its runs get a close look."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from rtd3.report.examining import Request, examine, glance
from rtd3.report.ranking import Group, Ranking, rank, task_of
from rtd3.runs.outcome import Outcome, find_outcomes
from rtd3.verdict.intervals import interquartile_mean
from rtd3.verdict.verdict import Verdict
from rtd3.verdict.words import counted, figure

MOST_EXAMINED, MOST_DRAWN = 4, 24  # environments


@dataclass
class Section:
    """The runs on one environment."""

    environment: str
    ranking: Ranking | None  # of those that are finished
    verdicts: list[Verdict]
    leader: Verdict  # the best run of the best setting, or else the one that has come furthest

    @property
    def unfinished(self) -> list[Outcome]:
        return [x.run for x in self.verdicts if x.run.why_unranked and len(x.run.steps)]

    @property
    def in_order(self) -> list[tuple[str, Verdict]]:
        """Each with its setting's label: by rank, and then those that have none."""
        left = {verdict.run.path: verdict for verdict in self.verdicts}
        groups = self.ranking.groups if self.ranking else []
        ranked = [(group.label, left.pop(run.path)) for group in groups for run in group.runs]
        return [*ranked, *(("", verdict) for verdict in left.values())]

    def held_out(self, group: Group) -> str:
        """The interquartile mean over its seeds, if each has had a trial."""
        paths = {run.path for run in group.runs}
        means = [fmean(x.trial.returns) for x in self.verdicts if x.trial and x.run.path in paths]
        return (
            figure(float(interquartile_mean(np.array(means)))) if len(means) == len(paths) else "-"
        )

    @property
    def tally(self) -> str:
        found = Counter(finding.name for x in self.verdicts for finding in x.findings)
        names = "; ".join(f"{name} in {count}" for name, count in found.most_common())
        text = f"Findings among {counted(len(self.verdicts), 'run')}: {names or 'none'}."
        tried = {x.run.path: fmean(x.trial.returns) for x in self.verdicts if x.trial}
        if len(tried) > 1:
            best = max(tried, key=tried.__getitem__)
            text += f" The highest return on new episodes is {figure(tried[best])}, in {best}."
        return text


class Overview:
    def __init__(self, root: Path, target: float | None) -> None:
        runs, self.unreadable = find_outcomes(root)
        self.rankings, repeats = rank([x for x in runs if not x.why_unranked], target)
        unranked = {x.path: why for x in runs if (why := x.why_unranked)}
        self.root, self.notes = root, self.unreadable | unranked | repeats
        by_task = defaultdict(list)
        for run in runs:
            by_task[task_of(run)].append(glance(run))
        rankings = {x.environment: x for x in self.rankings}
        self.sections = [
            Section(task, rankings.get(task), verdicts, _leader(verdicts, rankings.get(task)))
            for task, verdicts in sorted(by_task.items())
        ]
        self.count, self.most_drawn = len(runs) + len(self.unreadable), MOST_DRAWN
        self.examined = self.sections[:MOST_EXAMINED]

    def examine(self, request: Request, say: Callable[[str], None]) -> None:
        runs = [verdict.run for section in self.sections for verdict in section.verdicts]
        for section in self.examined:
            run, env = section.leader.run, section.leader.run.settings["env.id"]
            say(f"Looking closely at {run.path}")
            found = examine(run, [x for x in runs if x.settings["env.id"] == env], request)
            section.verdicts = [found if x.run is run else x for x in section.verdicts]
            section.leader = found
            for line in found.lines():
                say(line)
            if len(section.verdicts) > 1:
                say(section.tally)

    def name(self, path: Path) -> str:
        return str(path.relative_to(self.root)) if path != self.root else path.resolve().name


def _leader(verdicts: list[Verdict], ranking: Ranking | None) -> Verdict:
    """The new episodes play no part, so its return on them stays unbiased."""
    if not ranking:
        return max(verdicts, key=lambda x: x.run.steps.max(initial=0))
    best = max(ranking.groups[0].runs, key=lambda run: run.returns[-1])
    return next(x for x in verdicts if x.run is best)
