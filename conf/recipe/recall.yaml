# @package _global_
# For tasks that turn on single events long ago, such as a cue or a card, rather than on a motion.
model:
  core: lstm+lru
  layer_norm: true
  reward_head: true
algo:
  gamma: 0.99
  tau: 0.2
  prediction_weight: 0.0  # where the next observation is chance, its noise drowns what matters
  action_penalty: 0.001
  anneal_steps: ${train.steps}
  final_lr: 3e-4
replay:
  batch_size: 12
  sequence_length: 128
  burn_in: 0
  refresh_state: true
train:
  updates_per_step: 0.025
