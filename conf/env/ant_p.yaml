# @package _global_
# PyBullet's ant with its velocities hidden. Needs the extra `bullet`.
# The other seven occluded tasks build on this one. As in the papers, all see the previous reward.
defaults: [locomotion, _self_]
env:
  id: pybullet_envs_gymnasium:AntBulletEnv-v0
  keep: [0, 1, 2, 6, 7, 8, 10, 12, 14, 16, 18, 20, 22, 24, 25, 26, 27]
model:
  prev_reward: true
  obs_averages: [10]
algo:
  noise: 0.25
train:
  steps: 500000
  updates_per_step: 0.25
eval:
  every: 20000
