# @package _global_
# Push a block to a goal, with a sparse reward. Needs the extra `robotics`.
defaults: [fetch_reach, _self_]
env:
  id: gymnasium_robotics:FetchPush-v4
model:
  head_sizes: [256, 256]
train:
  steps: 500000
  warmup_steps: 10000
eval:
  every: 10000
  episodes: 50
