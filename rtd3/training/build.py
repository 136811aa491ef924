"""Putting together the parts that the settings choose."""

from collections.abc import Callable

import numpy as np
import torch

from rtd3.acting.source import SOURCES, Assignment
from rtd3.acting.sources.fed import Fed
from rtd3.acting.sources.vectorised import Vectorised
from rtd3.acting.weights import acting_nets
from rtd3.envs.goals import GoalFunction, Judge, implements
from rtd3.envs.make import Env, EnvFactory, time_limit
from rtd3.envs.vectors import FirstCopy
from rtd3.nets.statistics import Statistics
from rtd3.planning import footprint
from rtd3.replay.buffer import Replay
from rtd3.replay.hindsight import Hindsight
from rtd3.replay.samplers import Priorities, Sampler
from rtd3.replay.store import EpisodeStore
from rtd3.settings import Settings
from rtd3.spaces.layout import Layout
from rtd3.training.trainer import Trainer
from rtd3.workers.processes import ProcessWorker
from rtd3.workers.worker import Worker


def make_trainer(
    settings: Settings,
    layout: Layout,
    envs: list[Env],
    judge: Judge,
    device: torch.device,
    factory: EnvFactory | None = None,
    recorded_rows: int = 0,
    new_worker: Callable[[], Worker] = ProcessWorker,
    is_fed: bool = False,
) -> Trainer:
    make_source = Vectorised if isinstance(envs[0], FirstCopy) else SOURCES[settings.env.backend]
    room = footprint.room_for_replay(settings, layout, time_limit(envs[0]), device)
    learner = footprint.make_learner(settings, layout, device)
    columns = footprint.columns_of(settings, layout, learner)
    per_step = footprint.replay_bytes_per_step(settings, columns)
    footprint.check_records(recorded_rows, per_step, room)
    footprint.check_replay(settings.replay.capacity, per_step, room - recorded_rows * per_step)
    seeds = np.random.SeedSequence(settings.seed)
    store = EpisodeStore(settings.replay.capacity, settings.env.num_envs, columns, device)
    replay = _make_replay(settings, store, seeds)
    if settings.replay.her:
        replay.hindsight = _make_hindsight(settings, layout, store, judge, seeds)
    records = None
    if recorded_rows:
        own = np.random.SeedSequence([settings.seed, 2])
        records = _make_replay(settings, EpisodeStore(recorded_rows + 1, 1, columns, device), own)
        records.refresh_state = True  # No agent acted there, so only updates can give it states.
        if settings.replay.her:
            records.hindsight = _make_hindsight(settings, layout, records.store, judge, own)
    others = learner.online.encoders[1:] if settings.replay.stored_state else []
    nets = acting_nets([learner.net, *others])
    stores = [x.store for x in (records, replay) if x]
    begins = bool(settings.init), bool(records or settings.data.controller)
    statistics = Statistics(learner.net, learner.privileged_scaler, layout.obs, stores, *begins)
    job = Assignment(settings, layout, columns, envs, nets, seeds, factory, new_worker)
    source = Fed(job) if is_fed else make_source(job)
    return Trainer(settings, layout, source, statistics, replay, learner, nets, job, records)


def _make_replay(settings: Settings, store: EpisodeStore, seeds: np.random.SeedSequence) -> Replay:
    replay, algo, priorities = settings.replay, settings.algo, None
    if replay.prioritized:
        priorities = Priorities(
            store.capacity, replay.priority_exponent, replay.importance_exponent
        )
    count, length, burn_in = replay.batch_size, replay.sequence_length, replay.burn_in
    if not settings.model.lstm:  # As many steps, each drawn on its own.
        count, length, burn_in = count * length, 1, 0
    sampler = Sampler(store, length, seeds.spawn(1)[0], priorities, replay.her_focus)
    return Replay(
        store, sampler, count, burn_in, algo.n_step, algo.gamma, None, replay.refresh_state
    )


def _make_hindsight(
    settings: Settings,
    layout: Layout,
    store: EpisodeStore,
    judge: Judge,
    seeds: np.random.SeedSequence,
) -> Hindsight:
    (goal,) = layout.obs.goal_leaves
    with judge() as env:
        terminates = implements(env, "compute_terminated", np.zeros(goal.shape, goal.dtype))
    return Hindsight(
        store,
        goal,
        GoalFunction("compute_reward", judge),
        GoalFunction("compute_terminated", judge) if terminates else None,
        settings.replay.her_fraction,
        seeds.spawn(1)[0],
    )
