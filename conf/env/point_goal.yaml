# @package _global_
# Steer a puck whose velocity is hidden to a small target. The reward is too sparse to learn from
# without hindsight.
defaults:
  - override /recipe: plain
env:
  id: rtd3.envs.probes:PointGoal
replay:
  her: true
eval:
  episodes: 50
