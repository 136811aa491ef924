"""The policy in a checkpoint."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rtd3.acting.net_policy import NetModel
from rtd3.acting.policy import Policy
from rtd3.runs import checkpoints
from rtd3.runs.fingerprint import fingerprint_of
from rtd3.settings import ModelSettings
from rtd3.spaces.layout import Layout


@dataclass(frozen=True)
class SavedPolicy:
    """Plain data, small enough to send to a worker."""

    settings: dict[str, Any]
    layout_values: dict[str, Any]
    weights: dict[str, np.ndarray]
    stored_fingerprint: str | None = None

    @classmethod
    def read(cls, path: Path) -> "SavedPolicy":
        return cls.of(checkpoints.load(checkpoints.find(path)))

    @classmethod
    def of(cls, contents: dict[str, Any]) -> "SavedPolicy":
        weights = {name: value.numpy().copy() for name, value in contents["policy"].items()}
        return cls(contents["settings"], contents["layout"], weights, contents.get("fingerprint"))

    @property
    def layout(self) -> Layout:
        return Layout.from_dict(self.layout_values)

    def model(self) -> NetModel:
        return NetModel.of(ModelSettings(**self.settings["model"]), self.layout, self.weights)

    def policy(self) -> Policy:
        return Policy(self.model())

    def fingerprint(self) -> str:
        model = self.settings["model"]
        return self.stored_fingerprint or fingerprint_of(model, self.layout_values, self.weights)
