"""What `rtd3.load` returns. Nothing here imports torch."""

import warnings
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from rtd3.errors import Rtd3Error
from rtd3.spaces.given_actions import read_applied
from rtd3.spaces.layout import Layout
from rtd3.spaces.masks import WithBase, WithMask
from rtd3.spaces.ranges import Guard, Ranges
from rtd3.spaces.values import untracked

NO_RANGES = (
    "This policy has no ranges of its readings, so none counts as unfamiliar. An earlier release "
    "stored it: load or export it from its run's folder, whose replay has them."
)
_MOST_BYTES = 2**30  # of a batch's state


class Model(Protocol):
    """The networks, in torch or in an ONNX file. It keeps no state, and it pickles."""

    layout: Layout
    state_size: int
    reads_reward: bool

    def act(
        self,
        values: list[np.ndarray],
        prev_action: np.ndarray,
        reward: np.ndarray,
        state: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From each leaf's values as read: the actions, those in the agent's units, the state."""


def as_given(layout: Layout, obs: Any, mask: Any, base: Any) -> Any:
    """The observation with what comes beside it, as the environments give it inside rtd3."""
    if mask is not None and not layout.obs.mask:
        raise Rtd3Error(
            "This policy was trained without action masks, and cannot take mask=. "
            "Train a new one on an environment that gives them."
        )
    if base is not None and not layout.obs.correction:
        raise Rtd3Error("This policy was trained without data.correction, and cannot take base=.")
    if base is not None:
        return WithBase(obs, base)
    return obs if mask is None else WithMask(obs, mask)


class _Stateful:
    """A row of the state is the model's, then the previous action. Zeros are an episode's start.

    The array is replaced and never written to, so a copy of the policy goes its own way.
    """

    def __init__(
        self, model: Model, shape: tuple[int, ...], guard: Guard | None, warns: bool
    ) -> None:
        self._guard, self._warns, self._values = guard, warns and bool(guard), list[np.ndarray]()
        self._model, self._shape = model, (*shape, model.state_size + model.layout.actions.size)
        self._state = self._blank = np.zeros(self._shape, np.float32).reshape(-1, self._shape[-1])

    @property
    def state(self) -> np.ndarray:
        """A copy of all that it remembers, as float32. Assign it to go on from there."""
        return self._state.reshape(self._shape).copy()

    @state.setter
    def state(self, value: Any) -> None:
        try:
            state = np.array(untracked(value), np.float32)
        except (TypeError, ValueError):
            raise Rtd3Error(f"A state is an array of numbers, not {value!r:.100}.") from None
        if state.shape != self._shape:
            raise Rtd3Error(f"This policy's state has the shape {self._shape}, not {state.shape}.")
        if not (np.isfinite(state).all() and np.isin(state[..., 0], (0, 1)).all()):
            raise Rtd3Error("That is no state of a policy. Assign what `policy.state` gave.")
        self._state = state.reshape(self._blank.shape)

    def _act(self, values: list[np.ndarray], reward: Any, applied: Any) -> Any:
        size, state = self._model.state_size, self._state
        before = state[:, size:]
        if applied is not None and state[:, 0].any():
            before = read_applied(self._model.layout.actions, applied, len(state))
        paid = self._paid(reward) if self._model.reads_reward else self._blank[:, 0]
        actions, inner, after = self._model.act(values, before, paid, state[:, :size])
        self._state, self._values = np.concatenate((after, inner), axis=1), values
        if self._warns and (names := next(filter(None, self._unfamiliar()), None)):
            self._warns = False
            warnings.warn(
                f"{', '.join(names[:8])}: far outside all that the policy saw in training, so its "
                "action is a guess. This is said once; after each act(), see policy.unfamiliar.",
                stacklevel=3,
            )
        return actions

    def _unfamiliar(self) -> list[list[str]]:
        if not self._guard:
            warnings.warn(NO_RANGES, stacklevel=3)
        if self._guard and self._values:
            return self._guard.unfamiliar(self._values)
        return [[] for _ in self._state]

    def _paid(self, reward: Any) -> np.ndarray:
        started = self._state[:, 0] == 1
        try:
            with np.errstate(all="ignore"):
                paid = np.array(untracked(reward), np.float32).reshape(len(started))
        except (TypeError, ValueError):
            paid = np.full(len(started), np.nan, np.float32)
        if not np.isfinite(paid[started]).all():
            each = ", with a reward for each row" * (len(self._shape) > 1)
            raise Rtd3Error(
                f"This policy was trained with model.prev_reward=true, and got the reward "
                f"{reward!r:.100}. After an episode's first step, call act(obs, reward){each}."
            )
        return np.where(started, paid, np.float32(0))


class Policy(_Stateful):
    """Follows one episode at a time."""

    def __init__(self, model: Model, ranges: Ranges | None = None, warns: bool = False) -> None:
        super().__init__(
            model, (), None if ranges is None else Guard(model.layout.obs, ranges), warns
        )

    @property
    def unfamiliar(self) -> list[str]:
        """After `act`: the readings that lay far outside all that training saw."""
        return self._unfamiliar()[0]

    def reset(self) -> None:
        """Forget the past. Call it at the start of each episode."""
        self._state = self._blank

    def act(
        self,
        obs: Any,
        reward: float | None = None,
        *,
        mask: Any = None,
        applied: Any = None,
        base: Any = None,
    ) -> Any:
        """The action for `obs`, in the environment's own units.

        `reward` is the one that came with `obs`. Only a policy trained with
        `model.prev_reward=true` reads it, and not at an episode's first step. `mask` marks the
        legal actions, for a policy that was trained with masks. `applied` is what the previous
        action became, if it was not carried out as it was given. `base` is your controller's
        action, for a policy that was trained with `data.correction`.
        """
        layout, obs = self._model.layout, as_given(self._model.layout, obs, mask, base)
        actions = self._act(
            [leaf.read(obs)[None] for leaf in layout.obs.every],
            reward,
            None if applied is None else [applied],
        )
        return layout.actions.rows(actions)[0]

    def batch(self, count: int) -> "Fleet":
        """The same policy for `count` episodes at once, each at its start."""
        if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
            raise Rtd3Error(f"batch({count!r}): give a whole number of episodes, 1 or more.")
        if int(count) * self._blank.nbytes > _MOST_BYTES:
            most = _MOST_BYTES // self._blank.nbytes
            raise Rtd3Error(f"batch({count}) is too large: this policy takes up to {most:,}.")
        return Fleet(self._model, (int(count),), self._guard, self._warns)


class Fleet(_Stateful):
    """Follows several episodes. Every argument and result has a leading axis for them."""

    def __len__(self) -> int:
        return len(self._state)

    @property
    def unfamiliar(self) -> list[list[str]]:
        """After `act`, for each row: the readings that lay far outside all that training saw."""
        return self._unfamiliar()

    def reset(self, rows: Sequence[int] | np.ndarray | None = None) -> None:
        """Forget the past of all episodes, or of some, given by their indices or by a mask."""
        state = self._blank if rows is None else self._state.copy()
        if rows is not None and (index := np.asarray(untracked(rows))).size:
            try:
                state[index] = 0
            except IndexError as error:
                raise Rtd3Error(
                    f"reset({rows!r:.100}) on a batch of {len(self)}: {error}"
                ) from None
        self._state = state

    def act(
        self,
        obs: Any,
        reward: Any = None,
        *,
        mask: Any = None,
        applied: Any = None,
        base: Any = None,
    ) -> Any:
        """`obs` is as a Gymnasium vector environment gives it, or a list of observations."""
        leaves, obs = self._model.layout.obs.every, as_given(self._model.layout, obs, mask, base)
        return self._act([leaf.read_many(obs, len(self)) for leaf in leaves], reward, applied)
