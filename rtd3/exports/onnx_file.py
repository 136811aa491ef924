"""From a saved policy to the bytes of one ONNX file."""

import contextlib
import dataclasses
import io
import json
import logging
import warnings
from collections.abc import Iterator
from typing import Any

import torch

from rtd3.errors import Rtd3Error
from rtd3.exports.graph import StepGraph
from rtd3.exports.onnx_policy import FORMAT_VERSION, UNSEALED, sealed
from rtd3.runs.saved_policy import SavedPolicy
from rtd3.version import __version__

# The oldest that torch's exporter writes. ONNX Runtime reads them from 1.14 (February 2023) on.
OPSET, IR_VERSION = 18, 8


def cannot_export(saved: SavedPolicy, reason: str) -> Rtd3Error:
    return Rtd3Error(
        f"The policy with model.core={saved.settings['model']['core']} cannot be exported: "
        f"{reason}. A core must be plain torch operations on any batch size: no branch on a "
        "tensor's value, no NumPy, no randomness. rtd3.load(RUN) runs it as it is."
    )


def to_onnx(saved: SavedPolicy) -> bytes:
    graph = StepGraph(saved.model().net, saved.layout).eval()
    inputs = graph.zero_inputs(batch=5)
    batch = torch.export.Dim("batch")
    try:
        with _quiet():
            program = torch.onnx.export(
                graph,
                (list(inputs.values()),),
                input_names=list(inputs),
                output_names=graph.output_names,
                dynamic_shapes=([{0: batch}] * len(inputs),),
                opset_version=OPSET,
                dynamo=True,
                external_data=False,
                verbose=False,
            )
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise cannot_export(saved, str(cause).strip().partition("\n")[0][:200]) from None
    assert program is not None
    model: Any = program.model_proto
    model.ir_version = IR_VERSION
    model.producer_name, model.producer_version = "rtd3", __version__
    model.doc_string = "Feed zeros for state at an episode's start, then feed next_state back."
    # The exporter's notes hold paths of this machine, in fields that this IR version lacks.
    body = model.graph
    values = *body.input, *body.output, *body.value_info, *body.initializer
    for part in model, body, *body.node, *values:
        part.ClearField("metadata_props")
    metadata = {
        "rtd3_format_version": FORMAT_VERSION,
        "state_slices": graph.state_slices(),
        "layout": dataclasses.asdict(saved.layout),
        "ranges": saved.ranges,
        "sha256": UNSEALED,
    }
    for key, value in metadata.items():
        model.metadata_props.add(key=key, value=json.dumps(value))
    return sealed(model.SerializeToString())


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter's warnings and graph dumps are about torch, and nothing a user can act on."""
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)
