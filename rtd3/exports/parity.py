"""Running an ONNX file beside the policy that it came from."""

from typing import Any

import gymnasium as gym
import numpy as np

from rtd3.envs import calls
from rtd3.envs.make import Env
from rtd3.exports.onnx_policy import OnnxModel
from rtd3.runs.saved_policy import SavedPolicy
from rtd3.spaces import trees
from rtd3.spaces.images import Image
from rtd3.spaces.masks import WithBase, WithMask

EPISODES, MAX_STEPS = 3, 300


def wrong_dtype(saved: SavedPolicy, env: Env, seed: int) -> str | None:
    """In words, an observation that its space's dtype rounds, and so the file would."""
    obs, layout = calls.reset(env, seed), saved.layout.obs
    for leaf in layout.arrays:
        if not np.can_cast(found := leaf.read(obs).dtype, leaf.dtype) and leaf.dtype == "float16":
            return leaf.wrong_dtype(found)
    return None


def largest_difference(
    saved: SavedPolicy, onnx: OnnxModel, env: Env, seed: int
) -> tuple[float, int]:
    """The largest difference in any action or state, and the steps compared.

    Both get the same history and carry their own state. Continuous actions count in units of half
    their range, discrete ones by the difference in their values, states relative to their size.
    """
    layout, ours = saved.layout, saved.model()
    differences, actions = [], layout.actions
    for episode in range(EPISODES):
        obs, reward = calls.reset(env, seed + episode), 0.0
        # The second row is always at an episode's start: the rows must not affect each other.
        state, their_state = np.zeros((2, 2, ours.state_size), np.float32)
        inner = np.zeros((2, actions.size), np.float32)
        for _ in range(MAX_STEPS):
            values = [np.stack([x, x]) for x in layout.obs.read(obs)]
            with np.errstate(under="ignore"):
                rewards = np.full(2, reward, np.float32)
            seen = layout.obs.encode(values)
            output, state, *_ = ours.step(seen, inner, rewards, state)
            output = layout.corrected(output[:, : actions.size], seen["vector"])
            _, theirs, their_state = onnx.act(values, inner, rewards, their_state)
            action, inner = actions.apply(actions.greedy(output))

            apart = gaps(output, actions.inner(action), theirs, actions.continuous)
            drift = np.abs(their_state.astype(float) - state) / np.maximum(np.abs(state), 1)
            differences.append(np.append(apart, drift).max())

            state[1] = their_state[1] = 0
            obs, reward, terminated, truncated, _ = calls.step(env, actions.rows(action)[0])
            if terminated or truncated:
                break
    return float(np.max(differences)), len(differences)


def gaps(output: np.ndarray, ours: np.ndarray, theirs: np.ndarray, continuous: int) -> np.ndarray:
    """How much worse `theirs` stands for the `output` than `ours` does. Both are inner actions."""
    # Halfway between two values of a coarse dtype, both are right.
    numbers = (np.abs(theirs - output) - np.abs(ours - output))[:, :continuous]
    return np.append(numbers, (output * (ours - theirs))[:, continuous:].sum(axis=1))


class RandomObservations(gym.Env[Any, Any]):
    """Stands in for an environment that cannot be made here, with its observations' statistics."""

    def __init__(self, saved: SavedPolicy) -> None:
        self._layout, net = saved.layout.obs, saved.model().net
        parts = [(net.inputs.scaler, net.sizes.obs), (net.goal_scaler, net.sizes.goal)]
        self._mean = np.concatenate([scaler.mean[:size] for scaler, size in parts])
        self._scale = np.concatenate([scaler.scale[:size] for scaler, size in parts])

    def _observe(self) -> Any:
        rng, values, base = self.np_random, list[Any](), list[Any]()
        numbers = rng.normal(self._mean, 1 / self._scale)
        for leaf in self._layout.arrays:
            if isinstance(leaf, Image):
                value: Any = rng.integers(8 if leaf.symbols else 256, size=leaf.size)
            else:
                value, numbers = numbers[: leaf.size] + (leaf.origin or 0), numbers[leaf.size :]
            if leaf.categories:
                value = np.array([start + rng.integers(count) for start, count in leaf.categories])
            (base if leaf.is_base else values).append(
                (leaf.path, value.astype(leaf.dtype).reshape(leaf.kept_shape))
            )
        obs = trees.nested(sorted(values, key=lambda x: repr(x[0])), tuples=False) if values else {}
        if mask := self._layout.mask:
            some = rng.random(mask.choices.size) < 0.5
            return WithMask(obs, some | (mask.choices.draw(rng) > 0))
        return WithBase(obs, trees.nested(base)) if base else obs

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self._observe(), self.np_random.normal(), False, False, {}
