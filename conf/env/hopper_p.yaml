# @package _global_
# PyBullet's hopper with its velocities hidden. Needs the extra `bullet`.
defaults: [ant_p, _self_]
env:
  id: pybullet_envs_gymnasium:HopperBulletEnv-v0
  keep: [0, 1, 2, 6, 7, 8, 10, 12, 14]
