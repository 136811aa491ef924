"""The controller's log as episodes. `python from_log.py [KEY=VALUE ...]` trains on them."""

import sys

import pandas as pd

import rtd3

episodes = [
    {
        "observations": day[["error"]],  # one row more than the rest
        "actions": day[["kw"]][:-1],
        "rewards": -day["error"][1:].abs(),
        "terminations": [False] * (len(day) - 1),
        "truncations": [False] * (len(day) - 2) + [True],
        "infos": {"too_hot": day["error"][1:].clip(lower=0)},
    }
    for _, day in pd.read_csv("log.csv").groupby("day")
]

if __name__ == "__main__":
    rtd3.train("env=heater:Heater", "env.max_episode_steps=100", *sys.argv[1:], episodes=episodes)
