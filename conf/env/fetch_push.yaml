# @package _global_
# Push a block to a goal, with a sparse reward. Needs the extra `robotics`.
env:
  id: gymnasium_robotics:FetchPush-v4
replay:
  her: true
train:
  steps: 300000
  log_every: 1000
eval:
  every: 20000
  episodes: 50
