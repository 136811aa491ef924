"""From an earlier format of checkpoints to today's."""

import dataclasses
from typing import Any

import numpy as np
import torch

from rtd3.learner.feedback import Feedback
from rtd3.learner.losses.prediction import RANK
from rtd3.learner.schedules import annealed
from rtd3.learner.soap import LONGEST_SIDE
from rtd3.learner.takeover import Takeover, most_doublings
from rtd3.nets.moments import inliers, widen
from rtd3.replay.horizon import Horizon
from rtd3.replay.outliers import RewardOutliers
from rtd3.runs import layout_migrations
from rtd3.runs.fingerprint import fingerprint_of
from rtd3.runs.history import FIRST_CUT
from rtd3.runs.settings_migrations import upgraded
from rtd3.settings.parsing import to_settings
from rtd3.spaces.layout import Layout
from rtd3.spaces.observations import GOAL_KEYS

_SCALERS = ("inputs.scaler", "goal_scaler", "privileged_scaler")


def upgrade_policy(contents: dict[str, Any]) -> None:
    """What best.pt and last.pt have in common, in place."""
    if contents["format_version"] < 3:
        _policy(contents)


def upgrade_training(contents: dict[str, Any]) -> None:
    """What last.pt holds besides, in place. It reads the whole replay."""
    if "training" in contents:
        for migrate in (_from_format_1, _from_format_2)[contents["format_version"] - 1 :]:
            migrate(contents)


def _policy(contents: dict[str, Any]) -> None:
    """It keeps the fingerprint that it had, so that its files of episodes can be continued."""
    settings, weights = contents["settings"], contents["policy"]
    contents["fingerprint"] = fingerprint_of(settings["model"], contents["layout"], weights)
    contents["settings"], contents["policy"] = upgraded(settings), _with_squashing(weights)
    contents["layout"] = layout_migrations.of_checkpoint(contents["layout"])


def _with_squashing(weights: dict[str, Any]) -> dict[str, Any]:
    """Before format 3 a scaler clipped at 10 deviations, which is a squashing without a tail."""
    own = (name for name in _SCALERS if f"{name}.mean" in weights)
    return {f"{name}.squashing": torch.tensor([10.0, 0.0]) for name in own} | weights


def _from_format_2(contents: dict[str, Any]) -> None:
    training = contents["training"]
    if best := contents["history"]["best"]:
        _policy(best)
    cut = (x for x in contents["history"]["evaluations"] if x["mean_length"] == FIRST_CUT)
    contents["history"]["long_evaluations"] = {str(x["step"]): (FIRST_CUT, True) for x in cut}
    contents["history"]["controller_return"] = None  # It is played again, for each episode's.
    for optimiser in training["algorithm"]["optimisers"].values():
        if "axes" in optimiser:
            _without_long_axes(optimiser)
    _added_losses(training["algorithm"])
    gamma = annealed(to_settings(contents["settings"]).algo, contents["steps"]).gamma
    training["algorithm"] |= {"running": {}, "gamma": gamma, "feedback": _feedback(contents)}
    training["algorithm"]["scale"]["horizon"] = 0.0
    _exploration(training["source"], contents)
    training["statistics"] = {"fitted": {}, "has_named": False, "extremes": _extremes(contents)}
    for replay in filter(None, [training["replay"], training.setdefault("records", None)]):
        store, outliers, horizon = replay["store"], RewardOutliers(), Horizon()
        for rewards, steps, ends in zip(
            *map(store.get, ("reward", "step", "terminated")), strict=True
        ):
            outliers.add(rewards[steps > 0].numpy())
            horizon.add(steps[steps > 0].numpy(), ends[steps > 0].numpy())
        replay |= {"outliers": outliers.state_dict(), "horizon": horizon.state_dict()}


def _extremes(contents: dict[str, Any]) -> np.ndarray:
    """Before format 3 a checkpoint kept no ranges, so those of its replay stand in."""
    obs, training = Layout.from_dict(contents["layout"]).obs, contents["training"]
    stores = [x["store"] for x in (training["replay"], training.get("records")) if x]
    extremes = np.full((2, obs.size + obs.goal_size), np.nan)
    if len(vectors := torch.cat([lane for x in stores for lane in x["vector"]]).numpy()):
        for column in range(obs.size):
            widen(extremes[:, column : column + 1], inliers(vectors[None, :, column]))
        for leaf in obs.goal_leaves:
            goals = torch.cat([lane for x in stores for key in GOAL_KEYS for lane in x[key]])
            widen(extremes[:, obs.size :], inliers(leaf.encode_stored(goals.numpy()).T))
    return extremes


def _feedback(contents: dict[str, Any]) -> dict[str, Any]:
    """Before format 3 a leash lengthened by the clock. The policy keeps what it had by then, and
    its latest returns are the level to keep."""
    settings = to_settings(contents["settings"])
    doublings = max(contents["steps"] - settings.train.warmup_steps, 0) / settings.data.leash_steps
    most = most_doublings(settings.data)
    takeover = Takeover(max(min(doublings, most), 0.0), [*contents["history"]["recent_returns"]])
    return Feedback(settings).state_dict() | {"takeover": dataclasses.asdict(takeover)}


def _without_long_axes(soap: dict[str, Any]) -> None:
    """Before format 3, SOAP had axes for sides of up to 1024. The moments lie along those."""
    saved, soap["axes"] = iter(soap["axes"]), []
    for i, mean in enumerate(soap["means"]):
        sides = mean.shape[-2:]
        if mean.ndim not in (2, 3) or mean.is_complex() or not all(1 < n <= 1024 for n in sides):
            continue
        *_, left, right = own = [next(saved) for _ in range(4)]
        if max(sides) <= LONGEST_SIDE:
            soap["axes"] += own
        else:
            soap["means"][i] = left @ mean @ right.mT
            soap["squares"][i] = left.square() @ soap["squares"][i] @ right.square().mT


def _added_losses(learner: dict[str, Any]) -> None:
    learner["modules"] = modules = _with_squashing(learner["modules"])
    for old, new in ("predictor.", "prediction."), ("informer.", "privileged.linear."):
        for name in [name for name in modules if name.startswith(old)]:
            modules[name.replace(old, new)] = modules.pop(name)
    # A run that began in format 1 has wide predictors at full size, last in the critics' optimiser.
    optimiser, later = learner["optimisers"]["critic"], 0
    for name in "dynamics.linear", "prediction.linear":
        if (weight := modules.get(f"{name}.weight")) is None:
            continue
        later += 2
        if min(weight.shape) > 2 * RANK:
            left, sizes, right = torch.linalg.svd(weight, full_matrices=False)
            del modules[f"{name}.weight"]
            roots = sizes[:RANK].sqrt()
            factors = roots[:, None] * right[:RANK], left[:, :RANK] * roots
            modules[f"{name}.0.weight"], modules[f"{name}.1.weight"] = factors
            modules[f"{name}.1.bias"] = modules.pop(f"{name}.bias")
            for moments in optimiser["means"], optimiser["squares"]:
                moments[-later : 1 - later] = map(torch.zeros_like, factors)
            later += 1


def _exploration(source: dict[str, Any], contents: dict[str, Any]) -> None:
    """Format 1 drew no noise ahead, and had no images or repeated actions.
    Before format 3, the noise was the same in each episode."""
    source |= {"images": {}} | source
    size = Layout.from_dict(contents["layout"]).actions.size
    workers = filter(None, source.get("workers", ()))
    for index, copy in enumerate(x for own in (source, *workers) for x in own.get("copies", ())):
        rng = np.random.default_rng([contents["settings"]["seed"], index]).bit_generator.state
        own = copy["exploration"]
        own = own["noise"] if "epsilon" in own else own
        own |= {"used": 0, "episode": 0} | own
        copy.setdefault("pushes", {"rng": rng, "values": [[0.0] * size, False, False, 0, 0]})


def _from_format_1(contents: dict[str, Any]) -> None:
    training, history = contents["training"], contents["history"]
    layout, model = Layout.from_dict(contents["layout"]), contents["settings"]["model"]
    averages = layout.obs.size * len(model["obs_averages"]) * model["lstm"]
    _learner(training["algorithm"])
    _replay(training["replay"], [layout.obs.size, averages, layout.actions.size, 1])
    training["source"] = _source(training.pop("collectors"), contents, layout.obs.size, averages)
    if best := history["best"]:
        best["mean_return"] = max(row["mean_return"] for row in history["evaluations"])
        best["score"] = best["mean_return"]


def _learner(state: dict[str, Any]) -> None:
    names = {"actor_optimiser": "actor", "critic_optimiser": "critic", "optimiser": "critic"}
    state["optimisers"] = {new: state.pop(old) for old, new in names.items() if old in state}
    count, means = (state["modules"].pop(f"scale.{name}").tolist() for name in ("count", "means"))
    state["scale"] = {"count": int(count), "means": means, "peaks": [0.0, 0.0]}
    state.setdefault("rng", {})


def _replay(state: dict[str, Any], widths: list[int]) -> None:
    """A step was one row: the observation, its averages, the action and the reward."""
    store = state["store"]
    lanes = [lane.split(widths, dim=1) for lane in store.pop("inputs")]
    store["vector"], store["averages"], store["action"], _ = zip(*lanes, strict=True)
    store["state"] = store.pop("states")
    if hindsight := state.get("hindsight"):
        store["achieved_goal"], store["desired_goal"] = hindsight["achieved"], hindsight["desired"]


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
