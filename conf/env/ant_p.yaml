# @package _global_
# PyBullet's ant with its velocities hidden. Needs the extra `bullet`.
# The other seven occluded tasks build on this one.
defaults: [locomotion, _self_]
env:
  id: pybullet_envs_gymnasium:AntBulletEnv-v0
  keep: [0, 1, 2, 6, 7, 8, 10, 12, 14, 16, 18, 20, 22, 24, 25, 26, 27]
train:
  steps: 800000
eval:
  every: 20000
