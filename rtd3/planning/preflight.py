"""Refusing, before anything is allocated or written, a run that could not train."""

import dataclasses
from collections.abc import Collection, Iterator
from typing import Any

import torch

from rtd3.algos.algorithm import ALGORITHMS
from rtd3.envs.make import Env
from rtd3.envs.vectors import FirstCopy
from rtd3.errors import Rtd3Error
from rtd3.settings import Settings
from rtd3.settings.keys import without_effect
from rtd3.settings.open_keys import replaced
from rtd3.settings.pace import updates_due
from rtd3.settings.stored import AUTOMATIC, check_unchanged
from rtd3.spaces.layout import Layout

_FINALS = ("final_lr", "final_gamma", "final_noise")


def check_length(settings: Settings, has_records: bool) -> None:
    """Call it once `train.warmup_steps`, `train.offline_updates` and `algo.name` are decided."""
    train = settings.train
    if train.offline_updates and not has_records:
        raise Rtd3Error(
            f"train.offline_updates={train.offline_updates} needs recorded episodes. "
            "Give data.dataset, or in Python episodes=."
        )
    if not (train.steps or train.offline_updates):
        raise Rtd3Error(
            "train.steps=0 leaves nothing to learn from. Raise it, or give recorded episodes "
            "and train.offline_updates."
        )
    if train.warmup_steps >= train.steps and not (train.offline_updates or train.warmup_updates):
        raise Rtd3Error(
            f"train.warmup_steps={train.warmup_steps} is as long as the run "
            f"(train.steps={train.steps}), so no update would happen. "
            "Lower the first or raise the second."
        )
    kind = ALGORITHMS[settings.algo.name]
    needed = 1 if kind.actions == "discrete" else kind.delay(settings.algo)
    if (updates := updates_due(train, train.steps)) + train.offline_updates < needed:
        raise Rtd3Error(
            f"train.updates_per_step={train.updates_per_step} gives {updates} updates after the "
            f"warm-up, and the policy would first change at update {needed} (algo.policy_delay). "
            "Raise train.updates_per_step or train.steps."
        )


def check_settings(settings: Settings) -> None:
    train, replay, algo = settings.train, settings.replay, settings.algo
    if train.target_return is not None and not settings.eval.every:
        raise Rtd3Error(
            f"train.target_return={train.target_return} is tested at evaluations, "
            "and eval.every=0 turns them off. Set eval.every, or drop the target."
        )
    _check_annealing(settings)
    window = replay.burn_in + replay.sequence_length if settings.model.lstm else 1
    least = settings.env.num_envs * (window + algo.n_step + 1)
    if replay.capacity < least:
        raise Rtd3Error(
            f"replay.capacity={replay.capacity} cannot hold one window for each environment copy. "
            f"Make it at least {least}."
        )
    if replay.her and settings.model.prev_reward:
        raise Rtd3Error(
            "replay.her=true cannot go with model.prev_reward=true: the reward depends on the "
            "goal, so a new goal would make the history false. Turn one of them off."
        )
    env = settings.env
    if env.single_instance and env.in_workers:
        raise Rtd3Error(
            f"env.backend={env.backend} makes copies in several processes, and "
            "env.single_instance=true. If one copy per process is fine, set that to false."
        )
    if env.single_instance and env.num_envs > 1:
        raise Rtd3Error(
            f"env.num_envs={env.num_envs} contradicts env.single_instance=true. Set "
            "env.num_envs=1. If each process may have a copy, set env.backend=process in its place."
        )


def count_copies(settings: Settings, env: Env) -> Settings:
    """A vector environment brings its own number of copies."""
    if not isinstance(env, FirstCopy):
        return settings
    count, asked = env.copies.count, settings.env
    if asked.backend != "inline" or asked.num_envs not in (1, count):
        raise Rtd3Error(
            f"env={asked.id} is a vector environment that runs its {count} copies by itself. Leave "
            f"out env.num_envs={asked.num_envs} and env.backend={asked.backend}, or give one copy."
        )
    return replaced(settings, {"env.num_envs": count})


def _check_annealing(settings: Settings) -> None:
    algo = settings.algo
    finals = [f"algo.{key}" for key in _FINALS if getattr(algo, key) is not None]
    if finals and algo.anneal_steps is None:
        raise Rtd3Error(
            f"{finals[0]} needs algo.anneal_steps, the step by which it is reached. "
            f"For the whole run, set algo.anneal_steps={settings.train.steps}. "
            f"To turn annealing off, set {' '.join(f'{key}=null' for key in finals)}."
        )
    if algo.final_gamma is not None and algo.gamma is None:
        raise Rtd3Error("algo.final_gamma needs algo.gamma, the discount from which it moves.")
    if algo.anneal_steps and not finals:
        raise Rtd3Error(
            f"algo.anneal_steps={algo.anneal_steps} has nothing to move. "
            "Set algo.final_lr, algo.final_gamma or algo.final_noise, or algo.anneal_steps=null."
        )


def pick_algorithm(settings: Settings, layout: Layout) -> Settings:
    """The settings with `algo.name` decided, if that algorithm can train on these actions."""
    name, fitting = settings.algo.name, AUTOMATIC[layout.kind]
    name = fitting if name == "auto" else name
    if ALGORITHMS[name].actions == "discrete" and layout.obs.hidden and layout.actions.choices:
        raise Rtd3Error(
            f"algo={name} has no critics apart from its policy, so env.privileged cannot apply. "
            "Use algo=hybrid, or leave algo out."
        )
    if ALGORITHMS[name].actions != layout.kind:
        raise Rtd3Error(
            f"algo={name} cannot train on the {layout.kind} actions of {settings.env.id}. "
            f"Use algo={fitting}, or leave algo out."
        )
    if (stochastic := ALGORITHMS[name].stochastic) != settings.model.stochastic:
        raise Rtd3Error(
            f"algo.name={name} needs model.stochastic={str(stochastic).lower()}. "
            f"Write algo={name}, which sets both."
        )
    return dataclasses.replace(settings, algo=dataclasses.replace(settings.algo, name=name))


def warnings_for(
    settings: Settings, chosen: Collection[str], layout: Layout, has_records: bool
) -> Iterator[str]:
    """`chosen` are the keys that the user chose."""
    algo = settings.algo
    yield from without_effect(settings, chosen)
    if "model.image_features" in chosen and not layout.obs.images:
        yield "model.image_features has no effect without images."
    if "data.share" in chosen and not has_records:
        yield "data.share has no effect without recorded episodes."
    if algo.name == "ddpg" and (algo.critics, algo.policy_delay, algo.target_noise) != (1, 1, 0):
        yield (
            f"This is not plain DDPG: it has algo.critics={algo.critics}, "
            f"algo.policy_delay={algo.policy_delay} and algo.target_noise={algo.target_noise}."
        )


def pick_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, colon, index = name.partition(":")
    if name != "cpu" and (kind != "cuda" or (colon and not index.isdecimal())):
        raise Rtd3Error(f"device={name} is unknown. Use cpu, cuda, cuda:N or auto.")
    if kind == "cuda" and int(index or 0) >= (count := torch.cuda.device_count()):
        raise Rtd3Error(
            f"device={name}, but torch {torch.__version__} finds {count or 'no'} CUDA devices. "
            "Use device=cpu, or install a CUDA build of torch on a machine with a GPU."
        )
    return torch.device(name)


def check_resumable(saved: dict[str, Any], settings: Settings, steps_done: int) -> None:
    check_unchanged(saved, settings)
    if settings.train.steps < steps_done:
        raise Rtd3Error(
            f"train.steps={settings.train.steps}, but the run has taken {steps_done} already. "
            "It counts from the run's start: give a larger number."
        )
