# @package _global_
# PyBullet's hopper with its positions hidden. Needs the extra `bullet`.
defaults: [ant_p, _self_]
env:
  id: pybullet_envs_gymnasium:HopperBulletEnv-v0
  keep: [3, 4, 5, 9, 11, 13]
