"""The optimisers, the targets, the values' unit and the added losses, for every algorithm."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rtd3.algos.algorithm import ALGORITHMS, ActorLoss, SquaredError
from rtd3.algos.running import RunningMeans
from rtd3.algos.transitions import CRITIC, Transitions
from rtd3.algos.unroll import state_drift
from rtd3.learner import weighting
from rtd3.learner.added_loss import Squares, added_losses
from rtd3.learner.feedback import Feedback
from rtd3.learner.lru_steps import LruSteps
from rtd3.learner.optim import Adam, Polyak, frozen_copy, multiply, slowed
from rtd3.learner.scale import RewardScale
from rtd3.learner.schedules import annealed, earliness, trace_decay_at
from rtd3.learner.soap import Soap
from rtd3.nets.compiled import Addressed
from rtd3.nets.inputs import Scaler
from rtd3.nets.policy_net import PolicyNet
from rtd3.replay.batch import Batch
from rtd3.settings import Settings

OPTIMISERS: dict[str, type[Adam]] = {"adam": Adam, "soap": Soap}


class Learned(NamedTuple):
    """What an update found out."""

    errors: Tensor  # [critics, N] each step's TD errors
    end_states: Tensor  # [B, S] the batch's `end_state`, as today's encoders compute it
    metrics: dict[str, Tensor]


def _term(loss: Tensor | Squares, weight: float) -> tuple[Tensor, Tensor]:
    """A tensor, and the gradient of `weight` times the loss with respect to it."""
    if isinstance(loss, Squares):
        return loss.errors, (loss.errors.detach() * loss.weights).mul_(2 * weight)
    return loss, torch.full_like(loss, weight)


class Learner:
    def __init__(self, net: PolicyNet, settings: Settings) -> None:
        """The new weights and the seed of the noise come from torch's global generator."""
        self.net, self.settings, self.updates, algo = net, settings, 0, settings.algo
        # Once glibc has freed a block this large, it keeps an update's memory for the next one.
        # Asking the system for it again each time takes a tenth of an update on long windows.
        np.empty(30 * 2**20, np.uint8)
        kind, device = ALGORITHMS[algo.name], net.inputs.scaler.mean.device
        seed = int(torch.randint(2**62, ())) if kind.draws_noise else 0
        self.rng = torch.Generator(device).manual_seed(seed)
        self.online = kind(net, algo).to(device)
        self.target = frozen_copy(self.online)
        self.polyak = Polyak(self.online, self.target, algo.tau)
        self.scale, self.privileged_scaler = RewardScale(), Scaler(net.sizes.privileged)
        self.running, self.feedback = RunningMeans(device), Feedback(settings)
        self.gamma = 0.0  # the latest batch's discount
        self._lru_steps = LruSteps(self.online.encoders[CRITIC], self.running)
        self._slow = [
            [(weight, algo.encoder_rate) for weight in x.parameters() if algo.encoder_rate < 1]
            for x in self.online.encoders
        ]
        self.added = added_losses(net, self.online, settings)
        self.modules = nn.ModuleDict({"online": self.online, "target": self.target, **self.added})
        self.modules["stems"] = net.stems
        if net.sizes.privileged:
            self.modules["privileged_scaler"] = self.privileged_scaler
        self.modules.to(device)
        # A checkpoint holds an optimiser's state by position, so this order is part of its format.
        groups = self.online.groups()
        groups["critic"] += [*self.added.values(), net.stems]
        optimiser, epsilon = OPTIMISERS[algo.optimiser], self.online.adam_epsilon
        self.optimisers = {
            name: optimiser(nn.ModuleList(group).parameters(), algo.lr, epsilon)
            for name, group in groups.items()
        }
        self._average = frozen_copy(net) if algo.averaging else None
        self._averaging = Polyak(net, self._average, 1.0) if self._average else None
        parts: list[Any] = [*nn.ModuleList([self.modules, self._average or net]).modules()]
        heads = (part for part in parts if hasattr(part, "value_weights"))
        self._value_weights = Addressed(weight for x in heads for weight in x.value_weights())

    def update(self, windows: Batch, report: bool = False, steps: int = 0) -> Learned:
        """After so many `steps` of the run. Without `report` there are no metrics."""
        self.updates, online, algo = self.updates + 1, self.online, self.settings.algo
        batch, self.gamma = self._transitions(windows, steps), windows.gamma
        lr = annealed(algo, max(steps - 1, 0)).lr
        for optimiser in self.optimisers.values():
            optimiser.lr = lr

        errors, metrics = self._step_critic(
            batch, online.critic_loss(batch, self.target, self.rng), report
        )
        online.decay(self.net, lr, earliness(steps))
        stepped = ["critic"]
        if self.updates % online.delay(algo) == 0:
            if loss := online.actor_loss(batch, self.rng):
                metrics |= self._step_actor(batch, loss, report)
                stepped += loss.losses
            self.polyak.step()

        if self._averaging:
            self._averaging.tau = 1 / max(algo.averaging * self.updates, 1)
            self._averaging.step()
        if report:
            metrics |= {f"gradient_norm/{x}": self.optimisers[x].gradient_norm() for x in stepped}
            metrics |= online.charts()
        metrics = {name: x.detach() for name, x in metrics.items()}
        states = batch.end_states
        return Learned(
            errors, (torch.cat(states, 1) if states[1:] else states[0]).detach(), metrics
        )

    def _transitions(self, windows: Batch, steps: int) -> Transitions:
        """The values' unit follows the batch, and each value stays what it was (PopArt)."""
        for added in self.added.values():
            added.before(windows, self.net, self.feedback.leash, steps, self.rng)
        before = self.scale.is_known and self.scale.unit
        unit, rewards = self.scale(windows)
        if before:
            multiply(self._value_weights, before / unit)
        networks = self.net, self.online.encoders, self.target.encoders, self.privileged_scaler
        return Transitions(
            windows,
            *networks,
            unit=unit,
            reward_scale=rewards,
            steps=steps,
            updates=self.updates,
            leash=self.feedback.leash,
            multipliers=self.feedback.multipliers,
            trace_decay=trace_decay_at(self.settings.algo, windows.gamma, steps),
            running=self.running,
        )

    def _step_critic(
        self, batch: Transitions, loss: SquaredError, report: bool
    ) -> tuple[Tensor, dict[str, Tensor]]:
        values, y = loss
        for added in self.added.values():
            y = added.for_target(batch, values, y)
        errors = batch.error(values.q, y)
        if self.settings.algo.value_weighting:
            batch.weight = batch.weight * weighting.by_value(values.q, self.running)
        losses: dict[str, tuple[Tensor | Squares, float]] = {
            "critic": (Squares(errors, batch.weight), 1.0)
        }
        for name, added in self.added.items():
            if (own := added.for_critic(batch, values)) is not None:
                losses[name] = own, added.weight
        lru = self._lru_steps.shares(batch.end_states[CRITIC][batch.windows.longest])
        with slowed(self._slow[CRITIC]), slowed(lru):
            self.optimisers["critic"].minimise(*(_term(*x) for x in losses.values()))
        batch.detach_critic()
        metrics = self._charts(batch, values.q.detach(), y) if report else {}
        for name, (own, _) in losses.items() if report else ():
            metrics[f"loss/{name}"] = own.total() if isinstance(own, Squares) else own
        return errors.detach().view(-1, y.shape[0]), metrics

    def _step_actor(self, batch: Transitions, loss: ActorLoss, report: bool) -> dict[str, Tensor]:
        losses = {name: [x] for name, x in loss.losses.items()}
        for added in self.added.values():
            if (own := added.for_actor(batch, loss)) is not None:
                losses["actor"].append(own)
        with slowed([share for shares in self._slow[:-1] for share in shares]):
            for name, terms in losses.items():
                self.optimisers[name].minimise(*((x, batch.weight.expand_as(x)) for x in terms))
        return {
            f"loss/{k}": batch.mean(sum(terms[1:], terms[0]))
            for k, terms in losses.items()
            if report
        }

    def _charts(self, batch: Transitions, q: Tensor, y: Tensor) -> dict[str, Tensor]:
        windows, values_of = batch.windows, self.online.values_of
        values = {"q/mean": values_of(q), "q/target": values_of(y)}
        charts = {name: x.mean() * batch.unit for name, x in values.items()}
        if size := windows.state.shape[1] // len(batch.encoders):
            stored = windows.end_state[:, -size:]
            charts["state/drift"] = state_drift(batch.end_states[CRITIC], stored, windows)
        return charts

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
        self.load_policy(weights)  # An average, whose encoder the latest critics do not know.
        if training:
            own, theirs = self.modules.state_dict(), training["modules"]
            fitting = {k: x for k, x in theirs.items() if k in own and own[k].shape == x.shape}
            self.modules.load_state_dict(fitting, strict=False)
            # The values keep their unit at first, and then follow the new rewards.
            self.scale.load_state_dict(
                training["scale"] | {"count": min(training["scale"]["count"], 100)}
            )
        self.target.load_state_dict(self.online.state_dict())

    def is_finite(self) -> bool:
        return bool(torch.cat([x.flatten() for x in self.modules.parameters()]).isfinite().all())

    def state_dict(self) -> dict[str, Any]:
        return {
            "modules": self.modules.state_dict(),
            "optimisers": {name: x.state_dict() for name, x in self.optimisers.items()},
            "rng": {self.rng.device.type: self.rng.get_state()},
            "scale": self.scale.state_dict(),
            "running": self.running.state_dict(),
            "feedback": self.feedback.state_dict(),
            "gamma": self.gamma,
            "updates": self.updates,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.modules.load_state_dict(state["modules"])
        for name, optimiser in self.optimisers.items():
            optimiser.load_state_dict(state["optimisers"][name])
        if self.rng.device.type in state["rng"]:  # Each kind of device has its own generator.
            self.rng.set_state(state["rng"][self.rng.device.type].clone())
        self.scale.load_state_dict(state["scale"])
        self.running.load_state_dict(state["running"])
        self.feedback.load_state_dict(state["feedback"])
        self.updates, self.gamma = state["updates"], state["gamma"]
