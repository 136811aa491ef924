"""`eval.vary`: the policy and the controller under other values of the environment's arguments."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from rtd3.data.controller import Controller
from rtd3.envs import calls
from rtd3.envs.make import Env
from rtd3.evaluation.held_out import HeldOut
from rtd3.evaluation.intervals import clearly_above, mean_interval
from rtd3.evaluation.rollout import mean_info
from rtd3.evaluation.task import Task
from rtd3.reports.words import figure
from rtd3.runs.limits import broken
from rtd3.spaces.columns import Episode


def _with_error(values: list[float]) -> str:
    """Their mean, and half its 95% interval."""
    mean = fmean(values)
    return figure(mean) + (f" +/- {mean_interval(values)[1] - mean:.2g}" if values[1:] else "")


@dataclass(frozen=True)
class Variation:
    name: str
    values: list[Any]
    limits: dict[str, float]
    # For each value:
    policy: list[list[Episode]]
    controller: list[list[Episode]]  # on the same seeds, if there is one

    @property
    def has_controller(self) -> bool:
        return bool(self.controller[0])

    def table(self) -> list[list[str]]:
        """With its header."""
        header = [self.name, "episodes", "return"]
        header += [f"{name.removeprefix('info/')} (limit {x:g})" for name, x in self.limits.items()]
        rows = [header + ["the controller", "lead over it"] * self.has_controller]
        for value, own, theirs in zip(self.values, self.policy, self.controller, strict=True):
            row = [str(value), str(len(own)), _with_error([x.total_reward for x in own])]
            for name, limit in self.limits.items():
                mean = mean_info(own).get(name)
                row.append("-" if mean is None else f"{mean:.3g}" + ", broken" * (mean > limit))
            if theirs:
                lead = [a.total_reward - b.total_reward for a, b in zip(own, theirs, strict=True)]
                row += [figure(fmean(x.total_reward for x in theirs)), _with_error(lead)]
            rows.append(row)
        return rows

    def cautions(self) -> Iterator[str]:
        """A sentence for each kind of fault that some value brings."""
        behind, breaking = [], []
        for value, own, theirs in zip(self.values, self.policy, self.controller, strict=True):
            returns = ([x.total_reward for x in episodes] for episodes in (theirs, own))
            behind += [str(value)] * clearly_above(*returns)
            breaking += [str(value)] * bool(broken(mean_info(own), self.limits))
        for values, fault in (behind, "is behind the controller"), (breaking, "breaks a limit"):
            if values:
                yield f"With {self.name} at {' or '.join(values)}, it {fault}."

    def lines(self) -> Iterator[str]:
        table = self.table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)
        yield from self.cautions()


def measure(
    task: Task, on: Callable[[Env], HeldOut], seeds: Callable[[HeldOut], Iterable[int]]
) -> list[Variation]:
    """One argument at a time. Each value has an environment of its own, and one exists at once."""
    settings, policy, found = task.settings, task.saved.policy(), []
    name = settings.data.controller
    controller = Controller(name, task.saved.layout) if name and settings.eval.vary else None
    for name, values in settings.eval.vary.items():
        found.append(own := Variation(name, values, settings.train.info_limits, [], []))
        for value in values:
            own.policy.append([])
            own.controller.append([])
            with calls.closing(task.make_env(**{name: value})) as env:
                for seed in seeds(held_out := on(env)):
                    own.policy[-1].append(held_out.play(policy, seed))
                    if controller:
                        own.controller[-1].append(held_out.play(controller, seed))
    return found
