"""Recurrent TD3 (Fujimoto et al., 2018). DDPG is this with one critic, no delay, no smoothing."""

import torch
from torch import nn
from torch.nn import functional as F

from rtd3.algos.algorithm import ALGORITHMS, Algorithm
from rtd3.algos.update import ACTOR, CRITIC, Update
from rtd3.nets.encoder import AnyEncoder
from rtd3.nets.heads import Actor, Critics
from rtd3.nets.policy_net import PolicyNet, make_encoder
from rtd3.settings import AlgoSettings

# Past this, tanh has almost no slope left, and an actor that went the wrong way could not return.
_SATURATION = 2.5


@ALGORITHMS.register("td3", "ddpg")
class TD3(Algorithm):
    discrete, draws_noise = False, True

    def learn(self, update: Update) -> None:
        settings, target = self.settings, update.target

        with torch.inference_mode():
            # Smooth the target action with clipped noise, and take the lowest target value.
            next_action = target.actor(update.next_features(ACTOR))
            if settings.target_noise:
                clip = settings.target_noise_clip
                noise = update.noise(next_action, settings.target_noise).clamp_(-clip, clip)
                next_action = (next_action + noise).clamp_(-1, 1)
            values, _ = target.critics(update.next_features(CRITIC), next_action)
            next_q = values.amin(dim=0)
            if settings.pessimism != 1:
                next_q = values.mean(dim=0).lerp_(next_q, settings.pessimism)
        target_q = update.returns + update.discount * next_q

        # The judged action enters the head. The recurrence reads only what really happened.
        q, hidden = self.critics(update.features(CRITIC), update.action)
        reward = self.critics.rewards(hidden) if self.critics.reward_head else None
        update.fit_values(q, target_q, hidden, reward)

        if update.number % settings.policy_delay == 0:
            unbounded = self.actor.unbounded(update.features(ACTOR))
            value, _ = self.critics(update.features(CRITIC), unbounded.tanh(), first_only=True)
            penalty = F.softshrink(unbounded, _SATURATION).square()
            if settings.action_penalty:
                penalty = penalty + settings.action_penalty * unbounded.square()
            update.minimise("actor", penalty.sum(dim=-1) - value)
            update.move_targets()

    def __init__(self, net: PolicyNet, settings: AlgoSettings) -> None:
        super().__init__(net, settings)
        model, sizes = net.model, net.sizes
        assert isinstance(net.head, Actor)
        self.actor_encoder: AnyEncoder = net.encoder
        self.actor: Actor = net.head
        self.shared = model.shared_encoder or not model.lstm
        self.critic_encoder: AnyEncoder = (
            net.encoder if self.shared else make_encoder(model, net.inputs.size)
        )
        width = net.encoder.feature_size + sizes.goal + sizes.action
        self.critics: Critics = Critics(
            settings.critics,
            width,
            model.head_sizes,
            model.layer_norm,
            model.action_gain,
            model.reward_head,
        )
        self.critic_width = self.critics.hidden_size

    @staticmethod
    def first_policy_update(settings: AlgoSettings) -> int:
        return settings.policy_delay

    @property
    def encoders(self) -> list[AnyEncoder]:
        return [self.actor_encoder] if self.shared else [self.actor_encoder, self.critic_encoder]

    def groups(self) -> dict[str, list[nn.Module]]:
        actor: list[nn.Module] = [self.actor] if self.shared else [self.actor, self.actor_encoder]
        return {"actor": actor, "critic": [self.critic_encoder, self.critics]}
