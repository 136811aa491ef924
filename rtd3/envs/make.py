"""Making the environment that the settings name."""

import copy
import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

import cloudpickle
import gymnasium as gym

from rtd3.envs import calls
from rtd3.envs.calls import Env as Env
from rtd3.envs.interfaces import check_class, check_interface, check_single, other_library
from rtd3.envs.reset_options import with_options
from rtd3.envs.vectors import FirstCopy
from rtd3.errors import Rtd3Error, describe, missing_extra, suggest
from rtd3.settings import EnvSettings
from rtd3.settings.schema import NO_ENV
from rtd3.spaces import masks
from rtd3.system.files import CONF
from rtd3.system.imports import check_arguments, import_callable, import_module, named_entry

EnvFactory = Callable[..., Env]

# The id of a factory that no other process could import.
ANONYMOUS_FACTORY = "factory"
_SET_ARGUMENTS = "+env.kwargs.NAME=VALUE"


def factory_id(factory: EnvFactory) -> str:
    """`module:name` if that leads back to `factory`, so that later commands find it."""
    if known := other_library(type(factory)):
        raise Rtd3Error(f"env= got {known}")
    if not callable(factory):
        raise Rtd3Error(
            f"env= got an instance of {type(factory).__name__}. Give a function that makes "
            'the environment, such as env=lambda: MyEnv(), or the override "env=NAME".'
        )
    module, name = getattr(factory, "__module__", ""), getattr(factory, "__qualname__", "")
    importable = module != "__main__" and getattr(sys.modules.get(module), name, None) is factory
    return f"{module}:{name}" if importable else ANONYMOUS_FACTORY


def make_env(
    settings: EnvSettings, factory: EnvFactory | None = None, kwargs: dict[str, Any] | None = None
) -> Env:
    """A new environment with its time limit and wrappers. `kwargs` go over the settings' own."""
    # Constructors take things out of their arguments, and put things in.
    settings, kwargs = copy.deepcopy((settings, {**settings.kwargs, **(kwargs or {})}))
    try:
        env = with_options(_construct(settings, factory, kwargs), settings.reset_options, "env")
    except SystemExit as request:
        raise calls.exited(request) from None
    # Some simulators, such as PyBullet, build their world at the first reset, and that episode
    # differs from every later one with its seed.
    obs, info = calls.reset_with_info(env, 0)
    if isinstance(env, FirstCopy):
        return env
    check_single(env, obs, f"env={settings.id}")
    if not masks.has_choices(env.action_space):
        return env
    where = masks.where_given(env.observation_space, env.has_wrapper_attr(masks.METHOD), info)
    return masks.Masked(env, where) if where else env


def _construct(settings: EnvSettings, factory: EnvFactory | None, kwargs: dict[str, Any]) -> Env:
    label = f"env={settings.id}"
    factory = factory or _find_factory(settings.id, label)
    if factory is None:
        env = _make_registered(settings, kwargs, label)
    else:
        check_arguments(factory, (), kwargs, label, _SET_ARGUMENTS)
        env = factory(**kwargs)
        check_interface(env, label)
        if settings.max_episode_steps is not None:
            if isinstance(env, gym.vector.VectorEnv):
                raise Rtd3Error(
                    f"{label} is a vector environment, whose episodes env.max_episode_steps cannot "
                    "end. Give its copies their time limit where you make them."
                )
            env = gym.wrappers.TimeLimit(env, settings.max_episode_steps)
    for wrapper in settings.wrappers:
        env = _wrap(env, wrapper)
    return FirstCopy(env) if isinstance(env, gym.vector.VectorEnv) else env


def portable(settings: EnvSettings, factory: EnvFactory | None) -> EnvFactory:
    """`make_env` for another process, which knows nothing of what the user's script defined."""
    factory, spec = factory or _find_factory(settings.id, f"env={settings.id}"), None
    if factory is None and ":" not in settings.id:
        spec = gym.registry.get(settings.id) or gym.registry[_versions(settings.id)[-1]]
        if isinstance(spec.entry_point, str):
            creator: Any = gym.envs.registration.load_env_creator(spec.entry_point)
            spec = dataclasses.replace(spec, entry_point=creator)
    maker = functools.partial(_make_elsewhere, settings, factory, spec)
    try:
        cloudpickle.dumps(maker)
    except Exception as error:
        raise Rtd3Error(
            f"env.backend={settings.backend} must send the environment's factory to other "
            f"processes, and it does not pickle ({describe(error)}). Let it make all that it needs."
        ) from None
    return maker


def _make_elsewhere(
    settings: EnvSettings, factory: EnvFactory | None, spec: Any, kwargs: dict[str, Any]
) -> Env:
    if spec:
        gym.registry[spec.id] = spec
    return make_env(settings, factory, kwargs)


def named_code(settings: EnvSettings) -> list[str]:
    return [settings.id, *(named_entry(entry, "env.wrappers")[0] for entry in settings.wrappers)]


def layers(env: Any) -> list[Any]:
    """The wrappers from the outside in, and then the single or vector environment itself."""
    if isinstance(env, FirstCopy):
        return layers(env.vector)
    is_wrapper = isinstance(env, gym.Wrapper | gym.vector.VectorWrapper)
    return [env, *layers(env.env)] if is_wrapper else [env]


def time_limit(env: Env) -> int | None:
    limits = (layer for layer in layers(env) if isinstance(layer, gym.wrappers.TimeLimit))
    return next((int(limit._max_episode_steps) for limit in limits), None)


def _find_factory(name: str, label: str) -> EnvFactory | None:
    """The class or function that `name` names, or None if it is a registered id."""
    if name == ANONYMOUS_FACTORY:
        raise Rtd3Error(
            "This run's environment came from a factory that cannot be imported. Name it with "
            "env=module:function, or in Python give it again, as in rtd3.train(..., env=factory)."
        )
    if name == NO_ENV:
        raise Rtd3Error("This run was trained without an environment. Name one with env=.")
    module, colon, attribute = name.partition(":")
    if not colon:
        return None
    imported = import_module(module, label)
    is_name = all(part.isidentifier() for part in attribute.split("."))
    if not is_name or (attribute in gym.registry and not hasattr(imported, attribute)):
        return None
    factory: EnvFactory = import_callable(name, label)
    return factory


def _versions(name: str) -> list[str]:
    return [key for key in gym.registry if key.rpartition("-v")[0] == name]


def _make_registered(settings: EnvSettings, kwargs: dict[str, Any], label: str) -> Env:
    name = settings.id.rpartition(":")[2]
    versions = _versions(name)
    if name not in gym.registry and not versions:
        presets = [path.stem for path in (CONF / "env").glob("*.yaml")]
        raise Rtd3Error(
            f"{label} is neither a preset nor a registered Gymnasium id."
            f"{suggest(name, [*gym.registry, *presets])} "
            "For your own environment, write env=module:Class or env=module:Id-v0."
        )
    spec = gym.registry[name if name in gym.registry else versions[-1]]
    creator: Any = spec.entry_point
    try:
        if isinstance(creator, str):
            creator = gym.envs.registration.load_env_creator(creator)
        if creator is not None:
            check_arguments(creator, (), {**spec.kwargs, **kwargs}, label, _SET_ARGUMENTS)
        if inspect.isclass(creator):
            check_class(creator, label)
        env = gym.make(spec.id, settings.max_episode_steps, disable_env_checker=True, **kwargs)
    except ImportError as error:
        if not str(getattr(creator, "__module__", creator)).startswith("gymnasium."):
            raise
        newest = _versions(spec.name)[-1:]
        newer = "".join(f" The newest is {other}." for other in newest if other != spec.id)
        raise Rtd3Error(f"{label} cannot be made: {error}{newer}") from None
    except gym.error.DependencyNotInstalled as error:
        if "mujoco" in str(error).lower():
            raise missing_extra(label, "mujoco") from None
        raise Rtd3Error(f"{label}: {error}") from None
    check_interface(env, label)
    return env


def _wrap(env: Env, entry: Any) -> Env:
    path, kwargs = named_entry(entry, "env.wrappers")
    label = f"env.wrappers {path}"
    if ":" not in path:
        module, _, name = path.rpartition(".")
        path = f"{module or 'gymnasium.wrappers'}:{name}"
    wrapper = import_callable(path, label)
    check_arguments(wrapper, (env,), kwargs, label, "its kwargs")
    wrapped: Env = wrapper(env, **kwargs)
    check_interface(wrapped, label)
    return wrapped
