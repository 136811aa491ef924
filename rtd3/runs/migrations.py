"""From the training state of an earlier format to today's, in place."""

import math
from typing import Any

import numpy as np
import torch

from rtd3.envs.layout import Layout
from rtd3.replay.reward_limit import RewardLimit
from rtd3.settings.stored import completed


def from_format_1(contents: dict[str, Any]) -> None:
    training, history = contents["training"], contents["history"]
    layout, model = Layout.from_dict(contents["layout"]), completed(contents["settings"])["model"]
    averages = layout.obs.size * len(model["obs_averages"]) * model["lstm"]
    _learner(training["algorithm"])
    _replay(training["replay"], [layout.obs.size, averages, layout.actions.size, 1])
    training["source"] = _source(training.pop("collectors"), contents, layout.obs.size, averages)
    training["statistics"] = [{"moments": x} for x in training.pop("moments")]
    if best := history["best"]:
        best["mean_return"] = max(row["mean_return"] for row in history["evaluations"])
        best["score"] = best["mean_return"]


def _learner(state: dict[str, Any]) -> None:
    names = {"actor_optimiser": "actor", "critic_optimiser": "critic", "optimiser": "critic"}
    state["optimisers"] = {new: state.pop(old) for old, new in names.items() if old in state}
    count, means = (state["modules"].pop(f"scale.{name}").tolist() for name in ("count", "means"))
    state["scale"] = {"count": int(count), "means": means, "peaks": [0.0, 0.0]}
    state["predictor_rank"] = math.inf
    state.setdefault("rng", {})


def _replay(state: dict[str, Any], widths: list[int]) -> None:
    """A step was one row: the observation, its averages, the action and the reward."""
    store, limit = state["store"], RewardLimit()
    lanes = [lane.split(widths, dim=1) for lane in store.pop("inputs")]
    store["vector"], store["averages"], store["action"], _ = zip(*lanes, strict=True)
    store["state"] = store.pop("states")
    if hindsight := state.get("hindsight"):
        store["achieved_goal"], store["desired_goal"] = hindsight["achieved"], hindsight["desired"]
    for rewards, steps, ends in zip(
        store["reward"], store["step"], store["terminated"], strict=True
    ):
        for reward, end in zip(rewards[steps > 0].tolist(), ends[steps > 0].tolist(), strict=True):
            limit.add(reward, end)
    state["limit"] = limit.state_dict()


def _source(
    copies: list[Any], contents: dict[str, Any], size: int, averages: int
) -> dict[str, Any]:
    model, vectors, states = contents["settings"]["model"], [], []
    for copy in copies:
        vector, state = torch.zeros(size), torch.zeros(1)  # One that is not running has neither.
        if episode := copy.get("episode"):
            vector, before = episode["obs"], episode["prev_obs"]
            kept = before[
                size * (not (model["lstm"] and model["obs_difference"])) : size + averages
            ]
            state = torch.cat([torch.ones(1), kept, *episode["states"]])
        vectors.append(vector)
        states.append(state)
    width = max(map(len, states))
    state = torch.stack([x.expand(width) for x in states])
    return {"copies": copies, "vector": np.stack(vectors), "state": state, "plan": {}}
