"""R2D2's learner (Kapturowski et al., 2019): double Q-learning with rescaled values."""

from typing import Any

import torch
from torch import Tensor, nn

from rtd3.algos.auxiliary import (
    PREDICTOR_RANK,
    EncoderPredictor,
    Learned,
    RewardScale,
    masked_mean,
    weighted_squares,
    with_goal,
)
from rtd3.algos.optim import Adam, Polyak, frozen_copy
from rtd3.algos.unroll import at_steps, state_drift, target_features, unroll
from rtd3.nets.policy_net import PolicyNet
from rtd3.replay.batch import Batch
from rtd3.settings import AlgoSettings

_EPSILON = 1e-3


def squash(x: Tensor) -> Tensor:
    """sign(x) (sqrt(|x| + 1) - 1) + eps x, in a form that keeps float32's precision near 0."""
    return x / ((x.abs() + 1).sqrt() + 1) + _EPSILON * x


def unsquash(y: Tensor) -> Tensor:
    """With r = sqrt(|x| + 1) - 1, |y| = eps r^2 + (1 + 2 eps) r, and |x| = r (r + 2)."""
    b = 1 + 2 * _EPSILON
    r = 2 * y / (b + (b**2 + 4 * _EPSILON * y.abs()).sqrt())
    return r * (r.abs() + 2)


class R2D2:
    def __init__(
        self, net: PolicyNet, settings: AlgoSettings, rank: float = PREDICTOR_RANK
    ) -> None:
        self.net, self.settings, self.updates = net, settings, 0
        self.encoders = [net.encoder]
        online = nn.ModuleDict({"encoder": net.encoder, "head": net.head})
        self.target_encoder, self.target_head = frozen_copy(net.encoder), frozen_copy(net.head)
        target = nn.ModuleDict({"encoder": self.target_encoder, "head": self.target_head})
        self.scale = RewardScale()
        predicts = net.model.lstm and settings.prediction_weight
        self.predictor = EncoderPredictor(net, rank) if predicts else None
        self.modules = nn.ModuleDict({"online": online, "target": target, "scale": self.scale})
        self.modules["predictor"] = self.predictor or nn.Identity()
        self.modules.to(net.inputs.scaler.mean.device)
        # The paper's large epsilon shortens the steps once the errors are small. Full-sized ones
        # keep reordering actions whose values are nearly equal.
        self.optimiser = Adam(self.modules.parameters(), settings.lr, epsilon=1e-3)
        self.optimisers = [self.optimiser]
        self.polyak = Polyak(online, target, settings.tau)

    def update(self, batch: Batch, report: bool = False) -> Learned:
        """`report` adds the metrics that cost time."""
        net, length = self.net, len(batch.mask)
        inputs = net.inputs(batch.obs, batch.prev_obs, batch.prev_action, batch.prev_reward)
        unit, reward = self.scale(batch)
        features, end_state = unroll(net.encoder, inputs, batch.state, batch)

        with torch.no_grad():
            # The online network picks the next action, and the target network values it.
            tail, _ = net.encoder(inputs[batch.burn_in + length :], end_state)
            online_next = at_steps(torch.cat([features, tail]), batch.bootstrap)
            best = net.head(with_goal(net, online_next, batch.next_goal)).argmax(1, keepdim=True)
            target_next = target_features(self.target_encoder, inputs, batch.state, batch)
            values = self.target_head(with_goal(net, target_next, batch.next_goal))
            next_q = unsquash(values.gather(1, best).squeeze(1))
            returns = batch.returns.flatten() / unit
            target_q = squash(returns + batch.discount.flatten() * next_q)

        q = (net.head(with_goal(net, features, batch.goal)) * batch.action.flatten(0, 1)).sum(dim=1)
        error = q - target_q
        loss = critic_loss = weighted_squares(error, batch.weight.flatten())
        metrics = {"loss/critic": critic_loss.detach()}
        if self.predictor:
            prediction_loss = self.predictor(features, inputs, reward, batch)
            loss = critic_loss + self.settings.prediction_weight * prediction_loss
            metrics["loss/prediction"] = prediction_loss.detach()
        self.optimiser.minimise(loss)
        self.updates += 1
        if self.updates % self.settings.target_every == 0:
            self.polyak.step()

        if report:
            metrics["q/mean"] = masked_mean(unsquash(q), batch) * unit
            metrics["q/target"] = masked_mean(unsquash(target_q), batch) * unit
            metrics["gradient_norm/critic"] = self.optimiser.gradient_norm()
            if batch.state.shape[1]:
                metrics["state/drift"] = state_drift(end_state, batch.end_state, batch)
        return Learned(error.detach().unsqueeze(0), end_state.detach(), metrics)

    def state_dict(self) -> dict[str, Any]:
        return {
            "modules": self.modules.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "updates": self.updates,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.modules.load_state_dict(state["modules"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.updates = state["updates"]
