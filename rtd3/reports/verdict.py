"""The answers about one run, in sentences."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from rtd3.evaluation.intervals import FEWEST, clearly_above
from rtd3.reports.findings import Evidence, Finding, findings_of
from rtd3.reports.memory import Memory
from rtd3.reports.trial import Trial
from rtd3.reports.words import counted, figure, with_interval
from rtd3.runs.outcome import Outcome

_LITTLE = 0.1  # of the lead over chance
_ENDINGS = {"failed": "Training failed. ", "killed": "Training was killed. "}


@dataclass(frozen=True)
class Verdict:
    run: Outcome
    trial: Trial | None = None
    memory: Memory | None = None
    left_out: str | None = None  # a sentence on why either is missing
    changes: tuple[str, ...] = ()  # the overrides under which the environment was played

    @cached_property
    def findings(self) -> list[Finding]:
        return findings_of(Evidence(self.run, self.trial, self.changes))

    @property
    def has_learnt(self) -> bool:
        trial = self.trial
        mark = trial and (trial.chance.returns if trial.chance else trial.controller)
        return bool(trial and mark and clearly_above(trial.returns, mark))

    @property
    def headline(self) -> str:
        return _ENDINGS.get(self.run.summary["status"], "") + self._judgement()

    def _judgement(self) -> str:
        names = "; ".join(finding.name for finding in self.findings)
        if self.has_learnt:
            return f"It learnt, but: {names}." if names else "It learnt, and nothing looks wrong."
        if names:
            return f"{names[0].upper()}{names[1:]}."
        if not (self.trial or len(self.run.steps)):
            return "There is nothing to judge it by."
        if not self.trial:
            return "Its curve shows no fault, but it was not tried on new episodes."
        if not self.trial.chance:
            return "No fault shows, but it was not compared with chance."
        return f"Too few episodes to tell. Add eval.episodes={4 * FEWEST} to rtd3 report."

    @property
    def expectation(self) -> str | None:
        if not (trial := self.trial):
            if not isinstance(best := self.run.summary.get("best_return"), int | float):
                return None
            chosen = f"best.pt had a return of {figure(best)} when it was chosen."
            return f"{chosen} Expect less on new episodes."
        success = "" if trial.success is None else f", and succeeds in {trial.success:.0%}"
        cut = f" cut at {trial.longest:,} steps" * trial.is_cut
        changed = f" with {' '.join(self.changes)}" * bool(self.changes)
        return (
            f"{trial.checkpoint}, from step {trial.steps:,}, earns {with_interval(trial.returns)} "
            f"on {counted(len(trial.returns), 'new episode')}{cut}{changed}{success}."
        )

    @property
    def baselines(self) -> dict[str, float]:
        """The returns to compare with, by whose they are."""
        trial, returns = self.trial, {}
        if trial and trial.chance:
            returns["random actions"] = fmean(trial.chance.returns)
        if trial and trial.controller:
            returns["the controller"] = fmean(trial.controller)
        elif isinstance(mark := self.run.summary.get("controller_return"), int | float):
            returns["the controller"] = mark
        return returns

    @property
    def comparison(self) -> str | None:
        parts = [f"{who} {figure(value)}" for who, value in self.baselines.items()]
        sentences = [f"For comparison: {', '.join(parts)}."] if parts else []
        if self.trial and not self.trial.chance:
            sentences.append("Random actions were not tried, as this may be a real plant.")
        return " ".join(sentences) or None

    @property
    def memory_span(self) -> str | None:
        """How far back it remembers."""
        if not self.run.settings.get("model.lstm", True):
            return "It has no memory: model.lstm=false."
        if not (memory := self.memory):
            return None
        if len(memory.whole) < FEWEST:
            return f"With {counted(len(memory.whole), 'episode')} a point, its memory is unclear."
        if self.trial and self.trial.chance and not self.has_learnt:
            return "It does not beat chance, so a change with a shorter memory proves nothing."
        alone, whole = (figure(fmean(x)) for x in (memory.returns[1], memory.whole))
        levels = f"it earns {alone} from the current step alone, and {whole} from all"
        if clearly_above(memory.returns[1], memory.whole):
            return f"Its memory does harm: {levels}."
        if not memory.helps:
            return f"Its memory is of no clear use: {levels}."
        lead = fmean(memory.whole) - self.baselines.get("random actions", fmean(memory.whole))
        if fmean(memory.whole) - fmean(memory.returns[1]) < _LITTLE * lead:
            return f"Its memory adds little: {levels}."
        short, enough = memory.bracket()
        return f"It needs {'about ' * (enough > short + 1)}its last {enough:,} steps: {levels}."

    @property
    def measures(self) -> dict[str, str]:
        """What the checks looked at."""
        returns, found = self.run.returns, {}
        if len(returns):
            highest, latest = figure(returns.max()), figure(returns[-1])
            found["Highest and latest evaluation"] = f"{highest}, {latest}"
        if trial := self.trial:
            ending = "rtd3 cut short" if trial.is_cut else "end at the time limit"
            found[f"Episodes that {ending}"] = f"{trial.timed_out:.0%}"
            if trial.at_bounds:
                name, share = trial.most_saturated()
                found[f"Steps with {name} at a bound"] = f"{share:.0%}"
            if values := trial.values:
                means = map(figure, values.episode_means().mean(axis=1))
                found["Value, and discounted return earned"] = ", ".join(means)
        return found

    def lines(self) -> list[str]:
        """For the terminal."""
        earns = " ".join(filter(None, (self.expectation, self.comparison)))
        said = [earns, self.memory and self.memory_span, self.left_out]
        for finding in self.findings:
            said += [f"- {finding.sentence}", f"  Try: {finding.command}"]
        return [f"Verdict: {self.headline}", *(f"  {line}" for line in said if line)]
