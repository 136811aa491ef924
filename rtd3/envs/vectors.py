"""A Gymnasium vector environment, made alike in all three of its autoreset modes."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorObservationWrapper
from gymnasium.vector.utils import concatenate, create_empty_array

from rtd3.envs import calls
from rtd3.envs.batches import infos_of, observations_of, rows_of
from rtd3.errors import Rtd3Error
from rtd3.spaces import masks
from rtd3.spaces.actions import actions_of

# The names of an episode's last observation: in Gymnasium, before its 1.0, and in SB3.
_FINAL_KEYS = "final_obs", "final_observation", "terminal_observation"
_DECLARE = (
    'Set envs.metadata = {**envs.metadata, "autoreset_mode": MODE}, where MODE is "SameStep" if '
    'the step that ends an episode returns the next one\'s first observation, "NextStep" if the '
    'step after it does, and "Disabled" if only reset(options={"reset_mask": ...}) does.'
)
# Without shared memory, AsyncVectorEnv still carries out an autoreset that was due before reset(),
# in place of the next step. Training and evaluation may share one, so these are kept beside it.
_STILL_DUE = WeakKeyDictionary[VectorEnv, np.ndarray]()


def batched(space: gym.Space[Any], items: list[Any]) -> Any:
    empty: Any = create_empty_array(space, len(items))
    return concatenate(space, items, empty)


def _declared_mode(vector: VectorEnv) -> AutoresetMode | None:
    if getattr(vector, "auto_reset", True) is False:  # ManiSkill declares same-step even then.
        raise Rtd3Error("The vector environment has auto_reset=False. Make it with True.")
    # Gymnasium's own may share their metadata with others, so their attribute comes first.
    mode = getattr(vector.unwrapped, "autoreset_mode", vector.metadata.get("autoreset_mode"))
    try:
        return None if mode is None else AutoresetMode(mode)
    except ValueError:
        raise Rtd3Error(
            f"The vector environment's autoreset_mode is {mode!r}. {_DECLARE}"
        ) from None


def _skips_final_obs(vector: Any) -> bool:
    """Whether a wrapper changes the observations, but not the last ones in `info`."""
    if not isinstance(vector, gym.vector.VectorWrapper):
        return False
    handles_them = getattr(vector, "autoreset_mode", None) is AutoresetMode.SAME_STEP
    changes = isinstance(vector, VectorObservationWrapper)
    return (changes and not handles_them) or _skips_final_obs(vector.env)


class Copies:
    """`starts` holds the first observation of each copy whose next step begins an episode."""

    def __init__(self, vector: VectorEnv) -> None:
        self._vector: Any = vector
        self._space, self.count = vector.single_observation_space, vector.num_envs
        self._mode = _declared_mode(vector)
        self._resetting = np.zeros(self.count, bool)  # Their next step only resets them.
        self._stays_due = not getattr(vector.unwrapped, "shared_memory", True)
        if self._stays_due:
            self._resetting = _STILL_DUE.setdefault(vector.unwrapped, self._resetting)
        self._read: Sequence[int] = range(self.count)
        self._latest: dict[int, Any] = {}  # each copy's observation
        self._actions: Any = None  # the latest
        self.starts: dict[int, Any] = {}
        self.masks: str | None = None  # where they are given, once a reset has told

    def _each(
        self, observations: Any, infos: list[dict[str, Any]], copies: Sequence[int]
    ) -> list[Any]:
        each = observations_of(self._space, observations, self.count, copies)
        if not self.masks:
            return each
        given = [info.get(masks.KEY) if self.masks == "info" else None for info in infos]
        if self.masks == masks.METHOD:
            asked = rows_of(self._ask_for_masks(), self.count, masks.METHOD)
            given = [asked[index] for index in copies]
        return [masks.WithMask(*pair) for pair in zip(each, copy.deepcopy(given), strict=True)]

    def _ask_for_masks(self) -> Any:
        """The vector environment's own, or else each copy's."""
        vector = self._vector.unwrapped
        own = getattr(vector, masks.METHOD, None)
        return own() if own else vector.call(masks.METHOD)

    def _find_masks(self, info: dict[str, Any]) -> str:
        vector = self._vector.unwrapped
        if not masks.has_choices(self._vector.single_action_space):
            return ""
        has_method = hasattr(vector, masks.METHOD) or (
            hasattr(vector, "call") and all(vector.call("has_wrapper_attr", masks.METHOD))
        )
        return masks.where_given(self._space, has_method, info)

    def reset(self, seed: int | None, first_only: bool = False) -> None:
        """With `first_only`, the other copies are not read unless their masks are needed."""
        if self._stays_due and self._resetting.any():  # A step is spent on those first.
            self._reset(seed, first_only)
            self._step_idly()
            if self._resetting[0]:  # Its episode had one step. Any other copy can begin late.
                self._step_idly()
        self._resetting &= self._stays_due
        self._reset(seed, first_only)

    def _reset(self, seed: int | None, first_only: bool) -> None:
        observations, infos = self._vector.reset(seed=seed)
        if self.masks is None:
            self.masks = self._find_masks(infos_of(infos, self.count, [0])[0])
        self._read = read = range(1 if first_only and not self.masks else self.count)
        each = self._each(observations, infos_of(infos, self.count, read), read)
        self.starts, self._latest = dict(enumerate(each)), dict(enumerate(each))

    def _step_idly(self) -> None:
        if self.masks or self._actions is None:
            self.step_first(self._any_legal(0))
        else:
            self.step(self._actions)

    def _any_legal(self, index: int) -> Any:
        actions = actions_of(self._vector.single_action_space)
        mask = None
        if self.masks:
            mask = masks.Mask(list(actions.choices.counts)).read(self._latest[index])
        return actions.single(actions.greedy(np.zeros((1, actions.size), np.float32), mask))

    def step_first(self, action: Any) -> calls.Outcome | None:
        """The others take the same action, unless their masks may forbid it."""
        others = (self._any_legal(i) if self.masks else action for i in range(1, self.count))
        return self.step(batched(self._vector.single_action_space, [action, *others])).get(0)

    def step(self, actions: Any) -> dict[int, calls.Outcome]:
        """What each copy's step led to. One that spent it on a reset is left out."""
        self._actions = actions
        observations, *numbers, infos = calls.five_values(self._vector, actions)
        names = "reward", "terminated", "truncated"
        rewards, terminated, truncated = map(rows_of, numbers, [self.count] * 3, names)
        ended: Any = np.reshape(np.logical_or(terminated, truncated), (self.count, -1)).any(axis=1)
        finals = self._final_observations(infos, ended)
        own_infos = infos_of(_without_finals(infos), self.count, self._read)
        each = self._each(observations, own_infos, self._read)
        outcomes, self.starts = {}, {}
        for index, (obs, info) in enumerate(zip(each, own_infos, strict=True)):
            if self._resetting[index]:
                self.starts[index] = obs
                continue
            if ended[index] and self._mode is AutoresetMode.SAME_STEP:
                self.starts[index], info = obs, info.get("final_info", info) or {}
                # Where the last observation is lost, the one before it is the nearest there is.
                obs = finals.get(index, masks.bare(self._latest[index]))
                obs = masks.WithMask(obs, info.get(masks.KEY)) if self.masks else obs
            if self.masks:
                obs.is_last = bool(ended[index])
            outcomes[index] = calls.checked(
                obs, rewards[index], terminated[index], truncated[index], info
            )
        if self._mode is AutoresetMode.NEXT_STEP:
            if (self._resetting & ended).any() and not self._stays_due:
                raise Rtd3Error(
                    "The vector environment's autoreset_mode is NextStep, but a step that should "
                    f"only reset a copy has ended an episode. {_DECLARE}"
                )
            self._resetting[:] = ended
        elif self._mode is AutoresetMode.DISABLED and ended.any():
            observations, infos = self._vector.reset(options={"reset_mask": ended})
            anew = [index for index in self._read if ended[index]]
            firsts = self._each(observations, infos_of(infos, self.count, anew), anew)
            self.starts = dict(zip(anew, firsts, strict=True))
        self._latest = dict(enumerate(each)) | self.starts
        return outcomes

    def _final_observations(self, infos: Any, ended: np.ndarray) -> dict[int, Any]:
        """Those that `infos` has. Only an environment that resets in the same step gives any."""
        if self._mode not in (None, AutoresetMode.SAME_STEP) or not ended.any():
            return {}
        copies = np.flatnonzero(ended).tolist()
        if isinstance(infos, Mapping):
            given = _final_in(infos)
        else:
            given = [_final_in(info) for info in infos_of(infos, self.count, range(self.count))]
        if isinstance(given, list) or getattr(given, "dtype", None) == np.dtype(object):
            each = copy.deepcopy([given[index] for index in copies])
        else:  # One batch, as the observations are.
            each = [] if given is None else observations_of(self._space, given, self.count, copies)
        finals = {index: obs for index, obs in zip(copies, each, strict=False) if obs is not None}
        if not (finals or self._mode):
            raise Rtd3Error(
                "An episode has ended, and the vector environment does not say when it resets "
                f"that copy. {_DECLARE}"
            )
        self._mode = AutoresetMode.SAME_STEP
        return {} if _skips_final_obs(self._vector) else finals


def _final_in(info: Mapping[str, Any]) -> Any:
    return next((info[key] for key in _FINAL_KEYS if key in info), None)


def _without_finals(infos: Any) -> Any:
    if not isinstance(infos, Mapping):
        return infos
    return {key: x for key, x in infos.items() if str(key).lstrip("_") not in _FINAL_KEYS}


class FirstCopy(gym.Env[Any, Any]):
    """For all that takes one environment, such as evaluation. The other copies do as it does."""

    def __init__(self, vector: VectorEnv) -> None:
        self.vector, self.copies = vector, Copies(vector)
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space
        self.metadata, self.render_mode = vector.metadata, vector.render_mode

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.copies.reset(seed, first_only=True)
        self.gives_masks = bool(self.copies.masks)
        return self.copies.starts[0], {}

    def step(self, action: Any) -> calls.Outcome:
        return self.copies.step_first(action) or self.step(action)

    def render(self) -> Any:
        frames = self.vector.render()
        return None if frames is None else frames[0]

    def close(self) -> None:
        self.vector.close()
