"""A policy whose networks are torch modules."""

from typing import Any

import numpy as np
import torch

from rtd3.acting.compiled_step import step_function
from rtd3.errors import Rtd3Error
from rtd3.nets.policy_net import PolicyNet, Sizes
from rtd3.settings import ModelSettings
from rtd3.spaces.layout import Layout


def misfit(error: Exception) -> Rtd3Error:
    detail = " ".join(str(error).split())[:300]
    return Rtd3Error(
        f"The saved weights do not fit the model. Has the code of model.core changed? {detail}"
    )


class NetModel:
    def __init__(self, net: PolicyNet, layout: Layout) -> None:
        self.net, self.layout, self.step = (
            net.eval().requires_grad_(False),
            layout,
            step_function(net),
        )
        self.state_size, self.reads_reward = net.state_size, net.inputs.reward

    @classmethod
    def of(cls, model: ModelSettings, layout: Layout, weights: dict[str, np.ndarray]) -> "NetModel":
        with torch.random.fork_rng(devices=[]):  # Loading leaves the caller's generator alone.
            net = PolicyNet(Sizes.of(layout), model)
        try:
            net.load_state_dict({name: torch.tensor(x) for name, x in weights.items()})
        except RuntimeError as error:
            raise misfit(error) from None
        return cls(net, layout)

    def __reduce__(self) -> tuple[Any, ...]:
        """As plain data: not every module pickles."""
        weights = {name: x.numpy() for name, x in self.net.state_dict().items()}
        return NetModel.of, (self.net.model, self.layout, weights)

    def act(
        self,
        values: list[np.ndarray],
        prev_action: np.ndarray,
        reward: np.ndarray,
        state: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        layout, obs = self.layout, self.layout.obs.encode(values)
        output, state, _ = self.step(obs, prev_action, reward, state)
        chosen = layout.corrected(layout.actions.greedy(output), obs["vector"])
        action, inner = layout.actions.apply(chosen)
        return action, inner, state
