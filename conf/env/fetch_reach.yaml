# @package _global_
# Move a robot's gripper to a goal, with a sparse reward. Needs the extra `robotics`.
defaults:
  - override /recipe: plain
env:
  id: gymnasium_robotics:FetchReach-v4
algo:
  gamma: 0.95  # the goal is a few steps away
replay:
  her: true
train:
  steps: 10000
eval:
  every: 1000
  episodes: 20
