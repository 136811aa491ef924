"""Puts together the parts that the settings choose. Their union is what a checkpoint holds."""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rtd3.algos.auxiliary import PREDICTOR_RANK
from rtd3.algos.r2d2 import R2D2
from rtd3.algos.td3 import TD3
from rtd3.deploy.net_policy import Memory, NetPolicy
from rtd3.deploy.saved import misfit, sizes_of
from rtd3.envs.goals import GoalFunction, Judge, implements
from rtd3.envs.layout import Layout
from rtd3.envs.make import Env, time_limit
from rtd3.envs.observations import describe_column
from rtd3.errors import Rtd3Error
from rtd3.nets.policy_net import PolicyNet
from rtd3.replay.buffer import Replay
from rtd3.replay.hindsight import Hindsight
from rtd3.replay.samplers import Priorities, Sampler
from rtd3.replay.store import EpisodeStore
from rtd3.settings import Settings
from rtd3.training import memory as budget
from rtd3.training import preflight
from rtd3.training.annealing import annealed
from rtd3.training.collector import Collector, Diverged, Outcome
from rtd3.training.exploration import EpsilonGreedy, Exploration, Noise, epsilon_rungs
from rtd3.training.statistics import Screened

# Steps between refits of the scalers to the running statistics.
_REFIT_EVERY = 20


def make_algorithm(
    settings: Settings, layout: Layout, device: torch.device, rank: float = PREDICTOR_RANK
) -> TD3 | R2D2:
    torch.manual_seed(settings.seed)
    net = PolicyNet(sizes_of(layout), settings.model).to(device)
    if layout.discrete:
        return R2D2(net, settings.algo, rank)
    return TD3(net, settings.algo, int(torch.randint(2**62, ())), rank)


def stored_sizes(settings: Settings, algorithm: TD3 | R2D2) -> tuple[int, int, int]:
    """Of the observation, the action and the state that the replay keeps for a step."""
    net, state = algorithm.net, sum(encoder.state_size for encoder in algorithm.encoders)
    return net.inputs.extended_size, net.sizes.action, settings.replay.stored_state * state


class Agent:
    def __init__(
        self,
        settings: Settings,
        layout: Layout,
        envs: list[Env],
        device: torch.device,
        judge: Judge,
        rank: float = PREDICTOR_RANK,
    ) -> None:
        self.settings, self.layout, self.envs = settings, layout, envs
        learning = budget.check_learning(settings, layout, time_limit(envs[0]), device)
        self._room = budget.free_bytes(device) - learning
        self.algorithm = make_algorithm(settings, layout, device, rank)
        self._judge, self._rank = judge, rank
        self.net = self.algorithm.net
        self.steps = 0
        self._seeds = np.random.SeedSequence(settings.seed)
        self.replay = self._make_replay(device)

        # One step at a time is quickest on the CPU, so a GPU's weights are copied there to act.
        also = self.algorithm.encoders[1:] if settings.replay.stored_state else []
        self._learning = self._acting = nn.ModuleList([self.net, *also])
        if device.type != "cpu":
            self._acting = copy.deepcopy(self._learning).cpu()
        self._acting_parts: list[Any] = list(self._acting)
        inputs, goal, lanes = self.net.inputs, layout.obs.goal_size, settings.env.num_envs
        # An average over k steps has lost all but a millionth of a reading after 14 k.
        shadow = inputs.difference + bool(inputs.averages) * math.ceil(
            14 * max([0, *settings.model.obs_averages])
        )
        watched = np.array([*range(inputs.obs_size), *[inputs.size - 1] * inputs.reward])
        self._moments = (
            Screened(inputs.size, watched, shadow, lanes),
            Screened(goal, np.arange(goal), 0, lanes),
        )
        self.collectors = [self._make_collector(lane) for lane in range(settings.env.num_envs)]

    def _seed(self) -> np.random.SeedSequence:
        return self._seeds.spawn(1)[0]

    def _make_replay(self, device: torch.device) -> Replay:
        settings, replay = self.settings, self.settings.replay
        sizes = stored_sizes(settings, self.algorithm)
        per_step = budget.replay_bytes_per_step(settings, self.layout, sizes)
        budget.check_replay(replay.capacity, per_step, self._room)
        store = EpisodeStore(replay.capacity, settings.env.num_envs, *sizes, device)
        priorities = None
        if replay.prioritized:
            priorities = Priorities(
                store.capacity,
                replay.priority_exponent,
                replay.priority_max_share,
                replay.importance_exponent,
            )
        count, length, burn_in = replay.batch_size, replay.sequence_length, replay.burn_in
        if not settings.model.lstm:  # As many steps, each drawn on its own.
            count, length, burn_in = count * length, 1, 0
        sampler = Sampler(store, length, self._seed(), priorities, replay.her_focus)
        hindsight = self._make_hindsight(store) if replay.her else None
        algo = settings.algo
        return Replay(
            store, sampler, count, burn_in, algo.n_step, algo.gamma, hindsight, replay.refresh_state
        )

    def _make_hindsight(self, store: EpisodeStore) -> Hindsight:
        goal = self.layout.obs.goal_leaves[0]
        with self._judge() as env:
            terminates = implements(env, "compute_terminated", np.zeros(goal.shape, goal.dtype))
        return Hindsight(
            store,
            goal,
            GoalFunction("compute_reward", self._judge),
            GoalFunction("compute_terminated", self._judge) if terminates else None,
            self.settings.replay.her_strategy,
            self.settings.replay.her_fraction,
            self._seed(),
        )

    def _make_collector(self, lane: int) -> Collector:
        algo = self.settings.algo
        exploration: Exploration
        if self.layout.discrete:
            rungs = epsilon_rungs(
                algo.epsilon, algo.epsilon_ladder, lane, self.settings.env.num_envs
            )
            exploration = EpsilonGreedy(rungs, self._seed())
        else:
            size = self.layout.actions.size
            exploration = Noise(size, algo.noise, algo.noise_correlation, self._seed())
        memory = Memory(self._acting_parts[0], self._acting_parts[1:])
        return Collector(
            lane, self.layout, memory, exploration, self.replay, self._moments, self._seed()
        )

    def policy(self) -> NetPolicy:
        """The current policy without exploration. It has its own state, and moves no statistic."""
        return NetPolicy(self._acting_parts[0], self.layout)

    def collect(self) -> tuple[Collector, Outcome]:
        """Take one step in the copy whose turn it is."""
        collector = self.collectors[self.steps % len(self.collectors)]
        if self.settings.algo.anneal_steps:
            self._anneal(collector.exploration)
        warming_up = self.steps < self.settings.train.warmup_steps
        try:
            outcome = collector.step(self.envs[collector.lane], warming_up, self.steps)
        except Rtd3Error as error:
            where = f"At step {self.steps + 1} (step {collector.length} of its episode)"
            raise Rtd3Error(f"{where}: {error}") from None
        self.steps += 1
        if self.steps < _REFIT_EVERY or self.steps % _REFIT_EVERY == 0:
            scalers = self.net.inputs.scaler, self.net.goal_scaler
            for scaler, screened in zip(scalers, self._moments, strict=True):
                scaler.fit(screened.moments.mean, screened.moments.std)
            self._refresh_acting()
        return collector, outcome

    def bad_reading(self) -> str | None:
        """The first observation that the statistics left out, in words."""
        obs = self.layout.obs
        for screened, leaves in zip(self._moments, (obs.leaves, obs.goal_leaves), strict=True):
            bad = screened.first_bad
            if bad and bad.column < sum(leaf.size for leaf in leaves):  # else it is a reward
                return (
                    f"At step {bad.step:,} {describe_column(leaves, bad.column, bad.value)}, far "
                    "from its other values. Such readings are clipped, and do not set the scale."
                )
        return None

    def _anneal(self, exploration: Exploration) -> None:
        now = annealed(self.settings.algo, self.steps)
        self.replay.gamma = now.gamma
        for optimiser in self.algorithm.optimisers:
            optimiser.lr = now.lr
        if isinstance(exploration, Noise):
            exploration.deviation = now.noise

    def learn(self, report: bool) -> dict[str, Tensor]:
        """Make the updates that the latest step has earned."""
        train = self.settings.train
        due = preflight.updates_due(train, self.steps) - preflight.updates_due(
            train, self.steps - 1
        )
        metrics: dict[str, Tensor] = {}
        for left in reversed(range(due)):
            batch, windows = self.replay.sample()
            wanted = report and left < self.settings.algo.policy_delay
            errors, end_states, reported = self.algorithm.update(batch, wanted)
            self.replay.learned(batch, windows, errors, end_states)
            metrics.update(reported)
        if due:
            self._refresh_acting()
        return metrics

    def _refresh_acting(self) -> None:
        if self._acting is not self._learning:
            self._acting.load_state_dict(self._learning.state_dict())

    def check_finite(self) -> None:
        weights = [x.flatten() for x in self.algorithm.modules.parameters()]
        if not torch.cat(weights).isfinite().all():
            raise Diverged(f"by step {self.steps}, a loss and with it the weights")

    def state_dict(self) -> dict[str, Any]:
        """All but `net.state_dict()`, which a checkpoint holds as its policy."""
        return {
            "algorithm": self.algorithm.state_dict(),
            "predictor_rank": self._rank,
            "replay": self.replay.state_dict(),
            "moments": [moments.state_dict() for moments in self._moments],
            "collectors": [collector.state_dict() for collector in self.collectors],
            "torch_rng": torch.get_rng_state(),  # for a core with dropout
        }

    def restore(self, checkpoint: dict[str, Any], say: Callable[[str], None]) -> None:
        state, self.steps = checkpoint["training"], checkpoint["steps"]
        try:
            self.net.load_state_dict(checkpoint["policy"])
            self.algorithm.load_state_dict(state["algorithm"])
        except RuntimeError as error:
            raise misfit(error) from None
        self._refresh_acting()
        self.replay.load_state_dict(state["replay"])
        for moments, saved in zip(self._moments, state["moments"], strict=True):
            moments.load_state_dict(saved)
        copies = zip(self.collectors, state["collectors"], self.envs, strict=True)
        repeated = [collector.load_state_dict(saved, env) for collector, saved, env in copies]
        if not all(repeated):
            say(
                "The environment did not repeat the running episode from its seed and actions, "
                "so the run begins a new episode."
            )
        torch.set_rng_state(state["torch_rng"].clone())
