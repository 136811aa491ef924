# @package _global_
# PyBullet's hopper with its velocities hidden. Needs the extra `bullet`.
defaults: [ant_p, _self_]
env:
  id: pybullet_envs_gymnasium:HopperBulletEnv-v0
  keep: [0, 1, 2, 6, 7, 8, 10, 12, 14]
# A body that can fall must look further ahead, or it learns to dive forwards.
algo:
  gamma: 0.99
  n_step: 5
  pessimism: 0.3
  noise: 0.2
replay:
  batch_size: 32
  sequence_length: 8
