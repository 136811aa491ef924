"""A policy in an ONNX file. Nothing here imports torch."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from rtd3.acting.policy import Policy
from rtd3.errors import Rtd3Error
from rtd3.runs import layout_migrations
from rtd3.spaces.layout import Layout
from rtd3.system.imports import require

FORMAT_VERSION = 3
# The file's checksum is that of its bytes with this in the checksum's own place.
UNSEALED = "-" * 64


def sealed(model: bytes) -> bytes:
    before, _, after = model.rpartition(UNSEALED.encode())
    return before + hashlib.sha256(model).hexdigest().encode() + after


def _is_whole(model: bytes, metadata: dict[str, str]) -> bool:
    checksum = metadata.get("sha256", "").strip('"')
    unsealed = model.replace(checksum.encode(), UNSEALED.encode(), 1)
    return hashlib.sha256(unsealed).hexdigest() == checksum


class OnnxModel:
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
        if not (layout_migrations.predates_checksums(metadata) or _is_whole(model, metadata)):
            raise Rtd3Error(
                f"{name} is damaged, or was changed after its export: its checksum does not "
                "match. Copy it again from its source, or export it again."
            )
        self.layout = Layout.from_dict(layout_migrations.of_onnx(json.loads(metadata["layout"])))
        self.shapes = {given.name: given.shape[1:] for given in self.session.get_inputs()}
        self.state_size, self.reads_reward = self.shapes["state"][0], "prev_reward" in self.shapes
        self.ranges = json.loads(metadata.get("ranges", "null"))
        # Since format 3 a file's state ends with the last action, which a `Policy` keeps itself.
        self._keeps_action = "last_action" in json.loads(metadata["state_slices"])
        self.state_size -= self._keeps_action * self.layout.actions.size
        self._previous = [f"prev_action{part.suffix}" for part in self.layout.actions.parts]
        self._source = model, name

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxModel, self._source

    def act(
        self,
        values: list[np.ndarray],
        prev_action: np.ndarray,
        reward: np.ndarray,
        state: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        leaves, actions = self.layout.obs.every, self.layout.actions
        self.layout.obs.encode(values)  # It refuses NaN, and names the reading.
        inputs = {leaf.name: leaf.typed(x) for leaf, x in zip(leaves, values, strict=True)}
        inputs["state"] = np.hstack([state, prev_action]) if self._keeps_action else state
        if self._previous[0] in self.shapes:
            inputs |= zip(self._previous, actions.split(actions.apply(prev_action)[0]), strict=True)
        if self.reads_reward:
            inputs["prev_reward"] = reward
        *parts, after = self.session.run(None, inputs)
        action = actions.join(parts)
        return action, actions.inner(action), after[:, : self.state_size]


def read_onnx(path: Path) -> Policy:
    try:
        model = path.read_bytes()
    except OSError as error:
        raise Rtd3Error(f"Cannot read {path}: {error.strerror}.") from None
    onnx = OnnxModel(model, str(path))
    return Policy(onnx, onnx.ranges, warns=True)
