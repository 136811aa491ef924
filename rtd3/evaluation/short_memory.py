"""A policy with a shorter memory, to measure the whole one against."""

from typing import Any

import numpy as np

from rtd3.acting.policy import Model
from rtd3.spaces.given_actions import read_applied

_MOST_COPIES = 32


class ShortMemory:
    """The policy as it would act if its episode had begun at most `span` observations ago.

    Copies of it start in turn, all read what really happens, and the oldest acts. So that a step's
    cost has a bound, a long span has gaps between the starts, and is then up to 1/16 shorter.
    """

    def __init__(self, model: Model, span: int) -> None:
        self._model, self._gap = model, -(-span // _MOST_COPIES)
        self._copies = span // self._gap

    def reset(self) -> None:
        self._state = np.zeros((self._copies, self._model.state_size), np.float32)
        self._before = np.zeros((1, self._model.layout.actions.size), np.float32)
        self._time = 0

    def act(self, obs: Any, reward: Any = 0.0, *, applied: Any = None) -> Any:
        layout, copies = self._model.layout, self._copies
        turn, since = divmod(self._time, self._gap)
        if not since:
            self._state[turn % copies] = 0
        if applied is not None:
            self._before = read_applied(layout.actions, [applied], 1)
        actions, inner, self._state = self._model.act(
            [leaf.read(obs)[None].repeat(copies, axis=0) for leaf in layout.obs.every],
            self._before.repeat(copies, axis=0),
            np.full(copies, reward, np.float32),
            self._state,
        )
        oldest = (turn + 1) % copies if turn >= copies else 0
        self._before, self._time = inner[oldest : oldest + 1], self._time + 1
        return layout.actions.rows(actions)[oldest]
