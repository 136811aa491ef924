"""From the layouts that earlier formats stored to today's. Nothing here imports torch.

Format 1 knew no action masks, so its layouts do not say whether the environment gives any, and its
weights have no inputs for one. A policy with choices therefore gets a mask that it obeys where
there is one, and that its encoder does not read.
"""

import dataclasses
from typing import Any

import gymnasium as gym

from rtd3.spaces.layout import Layout
from rtd3.spaces.masks import has_masks, may_lack_masks


def of_onnx(layout: dict[str, Any]) -> dict[str, Any]:
    """A file's graph is fixed, so it gains no mask."""
    obs = {"images": [], "mask": None, "unread": [], "hidden": []} | layout["obs"]
    obs.pop("flat", None)
    return layout | {"obs": obs}


def predates_checksums(onnx_metadata: dict[str, str]) -> bool:
    return onnx_metadata["rtd3_format_version"] == "1" and "sha256" not in onnx_metadata


def of_checkpoint(layout: dict[str, Any]) -> dict[str, Any]:
    # Format 2 marked a run that began in format 1 as `flat`.
    began_in_format_1 = layout["obs"].get("flat", "images" not in layout["obs"])
    layout = of_onnx(layout)
    if began_in_format_1 and (options := layout["actions"].get("size")):
        layout["obs"]["mask"] = {"counts": [options], "observed": False, "required": False}
    return layout


def settled(layout: Layout, env: gym.Env[Any, Any]) -> Layout:
    """A mask that is not required becomes so if `env` gives masks, and is dropped otherwise."""
    if not (mask := layout.obs.mask) or mask.required or may_lack_masks(env):
        return layout
    mask = dataclasses.replace(mask, required=True) if has_masks(env) else None
    return Layout(dataclasses.replace(layout.obs, mask=mask), layout.actions)


def to_resume(checkpoint: dict[str, Any], env: gym.Env[Any, Any]) -> Layout:
    """The layout to go on with. If it gains masks, the checkpoint's training does too, in place."""
    stored, training = Layout.from_dict(checkpoint["layout"]), checkpoint["training"]
    layout = settled(stored, env)
    if layout.obs.mask and layout is not stored:
        training["source"] = {}  # Repeating the running episodes would repeat illegal actions.
        for replay in filter(None, [training["replay"], training["records"]]):
            store, options = replay["store"], layout.actions.size
            store["mask"] = [lane.new_ones(len(lane), options).bool() for lane in store["step"]]
    return layout
