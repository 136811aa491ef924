"""Running an ONNX file beside the policy that it came from."""

from collections import defaultdict
from typing import Any

import gymnasium as gym
import numpy as np

from rtd3.deploy.net_policy import Memory
from rtd3.deploy.onnx_policy import OnnxStep
from rtd3.deploy.saved import SavedPolicy
from rtd3.envs import calls
from rtd3.envs.actions import BoxActions
from rtd3.envs.make import Env

EPISODES, MAX_STEPS = 3, 300


def wrong_dtype(saved: SavedPolicy, env: Env, seed: int) -> str | None:
    """In words, an observation that its space's dtype rounds, and so the file would."""
    obs, layout = calls.reset(env, seed), saved.layout.obs
    for leaf in layout.leaves + layout.goal_leaves:
        if not np.can_cast(found := leaf.read(obs).dtype, leaf.dtype) and leaf.dtype == "float16":
            return leaf.wrong_dtype(found)
    return None


def largest_difference(
    saved: SavedPolicy, onnx: OnnxStep, env: Env, seed: int
) -> tuple[float, int]:
    """The largest difference in any action or state, and the steps compared.

    Both get the same history and carry their own state. Continuous actions count in units of half
    their range, discrete ones by the difference in their values, states relative to their size.
    """
    layout, memory = saved.layout, Memory(saved.net())
    differences, actions = [], layout.actions
    for episode in range(EPISODES):
        obs, reward = calls.reset(env, seed + episode), 0.0
        memory.reset()
        carried = onnx.start()
        for _ in range(MAX_STEPS):
            output = memory.read(layout.obs.encode(obs), layout.obs.encode_goal(obs), reward)
            action, memory.prev_action = actions.apply(actions.greedy(output))
            # The second row is always at an episode's start: the rows must not affect each other.
            now, fresh = onnx.observe(obs) | carried, onnx.observe(obs) | onnx.start()
            rows = {name: np.concatenate([now[name], fresh[name]]) for name in now}
            theirs, state = (result[:1] for result in onnx.session.run(None, rows))

            if isinstance(actions, BoxActions):
                gaps = np.abs(theirs.astype(float) - action).ravel()[actions.free]
                gaps /= actions.radius[actions.free]
            else:
                gaps = output.max() - output[theirs - actions.start]
            ours = memory.states[0]
            drift = np.abs(state[0, state.shape[1] - len(ours) :] - ours) / np.maximum(
                np.abs(ours), 1
            )
            differences.append(np.concatenate([gaps, drift]).max())

            told = {"state": state, "prev_action": np.array(action)[None]}
            obs, reward, terminated, truncated, _ = calls.step(env, action)
            told["prev_reward"] = np.array([reward], np.float32)
            carried = {name: told[name] for name in carried}
            if terminated or truncated:
                break
    return float(np.max(differences)), len(differences)


class RandomObservations(gym.Env[Any, Any]):
    """Stands in for an environment that cannot be made here, with its observations' statistics."""

    def __init__(self, saved: SavedPolicy) -> None:
        self._layout, net = saved.layout.obs, saved.net()
        parts = [(net.inputs.scaler, net.sizes.obs), (net.goal_scaler, net.sizes.goal)]
        self._mean = np.concatenate([scaler.mean[:size] for scaler, size in parts])
        self._scale = np.concatenate([scaler.scale[:size] for scaler, size in parts])

    def _observe(self) -> Any:
        def tree() -> defaultdict[Any, Any]:
            return defaultdict(tree)

        rng, root = self.np_random, tree()
        numbers = rng.normal(self._mean, 1 / self._scale)
        for leaf in self._layout.leaves + self._layout.goal_leaves:
            value, numbers = numbers[: leaf.size] + (leaf.origin or 0), numbers[leaf.size :]
            if leaf.categories:
                value = np.array([start + rng.integers(count) for start, count in leaf.categories])
            *parents, name = ["obs", *leaf.path]
            node = root
            for key in parents:
                node = node[key]
            node[name] = value.astype(leaf.dtype).reshape(leaf.kept_shape)
        return root["obs"]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self._observe(), self.np_random.normal(), False, False, {}
