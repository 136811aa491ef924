"""Recurrent TD3 (Fujimoto et al., 2018). DDPG is this with one critic, no delay, no smoothing."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rtd3.algos.algorithm import ALGORITHMS, Algorithm
from rtd3.algos.leash import surprise
from rtd3.algos.update import ACTOR, CRITIC, Update
from rtd3.nets.encoder import AnyEncoder
from rtd3.nets.heads import Actor, Critics
from rtd3.nets.policy_net import PolicyNet, make_encoder
from rtd3.settings import AlgoSettings

# Past this, tanh has almost no slope left, and an actor that went the wrong way could not return.
_SATURATION = 2.5
_IMITATION = 0.1


@ALGORITHMS.register("td3", "ddpg")
class TD3(Algorithm):
    actions, draws_noise = "continuous", True

    def learn(self, update: Update) -> None:
        with torch.inference_mode():
            target = update.target
            next_action = self.smoothed(target.actor(update.next_features(ACTOR)), update)
            values, _ = target.critics(update.next_features(CRITIC), next_action)
            next_q = self.cautious(values)
        target_q = update.returns + update.discount * next_q

        # The judged action enters the head. The recurrence reads only what really happened.
        q, hidden = self.critics(update.features(CRITIC), update.action)
        reward = self.critics.rewards(hidden) if self.critics.reward_head else None
        update.fit_values(q, target_q, hidden, reward, self.imitation(update))

        if update.number % self.settings.policy_delay == 0:
            unbounded = self.actor.unbounded(update.features(ACTOR))
            action = unbounded.tanh()
            value, _ = self.critics(update.features(CRITIC), action, first_only=True)
            update.minimise("actor", update.leashed(self.penalty(unbounded) - value, action, value))
            update.move_targets()

    def smoothed(self, action: Tensor, update: Update) -> Tensor:
        """With clipped noise."""
        deviation, clip = self.settings.target_noise, self.settings.target_noise_clip
        if not deviation:
            return action
        return (action + update.noise(action, deviation).clamp_(-clip, clip)).clamp_(-1, 1)

    def cautious(self, values: Tensor) -> Tensor:
        """The lowest of the critics' values, or a blend of that and their mean."""
        lowest, pessimism = values.amin(dim=0), self.settings.pessimism
        return lowest if pessimism == 1 else values.mean(dim=0).lerp_(lowest, pessimism)

    def imitation(self, update: Update) -> Tensor | None:
        """On a leash, a shared encoder must keep what the actions in the replay depended on."""
        if not (update.leash and self.shared):
            return None
        output, continuous = self.actor(update.features(ACTOR)), update.sizes.continuous
        miss = (output[:, :continuous] - update.action[:, :continuous]).square().sum(dim=1)
        if choices := update.sizes.choices:
            taken = update.action[:, continuous:]
            miss = miss + surprise(choices, output[:, continuous:], taken, update.legal)
        return _IMITATION / update.leash * miss

    def penalty(self, unbounded: Tensor) -> Tensor:
        penalty = F.softshrink(unbounded, _SATURATION).square()
        if self.settings.action_penalty:
            penalty = penalty + self.settings.action_penalty * unbounded.square()
        return penalty.sum(dim=-1)

    def __init__(self, net: PolicyNet, settings: AlgoSettings) -> None:
        super().__init__(net, settings)
        model, sizes = net.model, net.sizes
        assert isinstance(net.head, Actor)
        self.actor_encoder: AnyEncoder = net.encoder
        self.actor: Actor = net.head
        self.shared = model.shared_encoder or not model.lstm
        self.critic_encoder: AnyEncoder = (
            net.encoder if self.shared else make_encoder(model, net.read_size)
        )
        width = net.encoder.feature_size + sizes.goal + sizes.privileged + sizes.continuous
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

    def value(self, features: Tensor, action: Tensor) -> Tensor:
        values: Tensor = self.critics(features, action)[0]
        return values.mean(dim=0)

    def groups(self) -> dict[str, list[nn.Module]]:
        actor: list[nn.Module] = [self.actor] if self.shared else [self.actor, self.actor_encoder]
        return {"actor": actor, "critic": [self.critic_encoder, self.critics]}
