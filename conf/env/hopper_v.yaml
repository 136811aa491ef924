# @package _global_
# PyBullet's hopper with its positions hidden. Needs the extra `bullet`.
defaults: [hopper_p, _self_]
env:
  keep: [3, 4, 5, 9, 11, 13]
model:
  obs_averages: [5, 20, 100]
