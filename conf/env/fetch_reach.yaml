# @package _global_
# Move a robot's gripper to a goal, with a sparse reward. Needs the extra `robotics`.
defaults:
  - override /recipe: reach
env:
  id: gymnasium_robotics:FetchReach-v4
train:
  steps: 10000
eval:
  every: 1000
  episodes: 20
