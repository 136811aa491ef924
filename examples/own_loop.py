"""Learn on the running plant, as a correction of its controller: `python own_loop.py`."""

from from_log import episodes
from heater import Heater

import rtd3

plant = Heater()  # In your program, the sensors and the actuators stand here.
with rtd3.Agent(
    plant.observation_space,
    plant.action_space,
    "data.correction=0.1",  # at most 1 of the 10 kW
    "+train.limits.too_hot=0.2",  # degrees above the set point, on average
    folder="outputs/heater",
    controller="pi:PI",
    episodes=episodes,
) as agent:
    for day in range(200):
        obs, _ = plant.reset(seed=1000 + day)
        for step in range(100):
            obs, reward, _, _, info = plant.step(agent.act(obs))
            agent.observe(obs, reward, truncated=step == 99, info=info)
