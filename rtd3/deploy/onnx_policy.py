"""A policy in an ONNX file. Nothing here imports torch."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from rtd3.deploy.policy import required_reward
from rtd3.envs.layout import Layout
from rtd3.errors import Rtd3Error
from rtd3.imports import require

FORMAT_VERSION = 1


class OnnxStep:
    """The file's graph, with helpers that build its inputs for one episode."""

    def __init__(self, model: bytes, name: str) -> None:
        require("An ONNX policy", "onnx", "onnxruntime")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        except Exception as error:
            raise Rtd3Error(f"ONNX Runtime cannot load {name}: {error}") from None
        metadata = self.session.get_modelmeta().custom_metadata_map
        if "rtd3_format_version" not in metadata:
            raise Rtd3Error(f"{name} was not written by `rtd3 export`.")
        if (version := int(metadata["rtd3_format_version"])) > FORMAT_VERSION:
            raise Rtd3Error(
                f"{name} has format version {version}, and this rtd3 reads up to "
                f"{FORMAT_VERSION}. Upgrade rtd3."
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
        inputs = {}
        for leaf in self.layout.obs.leaves + self.layout.obs.goal_leaves:
            leaf.encode(obs)  # Refuses NaN, which would stay in the state for good.
            inputs[leaf.name] = leaf.read(obs).astype(leaf.dtype).reshape(1, *leaf.kept_shape)
        return inputs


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
