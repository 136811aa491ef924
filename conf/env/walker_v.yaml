# @package _global_
# PyBullet's walker with its positions hidden. Needs the extra `bullet`.
defaults: [ant_v, _self_]
env:
  id: pybullet_envs_gymnasium:Walker2DBulletEnv-v0
  keep: [3, 4, 5, 9, 11, 13, 15, 17, 19]
algo:  # With the shared settings it keeps falling. These favour staying up over moving on.
  gamma: 0.99
  final_gamma: 0.995
  n_step: 5
  pessimism: 1.0
