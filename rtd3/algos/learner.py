"""The optimisers, the targets, the scale and the predictors, once for all algorithms."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from rtd3.algos.algorithm import ALGORITHMS
from rtd3.algos.optim import Adam, Polyak, frozen_copy
from rtd3.algos.predictor import PREDICTOR_RANK, Predictor
from rtd3.algos.scale import RewardScale
from rtd3.algos.soap import Soap
from rtd3.algos.update import Update
from rtd3.nets.inputs import Scaler
from rtd3.nets.policy_net import PolicyNet
from rtd3.replay.batch import Batch
from rtd3.settings import AlgoSettings

OPTIMISERS: dict[str, type[Adam]] = {"adam": Adam, "soap": Soap}


class Learned(NamedTuple):
    """What an update found out."""

    errors: Tensor  # [critics, L * B] each step's TD errors
    end_states: Tensor  # [B, S] the batch's `end_state`, as today's encoders compute it
    metrics: dict[str, Tensor]


class Learner:
    def __init__(
        self, net: PolicyNet, settings: AlgoSettings, rank: float = PREDICTOR_RANK
    ) -> None:
        """The new weights and the seed of the noise come from torch's global generator."""
        self.net, self.settings, self.rank, self.updates = net, settings, rank, 0
        kind, device = ALGORITHMS[settings.name], net.inputs.scaler.mean.device
        seed = int(torch.randint(2**62, ())) if kind.draws_noise else 0
        self.rng = torch.Generator(device).manual_seed(seed)
        self.online = kind(net, settings).to(device)
        self.target, self.scale = frozen_copy(self.online), RewardScale()
        self.predictor = self.dynamics = None
        if net.model.lstm and settings.prediction_weight:
            # Above all the reward: it tells the encoder what matters.
            width = net.encoder.feature_size + net.sizes.action
            self.predictor = Predictor(net, width, obs_share=0.3, reward_share=4.0, rank=rank)
        if self.online.critic_width and settings.dynamics_weight:
            self.dynamics = Predictor(
                net, self.online.critic_width, obs_share=1.0, reward_share=0.3, rank=rank
            )
        self.leash: float | None = None
        self.curiosity = 0.0
        self.privileged_scaler, self.informer = Scaler(net.sizes.privileged), None
        if net.sizes.privileged and net.model.lstm:
            self.informer = nn.Linear(net.encoder.feature_size, net.sizes.privileged)
        named = {"predictor": self.predictor, "dynamics": self.dynamics, "informer": self.informer}
        predictors = {name: module for name, module in named.items() if module}
        self.modules = nn.ModuleDict(
            {"online": self.online, "target": self.target, **predictors, "stems": net.stems}
        ).to(device)
        if net.sizes.privileged:
            self.modules["privileged_scaler"] = self.privileged_scaler.to(device)
        # A checkpoint holds an optimiser's state by position, so this order is part of its format.
        groups = self.online.groups()
        groups["critic"] += [*predictors.values(), net.stems]
        optimiser, epsilon = OPTIMISERS[settings.optimiser], self.online.adam_epsilon
        self.optimisers = {
            name: optimiser(nn.ModuleList(group).parameters(), settings.lr, epsilon)
            for name, group in groups.items()
        }
        self.polyak = Polyak(self.online, self.target, settings.tau)
        self._average = frozen_copy(net) if settings.averaging else None
        self._averaging = Polyak(net, self._average, 1.0) if self._average else None

    def policy(self) -> PolicyNet:
        """The one to evaluate and to deploy. An average does not share in each update's noise."""
        if not self._average:
            return self.net
        for own, latest in zip(self._average.buffers(), self.net.buffers(), strict=True):
            own.copy_(latest)
        return self._average

    def load_policy(self, weights: dict[str, Tensor]) -> None:
        for net in filter(None, (self.net, self._average)):
            net.load_state_dict(weights)

    def start_from(self, weights: dict[str, Tensor], training: dict[str, Any] | None) -> None:
        """Take another run's policy, and of its other networks those that fit."""
        if training:
            own, theirs = self.modules.state_dict(), training["modules"]
            fitting = {k: x for k, x in theirs.items() if k in own and own[k].shape == x.shape}
            self.modules.load_state_dict(fitting, strict=False)
            # The values keep their unit at first, and then follow the new rewards.
            self.scale.load_state_dict(
                training["scale"] | {"count": min(training["scale"]["count"], 100)}
            )
        self.load_policy(weights)
        self.target.load_state_dict(self.online.state_dict())

    def update(self, batch: Batch, report: bool = False) -> Learned:
        """Without `report` there are no metrics, which cost time."""
        self.updates += 1
        update = Update(self, batch, report)
        self.online.learn(update)
        if self._averaging:
            self._averaging.tau = 1 / max(self.settings.averaging * self.updates, 1)
            self._averaging.step()
        metrics = {name: x.detach() for name, x in update.metrics.items()} if report else {}
        return Learned(update.errors, update.end_states(), metrics)

    def is_finite(self) -> bool:
        return bool(torch.cat([x.flatten() for x in self.modules.parameters()]).isfinite().all())

    def state_dict(self) -> dict[str, Any]:
        return {
            "modules": self.modules.state_dict(),
            "optimisers": {name: x.state_dict() for name, x in self.optimisers.items()},
            "rng": {self.rng.device.type: self.rng.get_state()},
            "scale": self.scale.state_dict(),
            "updates": self.updates,
            "predictor_rank": self.rank,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.modules.load_state_dict(state["modules"])
        for name, optimiser in self.optimisers.items():
            optimiser.load_state_dict(state["optimisers"][name])
        if self.rng.device.type in state["rng"]:  # Each kind of device has its own generator.
            self.rng.set_state(state["rng"][self.rng.device.type].clone())
        self.scale.load_state_dict(state["scale"])
        self.updates = state["updates"]
