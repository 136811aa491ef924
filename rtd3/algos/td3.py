"""Recurrent TD3 (Fujimoto et al., 2018). DDPG is this with one critic, no delay, no smoothing."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rtd3.algos.auxiliary import (
    PREDICTOR_RANK,
    EncoderPredictor,
    Learned,
    Predictor,
    RewardScale,
    masked_mean,
    weighted_squares,
    with_goal,
)
from rtd3.algos.optim import Adam, Polyak, frozen_copy
from rtd3.algos.unroll import state_drift, target_features, unroll
from rtd3.nets.encoder import AnyEncoder
from rtd3.nets.heads import Actor, Critics
from rtd3.nets.policy_net import PolicyNet, make_encoder
from rtd3.replay.batch import Batch
from rtd3.settings import AlgoSettings

# Past this, tanh has almost no slope left, and an actor that went the wrong way could not return.
_SATURATION = 2.5


class ActorCritic(nn.Module):
    """The networks that have a target copy. With a shared encoder, both encoders are one."""

    def __init__(self, net: PolicyNet, critics: int) -> None:
        super().__init__()
        model, sizes = net.model, net.sizes
        assert isinstance(net.head, Actor)
        self.actor_encoder, self.actor = net.encoder, net.head
        self.shared = model.shared_encoder or not model.lstm
        self.critic_encoder = net.encoder if self.shared else make_encoder(model, net.inputs.size)
        width = net.encoder.feature_size + sizes.goal + sizes.action
        self.critics = Critics(
            critics, width, model.head_sizes, model.layer_norm, model.action_gain
        )


class TD3:
    def __init__(
        self, net: PolicyNet, settings: AlgoSettings, seed: int, rank: float = PREDICTOR_RANK
    ) -> None:
        device = net.inputs.scaler.mean.device
        self.net, self.settings, self.updates = net, settings, 0
        self.online = online = ActorCritic(net, settings.critics).to(device)
        self.target = frozen_copy(online)
        self.scale = RewardScale()
        predicts = net.model.lstm and settings.prediction_weight
        self.predictor = EncoderPredictor(net, rank) if predicts else None
        self.modules = nn.ModuleDict({"online": online, "target": self.target, "scale": self.scale})
        self.modules["predictor"] = self.predictor or nn.Identity()
        critic = nn.ModuleList([online.critic_encoder, online.critics, self.modules["predictor"]])
        self.dynamics = None
        if settings.dynamics_weight:  # It shows the critics what an action does.
            self.dynamics = Predictor(net, online.critics.hidden_size, 1.0, 0.3, rank)
            self.modules["dynamics"] = self.dynamics
            critic.append(self.dynamics)
        self.modules.to(device)
        # The encoders whose states the replay stores, side by side in this order.
        self.encoders: list[AnyEncoder] = [online.actor_encoder]
        actor = nn.ModuleList([online.actor])
        if not online.shared:
            self.encoders.append(online.critic_encoder)
            actor.append(online.actor_encoder)
        self.actor_optimiser = Adam(actor.parameters(), settings.lr)
        self.critic_optimiser = Adam(critic.parameters(), settings.lr)
        self.optimisers = [self.actor_optimiser, self.critic_optimiser]
        self.polyak = Polyak(online, self.target, settings.tau)
        self.rng = torch.Generator(device).manual_seed(seed)

    def update(self, batch: Batch, report: bool = False) -> Learned:
        """`report` adds the metrics that cost time."""
        online = self.online
        inputs = self.net.inputs(batch.obs, batch.prev_obs, batch.prev_action, batch.prev_reward)
        stored = batch.state.tensor_split(len(self.encoders), dim=1)
        actor_state, critic_state = stored[0], stored[-1]
        weight = batch.weight.flatten()
        unit, reward = self.scale(batch)
        next_q = self._next_q(batch, inputs, actor_state, critic_state)
        target_q = batch.returns.flatten() / unit + batch.discount.flatten() * next_q

        # The judged action enters the head. The recurrence reads only what really happened.
        features, end_state = unroll(online.critic_encoder, inputs, critic_state, batch)
        seen = with_goal(self.net, features, batch.goal)
        q, hidden = online.critics(seen, batch.action.flatten(0, 1))
        error = q - target_q
        loss = critic_loss = weighted_squares(error, weight)
        metrics = {"loss/critic": critic_loss.detach()}
        if self.predictor:
            prediction_loss = self.predictor(features, inputs, reward, batch)
            loss = critic_loss + self.settings.prediction_weight * prediction_loss
            metrics["loss/prediction"] = prediction_loss.detach()
        if self.dynamics:
            dynamics_loss = self.dynamics(hidden, inputs, reward, batch)
            loss = loss + self.settings.dynamics_weight * dynamics_loss
            metrics["loss/dynamics"] = dynamics_loss.detach()
        self.critic_optimiser.minimise(loss)
        self.updates += 1
        # The actor's own encoder runs only when the actor learns. Else its states stay as stored.
        ends = [*batch.end_state.tensor_split(len(self.encoders), dim=1)[:-1], end_state]

        if self.updates % self.settings.policy_delay == 0:
            actor_sees = seen = seen.detach()
            if not online.shared:
                features, ends[0] = unroll(online.actor_encoder, inputs, actor_state, batch)
                actor_sees = with_goal(self.net, features, batch.goal)
            unbounded = online.actor.unbounded(actor_sees)
            value, _ = online.critics(seen, unbounded.tanh(), first_only=True)
            penalty = F.softshrink(unbounded, _SATURATION).square()
            if self.settings.action_penalty:
                penalty = penalty + self.settings.action_penalty * unbounded.square()
            actor_loss = ((penalty.sum(dim=-1) - value) * weight).sum()
            self.actor_optimiser.minimise(actor_loss)
            self.polyak.step()
            if report:
                metrics["loss/actor"] = actor_loss.detach()
                metrics["gradient_norm/actor"] = self.actor_optimiser.gradient_norm()

        if report:
            metrics["q/mean"] = masked_mean(q.mean(dim=0), batch) * unit
            metrics["q/target"] = masked_mean(target_q, batch) * unit
            metrics["gradient_norm/critic"] = self.critic_optimiser.gradient_norm()
            if critic_state.shape[1]:
                stored_end = batch.end_state[:, -critic_state.shape[1] :]
                metrics["state/drift"] = state_drift(end_state, stored_end, batch)
        return Learned(error.detach(), torch.cat(ends, dim=1).detach(), metrics)

    @torch.inference_mode()
    def _next_q(
        self, batch: Batch, inputs: Tensor, actor_state: Tensor, critic_state: Tensor
    ) -> Tensor:
        target, settings = self.target, self.settings

        def next_features(encoder: AnyEncoder, state: Tensor) -> Tensor:
            features = target_features(encoder, inputs, state, batch)
            return with_goal(self.net, features, batch.next_goal)

        seen = next_features(target.critic_encoder, critic_state)
        actor_sees = seen if target.shared else next_features(target.actor_encoder, actor_state)
        action = target.actor(actor_sees)
        if settings.target_noise:
            noise = torch.empty_like(action).normal_(0, settings.target_noise, generator=self.rng)
            clip = settings.target_noise_clip
            action = (action + noise.clamp_(-clip, clip)).clamp_(-1, 1)
        values: Tensor = target.critics(seen, action)[0]
        lowest = values.amin(dim=0)
        if settings.pessimism == 1:
            return lowest
        return values.mean(dim=0).lerp_(lowest, settings.pessimism)

    def state_dict(self) -> dict[str, Any]:
        return {
            "modules": self.modules.state_dict(),
            "actor_optimiser": self.actor_optimiser.state_dict(),
            "critic_optimiser": self.critic_optimiser.state_dict(),
            "rng": {self.rng.device.type: self.rng.get_state()},
            "updates": self.updates,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.modules.load_state_dict(state["modules"])
        self.actor_optimiser.load_state_dict(state["actor_optimiser"])
        self.critic_optimiser.load_state_dict(state["critic_optimiser"])
        if self.rng.device.type in state["rng"]:  # Each kind of device has its own generator.
            self.rng.set_state(state["rng"][self.rng.device.type].clone())
        self.updates = state["updates"]
