"""How far back a policy remembers: its return when it may read only its latest steps."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from rtd3.acting.policy import Model, Policy
from rtd3.evaluation.held_out import HeldOut
from rtd3.evaluation.intervals import clear_sign
from rtd3.evaluation.short_memory import ShortMemory

_ENOUGH = 0.9  # of what the whole memory adds
_BISECTIONS = 5


@dataclass(frozen=True)
class Memory:
    returns: dict[int, list[float]]  # by span, on the same seeds; the longest is the whole episode

    @property
    def whole(self) -> list[float]:
        return self.returns[max(self.returns)]

    @property
    def helps(self) -> bool:
        return clear_sign(np.subtract(self.whole, self.returns[1])) > 0

    def bracket(self) -> tuple[int, int]:
        """The longest span that is too short, and the next. Only where memory `helps`."""
        means = {span: fmean(x) for span, x in self.returns.items()}
        level = means[1] + _ENOUGH * (fmean(self.whole) - means[1])
        short = max(span for span, mean in means.items() if mean < level)
        return short, min(span for span in means if span > short)


def measure(held_out: HeldOut, model: Model, longest: int) -> Memory:
    """At the powers of two below an episode's `longest`, and then closer where the return rises."""
    shorter = [2**n for n in range((longest - 1).bit_length())]
    agents = {span: ShortMemory(model, span) for span in shorter} | {longest: Policy(model)}
    memory, seeds = Memory({span: [] for span in agents}), []
    for seed in held_out.seeds(most=40, least=1, parts=3):
        seeds.append(seed)
        for span, agent in agents.items():
            memory.returns[span].append(held_out.total(agent, seed))
    for _ in range(_BISECTIONS * memory.helps):
        if (span := sum(memory.bracket()) // 2) not in memory.returns:
            agent = ShortMemory(model, span)
            memory.returns[span] = [held_out.total(agent, seed) for seed in seeds]
    return Memory(dict(sorted(memory.returns.items())))
