"""A policy in an ONNX file. Nothing here imports torch."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from rtd3.deploy.policy import required_reward
from rtd3.envs.layout import Layout
from rtd3.errors import Rtd3Error
from rtd3.imports import require

FORMAT_VERSION = 2
# The file's checksum is that of its bytes with this in the checksum's own place.
UNSEALED = "-" * 64


def sealed(model: bytes) -> bytes:
    before, _, after = model.rpartition(UNSEALED.encode())
    return before + hashlib.sha256(model).hexdigest().encode() + after


def _is_whole(model: bytes, metadata: dict[str, str]) -> bool:
    if "sha256" not in metadata:
        return metadata["rtd3_format_version"] == "1"
    checksum = metadata["sha256"].strip('"')
    unsealed = model.replace(checksum.encode(), UNSEALED.encode(), 1)
    return hashlib.sha256(unsealed).hexdigest() == checksum


class OnnxStep:
    """The file's graph, with helpers that build its inputs for one episode."""

    def __init__(self, model: bytes, name: str) -> None:
        require("An ONNX policy", "onnx", "onnxruntime")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
            metadata = self.session.get_modelmeta().custom_metadata_map
        except Exception as error:
            raise Rtd3Error(f"ONNX Runtime cannot load {name}. Is it damaged? {error}") from None
        version = metadata.get("rtd3_format_version", "")
        if not version.isdecimal():
            raise Rtd3Error(f"{name} is damaged, or was not written by `rtd3 export`.")
        if int(version) > FORMAT_VERSION:
            raise Rtd3Error(
                f"{name} has format version {version}, and this rtd3 reads up to "
                f"{FORMAT_VERSION}. Upgrade rtd3."
            )
        if not _is_whole(model, metadata):
            raise Rtd3Error(
                f"{name} is damaged, or was changed after its export: its checksum does not "
                "match. Copy it again from its source, or export it again."
            )
        self.layout = Layout.from_dict(json.loads(metadata["layout"]))
        self.shapes = {given.name: given.shape[1:] for given in self.session.get_inputs()}

    def start(self) -> dict[str, np.ndarray]:
        """The inputs other than the observation, as at an episode's start."""
        dtypes = {
            "prev_action": self.layout.actions.dtype,
            "prev_reward": "float32",
            "state": "float32",
        }
        return {
            name: np.zeros([1, *self.shapes[name]], dtype)
            for name, dtype in dtypes.items()
            if name in self.shapes
        }

    def observe(self, obs: Any) -> dict[str, np.ndarray]:
        leaves = self.layout.obs.leaves + self.layout.obs.goal_leaves
        return {leaf.name: leaf.typed(obs)[None] for leaf in leaves}


class OnnxPolicy:
    def __init__(self, path: Path) -> None:
        try:
            model = path.read_bytes()
        except OSError as error:
            raise Rtd3Error(f"Cannot read {path}: {error.strerror}.") from None
        self._step = OnnxStep(model, str(path))
        self.reset()

    def reset(self) -> None:
        self._carried, self._started = self._step.start(), False

    def act(self, obs: Any, reward: float | None = None) -> Any:
        carried = self._carried
        if self._started and "prev_reward" in carried:
            carried["prev_reward"][0] = required_reward(reward)
        action, carried["state"] = self._step.session.run(None, self._step.observe(obs) | carried)
        if "prev_action" in carried:
            carried["prev_action"] = action.copy()
        self._started = True
        return action[0] if self._step.layout.discrete else action[0, ...]
