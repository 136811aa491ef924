"""The policy in a checkpoint."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rtd3.acting.net_policy import NetModel
from rtd3.acting.policy import Policy
from rtd3.envs.layout import Layout
from rtd3.runs import checkpoints
from rtd3.settings import ModelSettings
from rtd3.settings.stored import completed


@dataclass(frozen=True)
class SavedPolicy:
    """Plain data, small enough to send to a worker."""

    settings: dict[str, Any]
    layout_values: dict[str, Any]
    weights: dict[str, np.ndarray]

    @classmethod
    def read(cls, path: Path) -> "SavedPolicy":
        return cls.of(checkpoints.load(checkpoints.find(path)))

    @classmethod
    def of(cls, contents: dict[str, Any]) -> "SavedPolicy":
        weights = {name: value.numpy().copy() for name, value in contents["policy"].items()}
        return cls(contents["settings"], contents["layout"], weights)

    @property
    def layout(self) -> Layout:
        return Layout.from_dict(self.layout_values)

    def model(self) -> NetModel:
        settings = ModelSettings(**completed(self.settings)["model"])
        return NetModel.of(settings, self.layout, self.weights)

    def policy(self) -> Policy:
        return Policy(self.model())

    def fingerprint(self) -> str:
        digest = hashlib.sha256(json.dumps([self.settings["model"], self.layout_values]).encode())
        for value in self.weights.values():
            digest.update(value.tobytes())
        return digest.hexdigest()
