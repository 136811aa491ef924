# @package _global_
# PyBullet's walker with its positions hidden. Needs the extra `bullet`.
defaults: [ant_p, _self_]
env:
  id: pybullet_envs_gymnasium:Walker2DBulletEnv-v0
  keep: [3, 4, 5, 9, 11, 13, 15, 17, 19]
