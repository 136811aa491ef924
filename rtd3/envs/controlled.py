"""An environment under its controller, whose action `data.correction` lets the policy move."""

from typing import Any

import gymnasium as gym

from rtd3.data.controller import UsersController
from rtd3.data.datasets import StandIn, middle_of
from rtd3.envs.calls import Env
from rtd3.envs.vectors import FirstCopy
from rtd3.errors import Rtd3Error
from rtd3.settings import Settings
from rtd3.spaces.actions import actions_of
from rtd3.spaces.masks import WithBase


class _Controlled(gym.Wrapper[Any, Any, Any, Any]):
    """Each observation comes with the controller's action, so whatever plays a policy has it."""

    def __init__(self, env: Env, controller: UsersController, correction: float) -> None:
        super().__init__(env)
        self._controller, self.corrected_by = controller, correction
        self._actions = actions_of(env.action_space)

    def _with_base(self, obs: Any) -> WithBase:
        return WithBase(obs, self._actions.single(self._controller.inner(obs, self._actions)))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, **({"options": options} if options else {}))
        self._controller.reset()
        return self._with_base(obs), info

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        # The caller says what is wrong with any other length.
        return (self._with_base(result[0]), *result[1:]) if len(result) == 5 else result


def controlled(env: Env, settings: Settings) -> Env:
    """`env` itself, unless the run has a correction."""
    if not (correction := settings.data.correction):
        return env
    label, actions = f"data.correction={correction}", actions_of(env.action_space)
    if actions.choices or any(part.leaf.whole_numbers for part in actions.parts):
        raise Rtd3Error(f"{label} needs continuous actions, and these are {env.action_space}.")
    if isinstance(env, FirstCopy):
        raise Rtd3Error(
            f"{label} cannot apply to a vector environment. Give env= one copy, and set "
            "env.num_envs."
        )
    if not (name := settings.data.controller):
        raise Rtd3Error(f"{label} needs data.controller, whose action it corrects.")
    # A stand-in takes no step, so it needs an action only for its form.
    given = (lambda _: middle_of(env.action_space)) if isinstance(env, StandIn) else None
    return _Controlled(env, UsersController(name, given), correction)
