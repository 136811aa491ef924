"""The policy in a checkpoint."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rtd3.acting.net_policy import NetModel
from rtd3.acting.policy import Policy
from rtd3.errors import Rtd3Error
from rtd3.runs import checkpoints
from rtd3.runs.fingerprint import fingerprint_of
from rtd3.settings import ModelSettings
from rtd3.spaces.layout import Layout
from rtd3.spaces.ranges import Ranges, named


@dataclass(frozen=True)
class SavedPolicy:
    """Plain data, small enough to send to a worker."""

    settings: dict[str, Any]
    layout_values: dict[str, Any]
    weights: dict[str, np.ndarray]
    stored_fingerprint: str | None = None
    ranges: Ranges | None = None

    @classmethod
    def read(cls, path: Path) -> "SavedPolicy":
        contents = checkpoints.load(file := checkpoints.find(path))
        if "ranges" not in contents:  # An earlier format's are in the replay.
            with contextlib.suppress(Rtd3Error):
                last = file if "training" in contents else file.with_name("last.pt")
                contents["ranges"] = _ranges_in(checkpoints.load_to_resume(last), contents)
        return cls.of(contents)

    @classmethod
    def of(cls, contents: dict[str, Any]) -> "SavedPolicy":
        weights = {name: value.numpy().copy() for name, value in contents["policy"].items()}
        more = contents.get("fingerprint"), contents.get("ranges")
        return cls(contents["settings"], contents["layout"], weights, *more)

    @property
    def layout(self) -> Layout:
        return Layout.from_dict(self.layout_values)

    def model(self) -> NetModel:
        return NetModel.of(ModelSettings(**self.settings["model"]), self.layout, self.weights)

    def policy(self, warns: bool = False) -> Policy:
        return Policy(self.model(), self.ranges, warns)

    def fingerprint(self) -> str:
        model = self.settings["model"]
        return self.stored_fingerprint or fingerprint_of(model, self.layout_values, self.weights)


def _ranges_in(last: dict[str, Any], own: dict[str, Any]) -> Ranges | None:
    if (obs := Layout.from_dict(last["layout"]).obs) != Layout.from_dict(own["layout"]).obs:
        return None  # It is another run's.
    return named(obs, np.asarray(last["training"]["statistics"]["extremes"]))
