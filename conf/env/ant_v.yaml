# @package _global_
# PyBullet's ant with its positions hidden. Needs the extra `bullet`.
defaults: [ant_p, _self_]
env:
  keep: [3, 4, 5, 9, 11, 13, 15, 17, 19, 21, 23]
