"""The replay as the training loop sees it: steps in, batches out."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from rtd3.replay.batch import Batch
from rtd3.replay.hindsight import Hindsight
from rtd3.replay.reward_limit import RewardLimit
from rtd3.replay.samplers import Sampler, Windows
from rtd3.replay.store import EpisodeStore
from rtd3.replay.windows import gather


@dataclass
class Replay:
    store: EpisodeStore
    sampler: Sampler
    batch_size: int
    burn_in: int
    n_step: int
    gamma: float
    hindsight: Hindsight | None = None
    refresh_state: bool = False
    limit: RewardLimit = field(default_factory=RewardLimit)

    @np.errstate(under="ignore")
    def sample(self) -> tuple[Batch, Windows]:
        windows = self.sampler.sample(self.batch_size)
        batch = gather(
            self.store,
            windows,
            self.burn_in,
            self.n_step,
            self.gamma,
            self.hindsight,
            self.limit.value,
        )
        return batch, windows

    @np.errstate(under="ignore")
    def learned(self, batch: Batch, windows: Windows, errors: Tensor, end_states: Tensor) -> None:
        """Take note of a batch's TD errors, `[critics, L * B]`, and of the states after it."""
        if self.refresh_state:
            self.store.refresh(windows.rows, len(batch.mask), end_states)
        if self.sampler.priorities:
            by_step = errors.abs().mean(dim=0).view_as(batch.mask) * batch.mask
            self.sampler.reprioritise(windows, by_step.cpu().numpy())

    def ended(self, lane: int) -> None:
        """Take note of a lane's latest episode, whose last step and goals are recorded."""
        if self.hindsight and self.sampler.focus != 1:
            rows = self.store.latest_episode(lane)
            if self.hindsight.moved(rows):
                self.sampler.mark(rows)

    def _parts(self) -> dict[str, Any]:
        parts = {"store": self.store, "sampler": self.sampler, "hindsight": self.hindsight}
        parts["limit"] = self.limit
        return {name: part for name, part in parts.items() if part}

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state.get(name, {}))
        if "limit" not in state:  # Format 1 has none.
            for rewards in self.store.held(self.store.reward):
                for reward in rewards.tolist():
                    self.limit.add(reward, False)
