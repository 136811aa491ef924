"""Collecting and learning in turn, at the replay ratio."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from rtd3.acting.curriculum import Call, note_latest
from rtd3.acting.net_policy import misfit
from rtd3.acting.recorded import as_chunk, fill_gaps
from rtd3.acting.source import Assignment, Source
from rtd3.data.records import Record
from rtd3.errors import Diverged
from rtd3.learner.learner import Learner
from rtd3.learner.schedules import annealed
from rtd3.learner.state_refresh import refresh_states
from rtd3.nets.statistics import Statistics, next_fit
from rtd3.replay import mixture
from rtd3.replay.buffer import Replay
from rtd3.settings import Settings
from rtd3.settings.pace import step_of, updates_due
from rtd3.spaces.columns import Chunk
from rtd3.spaces.layout import Layout
from rtd3.spaces.ranges import Ranges, guarded, named


@dataclass
class Trainer:
    settings: Settings
    layout: Layout
    source: Source
    statistics: Statistics
    replay: Replay
    learner: Learner
    acting: nn.ModuleList  # the networks that the source needs
    job: Assignment  # the source's
    records: Replay | None = None  # the recorded episodes
    steps: int = 0
    _freedom: float = 1.0  # that the source has

    def collect(self, until: int) -> Chunk | None:
        """Take steps, at most up to `until`, the next update or the next change of the scales."""
        train, steps = self.settings.train, self.steps
        update = step_of(train, updates_due(train, steps) + 1)
        end = max(min(until, update, next_fit(steps)), steps + 1)
        if (chunk := self.source.collect(range(steps, end))) is None:
            return None
        self.replay.add(chunk)
        self.steps += len(chunk)
        self.learner.feedback.add(chunk, self.steps)
        self._hand_on_freedom()
        if self.steps >= next_fit(steps):
            self.statistics.fit(steps, self.steps)
            self.source.take(self.acting)
        return chunk

    def _hand_on_freedom(self) -> None:
        if (freedom := self.learner.feedback.freedom) != self._freedom:
            self._freedom = freedom
            self.acting.get_buffer("freedom").fill_(freedom)
            self.source.take(self.acting)

    def learn(self, report: bool = False) -> dict[str, float]:
        """Make the updates that the latest step has earned. With `report`, return their metrics."""
        train = self.settings.train
        due = updates_due(train, self.steps) - updates_due(train, self.steps - 1)
        return self._update(due, report) if due else {}

    @property
    def offline_updates_left(self) -> int:
        return (
            0 if self.steps else max(self.settings.train.offline_updates - self.learner.updates, 0)
        )

    def learn_offline(self, most: int) -> dict[str, float]:
        return self._update(min(self.offline_updates_left, most), report=True)

    def _update(self, count: int, report: bool) -> dict[str, float]:
        algo, shares = self.settings.algo, [(self.replay, 1.0)]
        if self.records:
            share = self.settings.data.share if self.steps else 1.0
            shares = [(self.replay, 1 - share), (self.records, share)]
        if (gamma := annealed(algo, max(self.steps - 1, 0)).gamma) is None:
            gamma = max(replay.horizon.gamma for replay, _ in shares)
        for replay, _ in shares:
            replay.gamma = gamma
        reported: dict[str, torch.Tensor] = {}
        for left in reversed(range(count)):
            batch, drawn = mixture.sample(shares)
            errors, states, metrics = self.learner.update(
                batch, report and left < algo.policy_delay, self.steps
            )
            mixture.learned(batch, drawn, errors, states)
            reported.update(metrics)
            self._refresh_if_due()
        self.source.take(self.acting)
        for tag, value in reported.items():
            if tag.startswith("loss/") and not value.isfinite():
                raise Diverged(f"by step {self.steps}, {tag}")
        return {tag: value.item() for tag, value in reported.items()}

    def _refresh_if_due(self) -> None:
        replay = self.settings.replay
        if replay.reread_every and self.learner.updates % replay.reread_every == 0:
            for held in filter(None, (self.replay, self.records)):
                refresh_states(
                    held, self.learner, at_once=4 * replay.batch_size * replay.sequence_length
                )

    def call(self, call: Call) -> None:
        note_latest(self.job.calls, call)
        self.source.call(call)

    def start_from(self, origin: dict[str, Any]) -> None:
        try:
            self.learner.start_from(origin["policy"], origin.get("training", {}).get("algorithm"))
        except RuntimeError as error:
            raise misfit(error) from None
        for _, leaf, columns in guarded(self.layout.obs) if origin.get("ranges") else ():
            known = np.array([origin["ranges"][leaf.name][end] for end in ("low", "high")])
            self.statistics.extremes[:, columns] = known - (leaf.origin or 0)
        self.source.take(self.acting)

    @property
    def ranges(self) -> Ranges | None:
        return named(self.layout.obs, self.statistics.extremes)

    def take_records(self, records: list[Record]) -> None:
        """It empties the list, so that they are not held twice."""
        assert self.records is not None
        nets = copy.deepcopy(self.acting).cpu()
        if self.layout.obs.has_gaps:
            fill_gaps(records)
        records.reverse()
        while records:
            self.records.add(chunk := as_chunk(records.pop(), nets, self.records.store.columns))
            self.learner.feedback.add_record(chunk)
        self.statistics.fit(0, 0)
        self.source.take(self.acting)

    def warnings(self) -> Iterator[str]:
        for part in self.source, self.replay, self.statistics:
            yield from part.warnings()
        for warning in self.records.warnings() if self.records else ():
            yield f"In the recorded episodes, counted end to end: {warning}"

    def check_finite(self) -> None:
        if not self.learner.is_finite():
            raise Diverged(f"by step {self.steps}, a loss and with it the weights")

    def state_dict(self) -> dict[str, Any]:
        """All but the policy's own, which stands apart in a checkpoint."""
        return {
            "algorithm": self.learner.state_dict(),
            "replay": self.replay.state_dict(),
            "records": self.records and self.records.state_dict(),
            "statistics": self.statistics.state_dict(),
            "source": self.source.state_dict(),
            "calls": self.job.calls,
            "torch_rng": torch.get_rng_state(),  # for a core with dropout
        }

    def restore(self, checkpoint: dict[str, Any]) -> bool:
        """Returns False if a running episode had to be given up."""
        state, self.steps = checkpoint["training"], checkpoint["steps"]
        try:
            self.learner.load_policy(checkpoint["policy"])
            self.learner.load_state_dict(state["algorithm"])
        except RuntimeError as error:
            raise misfit(error) from None
        self._hand_on_freedom()
        self.source.take(self.acting)
        self.replay.load_state_dict(state["replay"])
        if self.records:
            self.records.load_state_dict(state["records"])
        self.statistics.load_state_dict(state["statistics"])
        self.job.calls.update(copy.deepcopy(state.get("calls", {})))  # It lets go of the file.
        repeated = self.source.load_state_dict(state["source"] | {"taken": self.steps})
        torch.set_rng_state(state["torch_rng"].clone())
        return repeated
