"""The replay as the training loop sees it: chunks in, batches out."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rtd3.replay.batch import Batch
from rtd3.replay.hindsight import Hindsight
from rtd3.replay.horizon import Horizon
from rtd3.replay.outliers import RewardOutliers
from rtd3.replay.samplers import Sampler, Windows
from rtd3.replay.store import EpisodeStore
from rtd3.replay.windows import gather
from rtd3.spaces.columns import Chunk

# Steps between checks that `compute_reward` agrees with the rewards that `step` pays.
_REWARD_CHECK_EVERY = 50
_USUAL = 0.8  # the share of the episodes from which on moving the achieved goal earns no bonus


@dataclass
class Replay:
    store: EpisodeStore
    sampler: Sampler
    batch_size: int
    burn_in: int
    n_step: int
    gamma: float | None  # None leaves it to the horizon
    hindsight: Hindsight | None = None
    refresh_state: bool = False
    horizon: Horizon = field(default_factory=Horizon)
    outliers: RewardOutliers = field(default_factory=RewardOutliers)
    _unexplained: bool = False

    def sample(self) -> tuple[Batch, Windows]:
        windows = self.draw()
        return self.gather(windows), windows

    @np.errstate(under="ignore")
    def draw(self, share: float = 1.0) -> Windows:
        return self.sampler.sample(max(round(share * self.batch_size), 1))

    @np.errstate(under="ignore")
    def gather(self, windows: Windows, length: int = 0) -> Batch:
        """Padded to `length` trained steps, if that is more than they have."""
        gamma = self.horizon.gamma if self.gamma is None else self.gamma
        learning = self.burn_in, self.n_step, gamma, self.hindsight
        batch = gather(self.store, windows, *learning, self.outliers.tail, length)
        if self.hindsight and self.sampler.focus != 1:
            steps, which = np.divmod(batch.places, len(windows.rows))
            moves = self.hindsight.moves(self.store.shift(windows.rows[which], steps), self.n_step)
            rarity = max(1 - self.sampler.marked_share() / _USUAL, 0)
            batch.moves = batch.weight.new_tensor(rarity * moves)
        return batch

    def add(self, chunk: Chunk) -> None:
        written, before = self.store.add(chunk), self.outliers.steps
        self.outliers.add(chunk.reward)
        self.horizon.add(written.numbers, chunk.terminated)
        if not self.hindsight:
            return
        self.hindsight.record(chunk, written)
        for rows in written.finished if self.sampler.focus != 1 else ():
            if len(rows) > 1 and self.hindsight.moved(rows):
                self.sampler.mark(rows)
        for row in written.arrivals[(before + written.steps) % _REWARD_CHECK_EVERY == 0]:
            self._unexplained |= not self.hindsight.explains(row[None])

    def warnings(self) -> Iterator[str]:
        if news := self.outliers.news():
            yield news
        if self._unexplained:
            yield (
                "compute_reward does not give the reward that step() pays, and hindsight trains "
                "on compute_reward's. A wrapper that changes rewards needs its own compute_reward."
            )

    def _parts(self) -> dict[str, Any]:
        parts = {"store": self.store, "sampler": self.sampler, "hindsight": self.hindsight}
        parts |= {"outliers": self.outliers, "horizon": self.horizon}
        return {name: part for name, part in parts.items() if part}

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
