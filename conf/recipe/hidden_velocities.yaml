# @package _global_
# For 500,000 steps of a body whose velocities are hidden. As in the papers, it reads the reward.
defaults: [wide, _self_]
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
  updates_per_step: 0.33
