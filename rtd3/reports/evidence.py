"""What the findings go by, and the commands that they propose."""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from rtd3.evaluation.intervals import clear_sign
from rtd3.reports.trial import Trial
from rtd3.reports.words import agent_call, command
from rtd3.reports.yardsticks import CONTROLLER
from rtd3.runs.outcome import Outcome
from rtd3.settings.schema import NO_ENV

ENOUGH = 10  # episodes, to say that there is no lead or no fault
_TRIFLE = 0.01  # of the lead over chance
_FIRST_STEPS = 20_000  # online, after offline training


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

    @property
    def has_enough(self) -> bool:
        trial = self.trial
        return bool(trial and min(map(len, [trial.returns, *trial.yardsticks.values()])) >= ENOUGH)

    def beats(self, who: str) -> bool:
        """Clearly, and by more than a trifle. Any clear lead over a controller counts."""
        assert self.trial
        lead, gained = self.trial.lead_over(who), fmean(self.trial.returns)
        least = _TRIFLE * (gained - self.floor) if self.trial.chance and who != CONTROLLER else 0
        return clear_sign(lead) > 0 and fmean(lead) > least

    @property
    def is_offline(self) -> bool:
        return not self.run.summary.get("steps")

    @property
    def may_explore(self) -> bool:
        """Whether it can be told to take more random actions."""
        settings, is_single = self.run.settings, self.run.summary.get("single_instance")
        return not (
            self.is_offline or self.run.limits or is_single or settings.get("data.controller")
        )

    @property
    def longer(self) -> str:
        """In words, what `resume` does."""
        return "let it learn on the environment" if self.is_offline else "train longer"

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
        for key, value in (changes or {}).items():
            values[key] = f"{value:.4g}"
            if settings.get(final := key.replace(".", ".final_")) is not None:
                values[final] = values[key]
        if settings["env.id"] == NO_ENV and not self.is_offline:
            own = (f"{key}={x}" for key, x in values.items() if not key.startswith("eval."))
            return agent_call(self.run.path, own)
        length: dict[str, object] = {}
        if summary["status"] == "finished":
            length["train.steps"] = 2 * summary.get("steps", 0) or _FIRST_STEPS
            if settings.get("train.target_return") is not None:
                length["train.target_return"] = "null"
        return command("train", {"resume": self.run.path, **length, **values}, self.changes)
