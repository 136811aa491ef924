"""Recurrent TD3 (Fujimoto et al., 2018). DDPG is this under conf/algo/ddpg.yaml.

The comments quote Algorithm 1 of the paper. Here a state s is an encoder's features of the history,
with any goal, and for the critics any privileged inputs. r is an n-step return, and gamma its
discount, which is 0 after a termination, and `Transitions.target` may extend it to a lambda return.
The learner adds the losses in learner/losses/, for which a network's further outputs travel with
each loss. The lines that all algorithms share stand in:

    Initialise the target networks         `Learner.__init__` in learner/learner.py
    Initialise the replay buffer           `make_trainer` in training/build.py
    for t = 1 to T                         `train` in training/loop.py
    Select an action with noise            `Noise.explore` in acting/exploration.py
    Observe r and s', store the tuple      `Trainer.collect` in training/trainer.py
    Sample a mini-batch                    `Trainer._update` in training/trainer.py
    The gradient steps, and `if t mod d`   `Learner.update` in learner/learner.py
    theta' <- tau theta + (1 - tau) theta' `Learner.update`, within that `if`
"""

import math

import torch
from torch import Tensor, nn

from rtd3.algos.algorithm import ALGORITHMS, ActorLoss, Algorithm, SquaredError
from rtd3.algos.transitions import ACTOR, CRITIC, Transitions
from rtd3.nets.encoder import AnyEncoder
from rtd3.nets.heads import Actor, Critics
from rtd3.nets.policy_net import PolicyNet
from rtd3.settings import AlgoSettings


@ALGORITHMS.register("td3", "ddpg")
class TD3(Algorithm):
    actions = "continuous"
    draws_noise = True  # on the target action

    def critic_loss(self, batch: Transitions, target: "TD3", rng: torch.Generator) -> SquaredError:
        with torch.inference_mode():
            # a~ <- pi_phi'(s') + epsilon, with epsilon ~ clip(N(0, sigma~), -c, c)
            next_action = self.smoothed(target.actor(batch.next_features(ACTOR)), rng)
            next_q, _ = target.critics(batch.next_features(CRITIC), next_action)
        # y <- r + gamma min_i Q_theta'_i(s', a~)
        y = batch.target(self.clipped_double_q(next_q), next_action)
        # theta_i <- argmin 1/N sum (y - Q_theta_i(s, a)) ** 2
        return SquaredError(self.critics.judge(batch.features(CRITIC), batch.action), y)

    def actor_loss(self, batch: Transitions, rng: torch.Generator) -> ActorLoss:
        # The deterministic policy gradient is that of Q_theta_1(s, pi_phi(s)).
        unbounded = self.actor.unbounded(batch.features(ACTOR))
        action = unbounded.tanh()
        q1, _ = self.critics(batch.features(CRITIC), action, first_n=1)
        return ActorLoss({"actor": -q1}, unbounded, action, q1)

    @staticmethod
    def delay(settings: AlgoSettings) -> int:
        return settings.policy_delay  # d

    def smoothed(self, action: Tensor, rng: torch.Generator) -> Tensor:
        sigma, c = self.settings.target_noise, self.settings.target_noise_clip
        if not sigma:
            return action
        epsilon = torch.empty_like(action).normal_(0, sigma, generator=rng).clamp_(-c, c)
        return (action + epsilon).clamp_(-1, 1)  # the actions' bounds

    def clipped_double_q(self, q: Tensor) -> Tensor:
        """The minimum over the critics. With `pessimism` below 1, a blend of it and their mean."""
        lowest, pessimism = q.amin(dim=0), self.settings.pessimism
        return lowest if pessimism == 1 else q.mean(dim=0).lerp_(lowest, pessimism)

    def __init__(self, net: PolicyNet, settings: AlgoSettings) -> None:
        # Initialise the critics Q_theta_i, two by default. The actor pi_phi comes with `net`.
        super().__init__(net, settings)
        model, sizes = net.model, net.sizes
        assert isinstance(net.head, Actor)
        if model.lstm and not model.shared_encoder:
            self.encoders.append(net.new_encoder())
        self.actor_encoder: AnyEncoder = self.encoders[ACTOR]
        self.actor: Actor = net.head
        self.critic_encoder: AnyEncoder = self.encoders[CRITIC]
        width = net.encoder.feature_size + sizes.goal + sizes.privileged
        self.critics: Critics = Critics(settings.critics, width, sizes.continuous, model)
        self.critic_width = self.critics.hidden_size

    def groups(self) -> dict[str, list[nn.Module]]:
        """What each optimiser trains. A shared encoder is trained by the critics alone."""
        actor: list[nn.Module] = [self.actor, *self.encoders[:-1]]
        return {"actor": actor, "critic": [self.critic_encoder, self.critics]}

    def decay(self, net: PolicyNet, lr: float, earliness: float) -> None:
        """A hundred features of the past drown the few of the present, and a small replay can be
        learnt by heart from them. So their weights fade, unless the updates keep confirming it."""
        if (rate := lr * earliness * self.settings.memory_decay) and (n := net.encoder.remembered):
            self.critics.get_parameter("weight0").detach()[:, :n] *= math.exp(-rate)
            first = next(self.actor.parameters()).detach()
            first[:, :n] *= math.exp(-rate / self.delay(self.settings))

    def value(self, features: Tensor, action: Tensor) -> Tensor:
        """For the report alone, which holds it against the returns that really followed."""
        return self.critics.judge(features, action).q.mean(dim=0)
