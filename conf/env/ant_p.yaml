# @package _global_
# PyBullet's ant with its velocities hidden. Needs the extra `bullet`.
# The other seven occluded tasks build on this one. As in the papers, all see the previous reward.
defaults: [locomotion, _self_]
env:
  id: pybullet_envs_gymnasium:AntBulletEnv-v0
  keep: [0, 1, 2, 6, 7, 8, 10, 12, 14, 16, 18, 20, 22, 24, 25, 26, 27]
model:
  # The change and the averages say nearly all, so a small core on short windows leaves time for
  # more updates.
  hidden_size: 16
  embedding_size: 16
  prev_reward: true
  obs_averages: [10]
algo:
  prediction_weight: 0.0
  noise: 0.25
  anneal_steps: 500000
  final_lr: 1e-4
  final_gamma: 0.992
  final_noise: 0.1
replay:
  capacity: 200000
  batch_size: 128
  sequence_length: 2
train:
  steps: 500000
  updates_per_step: 0.33
eval:
  every: 20000
