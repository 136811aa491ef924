"""Collecting and learning in turn, at the replay ratio."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from rtd3.acting.net_policy import misfit
from rtd3.acting.source import Source
from rtd3.algos.learner import Learner
from rtd3.envs.columns import Chunk
from rtd3.envs.layout import Layout
from rtd3.errors import Diverged
from rtd3.replay.buffer import Replay
from rtd3.settings import Settings
from rtd3.settings.annealing import annealed
from rtd3.settings.pace import step_of, updates_due
from rtd3.training.statistics import Statistics


@dataclass
class Trainer:
    settings: Settings
    layout: Layout
    source: Source
    statistics: Statistics
    replay: Replay
    learner: Learner
    acting: nn.ModuleList  # the networks that the source needs
    steps: int = 0

    def collect(self, until: int) -> Chunk | None:
        """Take steps, at most up to `until`, the next update or the next change of the scales."""
        train, steps = self.settings.train, self.steps
        update = step_of(train, updates_due(train, steps) + 1)
        end = max(min(until, update, self.statistics.next_fit(steps)), steps + 1)
        if (chunk := self.source.collect(range(steps, end))) is None:
            return None
        self.replay.add(chunk)
        if self.statistics.add(chunk, steps):
            self.source.take(self.acting)
        self.steps += len(chunk)
        return chunk

    def learn(self, report: bool = False) -> dict[str, float]:
        """Make the updates that the latest step has earned. With `report`, return their metrics."""
        train, algo = self.settings.train, self.settings.algo
        due = updates_due(train, self.steps) - updates_due(train, self.steps - 1)
        if due and algo.anneal_steps:
            now = annealed(algo, self.steps - 1)
            self.replay.gamma = now.gamma
            for optimiser in self.learner.optimisers.values():
                optimiser.lr = now.lr
        reported = {}
        for left in reversed(range(due)):
            batch, windows = self.replay.sample()
            errors, states, metrics = self.learner.update(
                batch, report and left < algo.policy_delay
            )
            self.replay.learned(batch, windows, errors, states)
            reported.update(metrics)
        if due:
            self.source.take(self.acting)
        for tag, value in reported.items():
            if tag.startswith("loss/") and not value.isfinite():
                raise Diverged(f"by step {self.steps}, {tag}")
        return {tag: value.item() for tag, value in reported.items()}

    def check_finite(self) -> None:
        if not self.learner.is_finite():
            raise Diverged(f"by step {self.steps}, a loss and with it the weights")

    def state_dict(self) -> dict[str, Any]:
        """All but the policy's own, which stands apart in a checkpoint."""
        return {
            "algorithm": self.learner.state_dict(),
            "replay": self.replay.state_dict(),
            "statistics": self.statistics.state_dict(),
            "source": self.source.state_dict(),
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
        self.source.take(self.acting)
        self.replay.load_state_dict(state["replay"])
        self.statistics.load_state_dict(state["statistics"])
        repeated = self.source.load_state_dict(state["source"] | {"taken": self.steps})
        torch.set_rng_state(state["torch_rng"].clone())
        return repeated
