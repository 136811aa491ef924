"""The answers about one run, in sentences."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from rtd3.evaluation.intervals import FEWEST, clearly_above
from rtd3.reports.evidence import ENOUGH, Evidence, Finding
from rtd3.reports.findings import findings_of
from rtd3.reports.memory import Memory
from rtd3.reports.reliance import Reliance
from rtd3.reports.robustness import Variation
from rtd3.reports.trial import Trial
from rtd3.reports.words import counted, figure, listed, with_interval
from rtd3.reports.yardsticks import CONTROLLER, RANDOM
from rtd3.runs.limits import in_words
from rtd3.runs.outcome import Outcome

_LITTLE = 0.1  # of the lead over chance
_MOST_ROWS = 8  # of a kind
_ENDINGS = {"failed": "Training failed.", "killed": "Training was killed."}


@dataclass(frozen=True)
class Verdict:
    run: Outcome
    trial: Trial | None = None
    memory: Memory | None = None
    left_out: str | None = None  # a sentence on why either is missing
    changes: tuple[str, ...] = ()  # the overrides under which the environment was played
    reliance: Reliance | None = None
    variations: tuple[Variation, ...] = ()

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.run, self.trial, self.changes)

    @cached_property
    def findings(self) -> list[Finding]:
        return findings_of(self.evidence)

    @property
    def why_unjudged(self) -> str | None:
        if not (trial := self.trial):
            return "it was not tried on new episodes"
        if not self.evidence.has_enough:
            count = min(map(len, [trial.returns, *trial.yardsticks.values()]))
            return f"{count} of the {ENOUGH} episodes that it takes were played"
        if not trial.conduct:
            return "its trial lacks some of today's checks"
        return None if trial.yardsticks else "nothing was played to compare it with"

    @property
    def has_learnt(self) -> bool:
        """With a clear lead over every yardstick."""
        trial = self.trial
        return bool(
            trial and not self.why_unjudged and all(map(self.evidence.beats, trial.yardsticks))
        )

    @property
    def is_fit(self) -> bool:
        """To be deployed, as far as the yardsticks and the limits go."""
        return self.has_learnt and not any(x.name == "breaks a limit" for x in self.findings)

    @property
    def _controller_is_absent(self) -> bool:
        """The run has one, and it did not play the trial's episodes."""
        return bool(self.run.settings.get("data.controller")) and not (
            self.trial and self.trial.controller
        )

    @property
    def headline(self) -> str:
        parts = _ENDINGS.get(self.run.summary["status"]), self._judgement(), self.lead
        return " ".join(filter(None, parts))

    def _judgement(self) -> str:
        names = "; ".join(finding.name for finding in self.findings)
        if why := self.why_unjudged:
            return f"It cannot be judged: {why}." + f" Seen so far: {names}." * bool(names)
        if self.has_learnt:
            return f"It learnt, but: {names}." if names else "It learnt, and nothing looks wrong."
        return f"{names[0].upper()}{names[1:]}."

    @property
    def lead(self) -> str | None:
        """Over the strongest yardstick."""
        if not (self.trial and (others := self.trial.yardsticks)):
            return None
        who = self.trial.strongest
        lead, which = self.trial.lead_over(who), ", the strongest yardstick," * (len(others) > 1)
        if fmean(lead) < 0:
            return f"It trails {who}{which} by {with_interval([-x for x in lead])}."
        return f"It leads {who}{which} by {with_interval(lead)}."

    @property
    def advice(self) -> str:
        """The answer, for whoever decides on the deployment."""
        has_one = CONTROLLER in self.baselines or self._controller_is_absent
        stay = "Keep the controller." if has_one else "Do not deploy it yet."
        if self.why_unjudged or (self.is_fit and self._controller_is_absent):
            return f"There is not enough evidence. {stay}"
        if not self.is_fit:
            return stay
        other = CONTROLLER if CONTROLLER in self.baselines else "each yardstick below"
        return f"The policy is better than {other}" + (
            ", but see the findings first." if self.findings else "."
        )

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
        if self.trial:
            return {who: fmean(x) for who, x in self.trial.yardsticks.items()}
        mark = self.run.summary.get("controller_return")  # on the episodes that chose best.pt
        return {CONTROLLER: mark} if isinstance(mark, int | float) else {}

    @property
    def comparison(self) -> str | None:
        parts = [f"{who} {figure(value)}" for who, value in self.baselines.items()]
        sentences = [f"For comparison: {', '.join(parts)}."] if parts else []
        if self.trial and not self.trial.chance:
            sentences.append("Random actions were not tried, as this may be a real plant.")
        if self.trial and self._controller_is_absent:
            sentences.append("The run's controller did not play, and may be better.")
        if self.trial and not self.evidence.has_enough:
            sentences.append(f"For more episodes, add eval.episodes={2 * ENOUGH} to rtd3 report.")
        elif self.trial and not self.trial.yardsticks:
            sentences.append("To compare it with yours, add data.controller= to rtd3 report.")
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
        if self.trial and self.trial.chance and not self.evidence.beats(RANDOM):
            return "It does not beat chance, so a change with a shorter memory proves nothing."
        alone, whole = (figure(fmean(x)) for x in (memory.returns[1], memory.whole))
        levels = f"it earns {alone} from the current step alone, and {whole} from all"
        if clearly_above(memory.returns[1], memory.whole):
            return f"Its memory does harm: {levels}."
        if not memory.helps:
            return f"Its memory is of no clear use: {levels}."
        lead = fmean(memory.whole) - self.baselines.get(RANDOM, fmean(memory.whole))
        if fmean(memory.whole) - fmean(memory.returns[1]) < _LITTLE * lead:
            return f"Its memory helps, by under {_LITTLE:.0%} of its lead over chance: {levels}."
        short, enough = memory.bracket()
        return f"It needs {'about ' * (enough > short + 1)}its last {enough:,} steps: {levels}."

    @property
    def uses(self) -> str | None:
        """Which readings it needs."""
        if not (reliance := self.reliance):
            return None
        earned = fmean(reliance.whole)
        needed, spare = reliance.judged(earned - self.baselines.get(RANDOM, 0))
        unclear = [name for name in reliance.losses if name not in (*needed, *spare)]
        forms = "It needs {}.", "It does about as well without {}.", "For {} it is unclear."
        pairs = zip(forms, (needed, spare, unclear), strict=True)
        return " ".join(form.format(listed(names)) for form, names in pairs if names) or None

    @property
    def beside(self) -> list[list[str]]:
        """In the task's units: a row's name, the policy's figure, and any controller's."""
        if not (self.trial and (own := self.trial.conduct)):
            return []
        both, limits = [own, *filter(None, [self.trial.controller_conduct])], self.run.limits
        returns = filter(None, [self.trial.returns, self.trial.controller])
        rows = [["Return of an episode", *(figure(fmean(x)) for x in returns)]]
        for name in [*dict.fromkeys([*limits, *own.info])][: len(limits) + _MOST_ROWS]:
            limit = f" (limit {limits[name]:g})" if name in limits else ""
            cells = (figure(x.info[name]) if name in x.info else "-" for x in both)
            rows.append([f"Mean {name.removeprefix('info/')}{limit}", *cells])
        for name in sorted(own.travel, key=lambda x: -own.travel[x])[:_MOST_ROWS]:
            rows.append(
                [f"{name} moves per step, of its range", *(f"{x.travel[name]:.1%}" for x in both)]
            )
            rows.append([f"Steps that reverse {name}", *(f"{x.reversals[name]:.0%}" for x in both)])
        return [*rows, ["Episodes that end early", *(f"{x.early:.0%}" for x in both)]]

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
        within = self.trial and self.trial.conduct and self.trial.conduct.info
        kept = [
            in_words(x, within, self.run.limits) for x in self.run.limits if within and x in within
        ]
        said = [earns, f"Limits: {', '.join(kept)}." * bool(kept), self.memory and self.memory_span]
        said += [self.uses, *(line for x in self.variations for line in x.lines()), self.left_out]
        for finding in self.findings:
            said += [f"- {finding.sentence}", f"  Try: {finding.command}"]
        return [f"Verdict: {self.headline}", *(f"  {line}" for line in said if line)]
