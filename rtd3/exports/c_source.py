"""From a saved policy to C. templates/policy.c mirrors `PolicyNet.step`."""

import math
import re
import textwrap
from functools import cached_property
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import torch
from torch import Tensor

from rtd3.errors import Rtd3Error
from rtd3.exports.c_interface import elements_of, readings_of
from rtd3.nets.cores import COMPILED, layer_weights
from rtd3.nets.encoder import Encoder
from rtd3.nets.heads import DuellingHead, RewardingHead
from rtd3.nets.lru import LRUCore
from rtd3.runs.saved_policy import SavedPolicy
from rtd3.spaces.actions import JointActions
from rtd3.spaces.missing import codes_of
from rtd3.version import __version__

_MOST_WEIGHTS = 4_000_000  # A compiler needs gigabytes for many more.
_CODE_BYTES, _FRAME_BYTES = 8000, 500  # about, with the functions from math.h


def _number(value: float) -> str:
    with np.errstate(all="ignore"):
        text = str(np.float32(value))
    return {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}.get(text, f"{text}f")


def _rows(items: Any) -> str:
    return textwrap.fill(", ".join(items), 100, initial_indent="    ", subsequent_indent="    ")


def _comment(name: str) -> str:
    """A user's name, which must neither end a comment nor form a trigraph."""
    return re.sub(r"[^A-Za-z0-9_.,\[\] -]", "_", name)


class Program:
    """What the templates are filled with."""

    def __init__(self, saved: SavedPolicy, stem: str) -> None:
        self.layout, self.net = saved.layout, saved.model().net
        self._check(saved, stem)
        self.stem, self.name, self.has_ranges = (
            stem,
            stem.replace("-", "_"),
            saved.ranges is not None,
        )
        self.readings, self.elements = (
            readings_of(self.layout, saved.ranges),
            elements_of(self.layout),
        )
        self.is_joint = type(self.layout.actions) is JointActions
        self.reads_applied = bool(
            saved.settings["env"]["applied_action"] and self.net.inputs.action
        )
        obs = self.layout.obs
        dtypes = {leaf.dtype for leaf in obs.leaves} if obs.has_gaps else ()
        codes = {x for dtype in dtypes for x in codes_of(obs.missing, dtype).tolist()}
        self.missing = sorted(x for x in codes if not math.isnan(x))
        self.nan_is_missing = len(self.missing) < len(codes)
        self.goals_from = sum(x.column < obs.size for x in self.readings)

        self.tables: dict[str, np.ndarray] = {}
        self.multiplications = 2 * (self.net.inputs.size + obs.goal_size)
        self._add_scales()
        self.layers: list[dict[str, Any]] = []  # of the core
        if isinstance(encoder := self.net.encoder, Encoder):
            self._add_dense("embedding", encoder.embedding.weight, encoder.embedding.bias)
            self._add_core(encoder)
        self._add_head()
        if (count := sum(x.size for x in self.tables.values())) > _MOST_WEIGHTS:
            raise Rtd3Error(
                f"The policy has {count:,} weights, and a C file takes up to {_MOST_WEIGHTS:,}. "
                "Export it to ONNX, or train a smaller model."
            )

    def _check(self, saved: SavedPolicy, stem: str) -> None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", stem):
            raise Rtd3Error(
                f"out={stem}.c: every name in the file starts with {stem!r}. Let it begin with a "
                "letter, and have only letters, digits, _ and -."
            )
        core = getattr(self.net.encoder, "core", None)
        if images := self.layout.obs.images:
            why = f"reads the image {images[0].name}"
        elif core and type(core) not in COMPILED:
            why = f"has model.core={saved.settings['model']['core']}, which is not built in"
        elif not self.layout.obs.size:
            why = "has no readings"
        else:
            return
        raise Rtd3Error(f"The policy {why}, so it cannot be exported to C. Use out=policy.onnx.")

    def _add(self, name: str, values: Any) -> None:
        self.tables[name] = torch.as_tensor(values).float().numpy().ravel()

    def _add_dense(self, name: str, weight: Tensor, bias: Tensor | None = None) -> None:
        self._add(f"{name}_weight", weight.T)
        self.multiplications += weight.numel()
        if bias is not None:
            self._add(f"{name}_bias", bias)

    def _add_scales(self) -> None:
        net = self.net
        for name, scaler in ("input", net.inputs.scaler), ("goal", net.goal_scaler):
            if len(scaler.mean):
                self._add(f"{name}_mean", scaler.mean)
                self._add(f"{name}_scale", scaler.scale)
        if net.inputs.averages:
            self._add("average_rate", net.inputs.rates)

    def _add_core(self, encoder: Encoder) -> None:
        if encoder.initial_state().any():
            self._add("initial_state", encoder.initial_state())
        core, feature = encoder.core, 0
        parts = [x for x in core.modules() if hasattr(x, "rnn") or type(x) is LRUCore]
        for part, stack in zip(parts, encoder.branches, strict=True):
            inputs = encoder.embedding.out_features + encoder.wide * self.net.inputs.size
            for i, layer in enumerate(stack):
                name, states = f"{layer.kind}{i}", [x.start for x in layer.state]
                own = {"kind": layer.kind, "name": name, "inputs": inputs, "size": layer.width}
                own |= {"states": states, "feature": feature, "is_first": not i}
                if layer.kind == "lru":
                    own["units"] = self._add_lru(name, part.layers[i])
                else:
                    w_x, w_h, b_x, b_h = layer_weights(part.rnn)[i]
                    self._add_dense(f"{name}_input", w_x, b_x)
                    self._add_dense(f"{name}_state", w_h, b_h)
                    self.multiplications += 3 * layer.width
                self.layers.append(own)
                inputs = layer.width
            feature += inputs

    def _add_lru(self, name: str, layer: Any) -> int:
        factor, gain = layer.coefficients()
        self._add(f"{name}_factor", factor)
        self._add(f"{name}_first_weight", layer.first.T)  # It acts at an episode's first step only.
        self._add_dense(f"{name}_feed", layer.feed * gain[:, None], layer.bias * gain)
        self._add_dense(f"{name}_readout", layer.readout.weight, layer.readout.bias)
        self.multiplications += 2 * layer.size
        return int(layer.size)

    def _add_head(self) -> None:
        """Of the last layer it keeps what decides the action."""
        head, size = self.net.head, self.layout.actions.size
        layers: list[Any] = [*head.layers]
        *hidden, last = ([x.weight, x.bias] for x in layers)
        if isinstance(head, RewardingHead):
            last = [x[1 : 1 + size] + x[1 + size :] for x in last]
        else:
            last = [x[isinstance(head, DuellingHead) :][:size] for x in last]
        self.head = [self.net.encoder.feature_size + self.net.sizes.goal]
        for i, (weight, bias) in enumerate([*hidden, last]):
            self._add_dense(f"head{i}", weight, bias)
            self.head.append(len(bias))

    @cached_property
    def work(self) -> int:
        """The floats that a layer of the core needs for itself."""
        per_unit = {"lstm": 8, "gru": 6, "lru": 0}
        return max([1, *(x.get("units", per_unit[x["kind"]] * x["size"]) for x in self.layers)])

    @property
    def flash_bytes(self) -> int:
        tables = sum(x.nbytes for x in self.tables.values())
        return tables + 20 * len(self.readings) + 28 * len(self.elements) + _CODE_BYTES

    @property
    def state_bytes(self) -> int:
        return 4 * (self.net.state_size + len(self.elements))

    @property
    def stack_bytes(self) -> int:
        net, between = self.net, max([0, *(max(x["inputs"], x["size"]) for x in self.layers)])
        vector = 2 * net.sizes.obs + net.sizes.goal + net.inputs.size + net.sizes.action
        return 4 * (vector + 2 * between + self.work + sum(self.head)) + _FRAME_BYTES

    def sources(self) -> dict[str, str]:
        """The C file and its header, by their names."""
        return {f"{self.stem}.{kind}": self.render(f"policy.{kind}") for kind in "ch"}

    def render(self, template: str, **more: Any) -> str:
        templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        templates.filters |= {
            "number": _number,
            "numbers": lambda values: _rows(map(_number, np.ravel(values).tolist())),
            "comment": _comment,
        }
        # In the templates, @ stands for the prefix of a name, and $ for that of a macro.
        text = templates.get_template(template).render(p=self, version=__version__, **more)
        return text.replace("@", f"{self.name}_").replace("$", f"{self.name.upper()}_")
