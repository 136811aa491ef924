# @package _global_
# Make a fully observed cheetah run. Needs the extra `mujoco`.
env:
  id: HalfCheetah-v5
train:
  steps: 100000
  log_every: 1000
eval:
  every: 10000
  episodes: 10
