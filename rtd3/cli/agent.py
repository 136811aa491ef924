"""`rtd3.Agent`."""

import dataclasses
import os
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

from gymnasium import Space

from rtd3.cli.from_python import call, paths
from rtd3.config.compose import chosen, compose
from rtd3.config.overrides import key_of, normalise
from rtd3.config.saved import on_top, saved_values
from rtd3.data.controller import GIVEN, UsersController
from rtd3.errors import Rtd3Error
from rtd3.runs import checkpoints
from rtd3.runs.folder import RunFolder
from rtd3.settings import Settings
from rtd3.settings.keys import under
from rtd3.settings.open_keys import OpenKeys, replaced
from rtd3.settings.parsing import to_settings
from rtd3.settings.schema import ENDLESS, NO_ENV
from rtd3.system.process import ctrl_c_deferred
from rtd3.training.agent import OwnLoop
from rtd3.training.learning import Request

# There is no environment to make or to evaluate on, and the user's may be a real plant.
_FIXED = (
    *(f"env={NO_ENV}", "env.backend=inline", "env.single_instance=true"),
    *("eval.every=0", "train.target_return=null"),
)
_OF_AN_ENVIRONMENT = (
    *("env.id", "env.kwargs", "env.reset_options", "env.wrappers", "env.max_episode_steps"),
    *("env.num_envs", "env.backend", "eval", "train.target_return"),
)
_OF_A_COMMAND = "resume", "run", "out", "launcher", "search"


class Agent:
    """It learns inside your own loop: call `act` and `observe` in turn, and in the end `close`.

    `overrides` are those of `rtd3.train`. `folder` becomes an ordinary run, and one that holds a
    run goes on with it. `controller` is a function of the observation, or an object with `reset()`
    and `act(obs)`. `episodes` are recorded ones.
    """

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        *overrides: str,
        folder: str | os.PathLike[str] | None = None,
        controller: Any = None,
        episodes: Iterable[Any] | None = None,
    ) -> None:
        for space in observation_space, action_space:
            if not isinstance(space, Space):
                raise Rtd3Error(
                    f"Agent got {space!r:.100} for a space. Give the observations' and the "
                    "actions', each one of gymnasium.spaces."
                )
        if isinstance(controller, str):
            overrides, controller = (*overrides, f"data.controller={controller}"), None
        with call(None):
            settings, self.folder, open_keys = _settings(list(overrides), folder, controller)
            name = settings.data.controller
            is_told = name == GIVEN and settings.data.correction and controller is None
            own = UsersController(name, controller) if name and not is_told else None
            if settings.resume:  # The checkpoint has the records.
                episodes = None
            request = Request(
                settings,
                self.folder,
                chosen(settings, list(overrides)),
                open_keys,
                (observation_space, action_space),
                list(episodes) if isinstance(episodes, Iterator) else episodes,
            )
            self._loop: OwnLoop | None = OwnLoop(request, own)
        self._if_not_closed = weakref.finalize(self, self._loop.abandon)

    @property
    def is_learning(self) -> bool:
        """False once it has taken `train.steps`, or has lost its learner. It still acts then."""
        return bool(self._loop and self._loop.is_learning)

    def act(
        self,
        obs: Any,
        reward: float | None = None,
        *,
        mask: Any = None,
        applied: Any = None,
        base: Any = None,
    ) -> Any:
        """The action to carry out, with exploration. It takes what `policy.act` takes, and has
        the `reward` from `observe` already."""
        with ctrl_c_deferred():
            return self._open().acting.act(obs, mask, applied, base)

    def observe(
        self,
        obs: Any,
        reward: float,
        terminated: bool = False,
        truncated: bool = False,
        info: dict[str, Any] | None = None,
    ) -> None:
        """What the action led to. After `terminated` or `truncated`, a new episode begins."""
        with ctrl_c_deferred():
            self._open().acting.observe(obs, reward, terminated, truncated, info)
            self._open().exchange()

    def close(self) -> None:
        """Save the run, and let go of its folder."""
        self.__exit__(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        loop, self._loop = self._loop, None
        if loop:
            self._if_not_closed.detach()
            loop.close("interrupted" if error else "finished")

    def _open(self) -> OwnLoop:
        if not self._loop:
            raise Rtd3Error(f"This Agent is closed. A new one on {self.folder} goes on from there.")
        return self._loop


def _settings(
    overrides: list[str], folder: str | os.PathLike[str] | None, controller: Any
) -> tuple[Settings, Path, OpenKeys]:
    for key in (key_of(normalise(override)) for override in overrides):
        if key == "env" or under(key, *_OF_AN_ENVIRONMENT):
            raise Rtd3Error(f"{key}= does not apply to an Agent, whose environment is your own.")
        if key in _OF_A_COMMAND:
            raise Rtd3Error(f"{key}= does not apply to an Agent. Its run is that in folder=.")
    overrides = [*_FIXED, f"train.steps={ENDLESS}", *overrides]
    overrides += [] if controller is None else [f"data.controller={GIVEN}"]
    composed = compose(overrides + ([] if folder is None else paths(**{"hydra.run.dir": folder})))
    settings, open_keys = to_settings(composed.values), composed.open_keys
    if (file := RunFolder(composed.run_dir).last).exists():
        saved = saved_values(file, checkpoints.load(file, verify=False)["settings"])
        settings = dataclasses.replace(on_top(saved, overrides), resume=str(file))
        open_keys = OpenKeys()
    if settings.env.num_envs > 1:
        raise Rtd3Error(
            f"{composed.run_dir} holds a run with env.num_envs={settings.env.num_envs}, and an "
            'Agent has one. Start from it in a new folder, with "init=RUN".'
        )
    if settings.data.correction and not settings.data.controller:  # Then `act` brings its action.
        settings = replaced(settings, {"data.controller": GIVEN})
    return settings, composed.run_dir, open_keys
