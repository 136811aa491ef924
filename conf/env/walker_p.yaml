# @package _global_
# PyBullet's walker with its velocities hidden. Needs the extra `bullet`.
defaults: [ant_p, _self_]
env:
  id: pybullet_envs_gymnasium:Walker2DBulletEnv-v0
  keep: [0, 1, 2, 6, 7, 8, 10, 12, 14, 16, 18, 20, 21]
