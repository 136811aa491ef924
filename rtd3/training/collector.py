"""One environment copy: it acts, explores, and writes its lane of the replay."""

import math
from array import array
from typing import Any, NamedTuple

import numpy as np

from rtd3.deploy.net_policy import Memory
from rtd3.envs import calls
from rtd3.envs.layout import Layout
from rtd3.envs.make import Env
from rtd3.errors import Rtd3Error
from rtd3.replay.buffer import Replay
from rtd3.training.exploration import Exploration
from rtd3.training.statistics import Screened


class Diverged(Rtd3Error):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"Training diverged: {what} became NaN or infinite. The last good checkpoint is kept. "
            "Resume it with a lower algo.lr, and algo.final_lr if that is set. "
            "See also whether `rtd3 check` reports anything."
        )


class Outcome(NamedTuple):
    reward: float
    info: dict[str, Any]
    ended: bool


class Collector:
    def __init__(
        self,
        lane: int,
        layout: Layout,
        memory: Memory,
        exploration: Exploration,
        replay: Replay,
        moments: tuple[Screened, Screened],
        seed: Any,
    ) -> None:
        self.lane, self.layout, self.memory, self.exploration = lane, layout, memory, exploration
        self.replay = replay
        self._input_moments, self._goal_moments = moments
        self._rng = np.random.default_rng(seed)
        self.running = False
        self._read_at = 0  # the run's step that gave the current observation
        self.total_reward, self.length, self._reward = 0.0, 0, 0.0
        # An episode's seed and actions lead a new environment back to where this one is.
        self._seed, self._actions = 0, array("f")
        self._obs = np.zeros(0, np.float32)
        self._goal: np.ndarray | None = None

    def step(self, env: Env, warming_up: bool, steps: int = 0) -> Outcome:
        """`steps` were taken before this one, by all copies."""
        if not self.running:
            self._read_at = steps
            self._begin(env)
        memory, actions = self.memory, self.layout.actions
        state = np.concatenate(memory.states)  # from before this step is read
        output = memory.read(self._obs, self._goal, self._reward)
        if not math.isfinite(output.sum()):
            raise Diverged("the policy's output")
        self._input_moments.add(memory.unscaled, self._read_at, self.lane, not self.length)
        chosen = self.exploration.explore(actions.greedy(output), warming_up)
        action, memory.prev_action = actions.apply(chosen)

        self.length, self._read_at = self.length + 1, steps + 1
        obs, self._reward, terminated, truncated, info = calls.step(env, action)
        self._obs = self.layout.obs.encode(obs)
        extended = memory.extended(self._obs)
        self.replay.store.add(
            self.lane, state, memory.prev_action, self._reward, extended, terminated, truncated
        )
        self.replay.limit.add(self._reward, terminated)
        self._note_goals(obs, info)
        self._actions.frombytes(chosen.tobytes())
        self.total_reward += self._reward
        self.running = not (terminated or truncated)
        if not self.running:
            self.replay.ended(self.lane)
        return Outcome(self._reward, info, not self.running)

    def _begin(self, env: Env) -> None:
        # Above the seeds that people pick for evaluation.
        self._seed, self._actions = int(self._rng.integers(2**24, 2**31)), array("f")
        self.total_reward, self.length, self.running = 0.0, 0, True
        obs = calls.reset(env, self._seed)
        self.memory.reset()
        self.exploration.reset()
        self._obs = self.layout.obs.encode(obs)
        self.replay.store.begin(self.lane, self.memory.extended(self._obs))
        self._note_goals(obs, {})

    def _note_goals(self, obs: Any, info: dict[str, Any]) -> None:
        if self.replay.hindsight:
            self._goal = self.layout.obs.encode_goal(obs)
            assert self._goal is not None
            achieved = self.replay.hindsight.record(
                self.replay.store.latest_row(self.lane), obs, info
            )
            for goal in (self._goal, achieved):  # Hindsight makes goals of the second.
                self._goal_moments.add(goal, self._read_at, self.lane, False)

    def state_dict(self) -> dict[str, Any]:
        state = {"rng": self._rng.bit_generator.state, "exploration": self.exploration.state_dict()}
        if self.running:
            state["episode"] = {
                "seed": self._seed,
                "actions": np.array(self._actions, np.float32),
                "obs": self._obs,
                "total_reward": self.total_reward,
                "states": self.memory.states,
                "prev_obs": self.memory.prev_obs,
            }
        return state

    def load_state_dict(self, state: dict[str, Any], env: Env) -> bool:
        """Returns False if `env` did not repeat the running episode, which is then given up."""
        self._rng.bit_generator.state = state["rng"]
        self.exploration.load_state_dict(state["exploration"])
        if "episode" not in state:
            return True
        episode, memory = state["episode"], self.memory
        self._seed, self._actions = (
            episode["seed"],
            array("f", episode["actions"].numpy().tobytes()),
        )
        obs = calls.reset(env, self._seed)
        for chosen in episode["actions"].numpy().reshape(-1, self.layout.actions.size):
            action, inner = self.layout.actions.apply(chosen.copy())
            obs, self._reward, terminated, truncated, _ = calls.step(env, action)
            if terminated or truncated:
                return False
            memory.prev_action = inner
            self.total_reward += self._reward
            self.length += 1
        self._obs, self._goal = self.layout.obs.encode(obs), self.layout.obs.encode_goal(obs)
        memory.states = [saved.numpy().copy() for saved in episode["states"]]
        memory.prev_obs = episode["prev_obs"].numpy().copy()
        self.running = self.total_reward == episode["total_reward"] and np.array_equal(
            self._obs, episode["obs"].numpy()
        )
        return self.running
