# @package _global_
# Hindsight for goals that are a few steps away.
defaults: [hindsight, _self_]
algo:
  gamma: 0.95
