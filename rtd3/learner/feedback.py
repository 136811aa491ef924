"""What the learner adapts to the training episodes: the limits' multipliers, and its freedom."""

from dataclasses import asdict
from typing import Any

from rtd3.errors import Rtd3Error
from rtd3.learner.multiplier import Multiplier
from rtd3.learner.stretches import Stretch, Stretches
from rtd3.learner.takeover import Takeover, leash_of
from rtd3.settings import Settings
from rtd3.spaces.columns import Chunk
from rtd3.spaces.values import unreported

_CALM, _RECENT = 10, 10  # A calm episode strays at most so many times the least of so many.
_PATIENCE = 10_000  # steps of a first episode, within which a number with a limit must show


class Feedback:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._limits = settings, settings.train.info_limits
        self._stretches, self.takeover = Stretches(len(self._limits)), Takeover()
        self._multipliers = [Multiplier() for _ in self._limits]
        self._takes_over = bool(settings.data.leash or settings.data.correction)
        self._reported: set[str] = set()  # the numbers that `info` has held
        self._straying: list[float] = []  # per step, in the latest episodes
        self._since = 0  # steps since the latest calm one

    @property
    def freedom(self) -> float:
        return float(2**self.takeover.doublings) if self._takes_over else 1.0

    @property
    def leash(self) -> float | None:
        return leash_of(self._settings.data, self.freedom)

    @property
    def multipliers(self) -> list[float]:
        return [x.value for x in self._multipliers]

    @property
    def deviations(self) -> dict[str, float]:
        """Of each limited number's mean, between the recent training episodes."""
        return {k: x.variance**0.5 for k, x in zip(self._limits, self._multipliers, strict=True)}

    def broken(self) -> dict[str, float]:
        """The recent training episodes' means, of the numbers that lie past their limits."""
        pairs = zip(self._limits.items(), self._multipliers, strict=True)
        return {name: x.mean for (name, limit), x in pairs if x.count and x.mean > limit}

    def add(self, chunk: Chunk, steps: int) -> None:
        """The run has taken so many `steps` with it."""
        if not (self._limits or self._takes_over):
            return
        if not all(x.count for x in self._multipliers):
            self._reported.update(*chunk.numbers)
        since_warm_up = max(steps - self._settings.train.warmup_steps, 0)
        for stretch in self._stretches.add(chunk):
            if self._takes_over and not stretch.is_remainder:
                self.takeover.add(stretch, self._settings.data, since_warm_up)
            if self._limits:
                self._price(stretch, steps)

    def _price(self, stretch: Stretch, steps: int) -> None:
        """Exploring may pass a limit whatever the price, so only the calmer episodes count."""
        self._straying = [*self._straying[1 - _RECENT :], stretch.straying / stretch.steps]
        is_calm = self._straying[-1] <= _CALM * min(self._straying)
        self._since += stretch.steps
        each = self._limits.items(), self._multipliers, stretch.sums, stretch.counts
        for (name, limit), multiplier, total, count in zip(*each, strict=True):
            is_late = stretch.terminated or stretch.truncated or steps >= _PATIENCE
            if count and is_calm:
                multiplier.add(total / count, self._since, limit)
            elif is_late and not (multiplier.count or name in self._reported):
                raise Rtd3Error(unreported(name, self._reported))
        self._since *= not is_calm

    def add_record(self, chunk: Chunk) -> None:
        """A whole recorded episode. A controller's own episodes tell more of today's plant."""
        for stretch in (
            () if self._settings.data.controller else Stretches(len(self._limits)).add(chunk)
        ):
            if not stretch.is_remainder:
                self.takeover.refer_to(stretch.total_reward)

    def charts(self) -> dict[str, float]:
        charts = {"train/freedom": self.freedom} if self._takes_over else {}
        for (name, limit), x in zip(self._limits.items(), self._multipliers, strict=True):
            own = {"limit": limit, "multiplier": x.value} | ({"trained": x.mean} if x.count else {})
            charts |= {f"{name.replace('info', 'limits', 1)}/{k}": y for k, y in own.items()}
        return charts

    def state_dict(self) -> dict[str, Any]:
        return {
            "stretches": self._stretches.state_dict(),
            "takeover": asdict(self.takeover),
            "multipliers": [*map(asdict, self._multipliers)],
            "calm": [self._straying, self._since],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._stretches.load_state_dict(state["stretches"])
        self.takeover = Takeover(**state["takeover"])
        self._multipliers = [Multiplier(**x) for x in state["multipliers"]]
        self._straying, self._since = state["calm"]
