"""The policy in a checkpoint."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rtd3 import checkpoints
from rtd3.deploy.net_policy import NetPolicy
from rtd3.envs.layout import Layout
from rtd3.errors import Rtd3Error
from rtd3.nets.policy_net import PolicyNet, Sizes
from rtd3.settings import ModelSettings, completed


def sizes_of(layout: Layout) -> Sizes:
    return Sizes(layout.obs.size, layout.actions.size, layout.obs.goal_size, layout.discrete)


def misfit(error: Exception) -> Rtd3Error:
    detail = " ".join(str(error).split())[:300]
    return Rtd3Error(
        f"The saved weights do not fit the model. Has the code of model.core changed? {detail}"
    )


@dataclass(frozen=True)
class SavedPolicy:
    """Plain data, small enough to send to a worker."""

    settings: dict[str, Any]
    layout_values: dict[str, Any]
    weights: dict[str, np.ndarray]

    @classmethod
    def read(cls, path: Path) -> "SavedPolicy":
        contents = checkpoints.load(checkpoints.find(path))
        weights = {name: value.numpy().copy() for name, value in contents["policy"].items()}
        return cls(contents["settings"], contents["layout"], weights)

    @property
    def layout(self) -> Layout:
        return Layout.from_dict(self.layout_values)

    def net(self) -> PolicyNet:
        model = ModelSettings(**completed(self.settings)["model"])
        with torch.random.fork_rng(devices=[]):  # Loading leaves the caller's generator alone.
            net = PolicyNet(sizes_of(self.layout), model)
        try:
            net.load_state_dict({name: torch.tensor(x) for name, x in self.weights.items()})
        except RuntimeError as error:
            raise misfit(error) from None
        return net.eval().requires_grad_(False)

    def policy(self) -> NetPolicy:
        return NetPolicy(self.net(), self.layout)

    def fingerprint(self) -> str:
        digest = hashlib.sha256(json.dumps([self.settings["model"], self.layout_values]).encode())
        for value in self.weights.values():
            digest.update(value.tobytes())
        return digest.hexdigest()
