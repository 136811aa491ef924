# @package _global_
# PyBullet's walker with its positions hidden. Needs the extra `bullet`.
defaults: [walker_p, _self_]
env:
  keep: [3, 4, 5, 9, 11, 13, 15, 17, 19]
model:
  obs_averages: [5, 20, 100]
