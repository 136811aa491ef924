"""One copy of the environment, and its running episode."""

from array import array
from collections.abc import Callable
from typing import Any

import numpy as np

from rtd3.acting.curriculum import Curriculum
from rtd3.acting.source import Assignment
from rtd3.envs import calls
from rtd3.envs.make import Env
from rtd3.spaces.given_actions import applied_in, read_applied


class Copy:
    """An episode's seed and actions lead a new environment back to where this one is."""

    def __init__(self, seed: Any, curriculum: Curriculum) -> None:
        self._rng, self.curriculum = np.random.default_rng(seed), curriculum
        self.running, self.seed, self.actions = False, 0, array("f")
        self.total_reward, self.length = 0.0, 0

    def reset(self, env: Env) -> Any:
        # Above the seeds that people pick for evaluation.
        self.seed, self.actions = int(self._rng.integers(2**24, 2**31)), array("f")
        self.running, self.total_reward, self.length = True, 0.0, 0
        self.curriculum.advance(env)
        return calls.reset(env, self.seed)

    def step(self, env: Env, action: Any, chosen: bytes) -> tuple[Any, float, bool, bool, Any]:
        """`chosen` is the action in the agent's units."""
        self.length += 1
        _, reward, terminated, truncated, _ = result = calls.step(env, action)
        self.actions.frombytes(chosen)
        self.total_reward += reward
        self.running = not (terminated or truncated)
        return result

    def state_dict(self) -> dict[str, Any]:
        state: dict[str, Any] = {"rng": self._rng.bit_generator.state}
        state["curriculum"] = self.curriculum.state_dict()
        if self.running:
            actions = np.array(self.actions, np.float32)
            state["episode"] = {
                "seed": self.seed,
                "actions": actions,
                "total_reward": self.total_reward,
            }
        return state

    def load_state_dict(
        self, state: dict[str, Any], env: Env, job: Assignment, watch: Callable[..., None] | None
    ) -> tuple[Any, float, Any]:
        """Repeat the episode. If it is `running` then: its observation, last reward and action.

        `watch` is shown each observation, and with the first the seed.
        """
        layout, applied = job.layout, job.settings.env.applied_action
        self._rng.bit_generator.state = state["rng"]
        if curriculum := state.get("curriculum"):
            self.curriculum.load_state_dict(curriculum)
            self.curriculum.repeat(env)
        obs, reward, inner = None, 0.0, np.zeros(layout.actions.size, np.float32)
        if episode := state.get("episode"):
            self.running, self.seed = True, episode["seed"]
            obs = calls.reset(env, self.seed)
            if watch:
                watch(obs, self.seed)
            for chosen in episode["actions"].numpy().reshape(-1, 1, layout.actions.size):
                if layout.obs.mask and not np.array_equal(layout.legal(chosen, obs), chosen):
                    self.running = False  # It has gone another way, where this action is illegal.
                    break
                actions, inner = layout.actions.apply(chosen.copy())
                obs, reward, *_, info = self.step(
                    env, layout.actions.rows(actions)[0], chosen.tobytes()
                )
                if not self.running:
                    break
                if applied:
                    inner = read_applied(layout.actions, [applied_in(info, applied)], 1)
                if watch:
                    watch(obs)
            self.running &= self.total_reward == episode["total_reward"]
        return obs, reward, inner
