"""Acting with the networks. Training, evaluation and `rtd3.load` all go through `Memory`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rtd3.deploy.policy import required_reward
from rtd3.envs.layout import Layout
from rtd3.nets import single_step
from rtd3.nets.encoder import AnyEncoder
from rtd3.nets.policy_net import PolicyNet


class Memory:
    """All that one episode carries from step to step. The networks carry nothing."""

    def __init__(self, net: PolicyNet, also: Sequence[AnyEncoder] = ()) -> None:
        """`also` are more encoders to keep a state for: the critics', if they have their own."""
        self._net, self._encoders = net, [net.encoder, *also]
        self._extend = single_step.averages_step(net.inputs)
        self._join = single_step.inputs_step(net.inputs)
        self._scale = single_step.scaler_step(net.inputs.scaler)
        self._scale_goal = single_step.scaler_step(net.goal_scaler)
        self._steps = [single_step.encoder_step(encoder) for encoder in self._encoders]
        self._head = single_step.head_step(net.head)
        self.reset()

    def reset(self) -> None:
        """The one place where the state is reset."""
        self.states = [encoder.initial_state().detach().numpy() for encoder in self._encoders]
        self.prev_obs: np.ndarray | None = None  # extended
        self.prev_action = np.zeros(self._net.sizes.action, np.float32)

    @np.errstate(under="ignore")
    def extended(self, obs: np.ndarray) -> np.ndarray:
        """The next observation followed by its running averages, as `read` will take it in."""
        return self._extend(obs, self.prev_obs)

    @np.errstate(under="ignore")
    def read(self, obs: np.ndarray, goal: np.ndarray | None, prev_reward: float) -> np.ndarray:
        """Take in one step and return the head's output. The caller sets `prev_action`."""
        obs = self._extend(obs, self.prev_obs)
        if self.prev_obs is None:
            self.prev_obs, prev_reward = obs, 0.0
        self.unscaled = self._join(obs, self.prev_obs, self.prev_action, prev_reward)
        inputs, states, self.prev_obs = self._scale(self.unscaled), self.states, obs
        features, states[0] = self._steps[0](inputs, states[0])
        for i in range(1, len(states)):
            _, states[i] = self._steps[i](inputs, states[i])
        if goal is not None:
            features = np.concatenate((features, self._scale_goal(goal)))
        return self._head(features)


class NetPolicy:
    def __init__(self, net: PolicyNet, layout: Layout) -> None:
        self._obs, self._actions = layout.obs, layout.actions
        self._memory = Memory(net)
        self._reads_reward = net.inputs.reward

    def reset(self) -> None:
        self._memory.reset()

    def act(self, obs: Any, reward: float | None = None) -> Any:
        memory, actions = self._memory, self._actions
        needed = self._reads_reward and memory.prev_obs is not None
        prev_reward = required_reward(reward) if needed else 0.0
        output = memory.read(self._obs.encode(obs), self._obs.encode_goal(obs), prev_reward)
        action, memory.prev_action = actions.apply(actions.greedy(output))
        return action
