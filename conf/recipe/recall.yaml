# @package _global_
# For tasks that turn on single events long ago, such as a cue or a card, rather than on a motion.
model:
  core: lstm+lru
  layer_norm: true
  reward_head: true
  action_gain: 10.0
algo:
  gamma: 0.99
  tau: 0.2
  prediction_weight: 0.0  # where the next observation is chance, its noise drowns what matters
  action_penalty: 0.001
  pushes: 0.12
  averaging: 0.03
  anneal_steps: 200000
  final_lr: 5e-4
replay:
  capacity: 400000  # a step's state is large
  batch_size: 12
  sequence_length: 128
  least_steps: 512
  burn_in: 0
  refresh_state: true
train:
  updates_per_step: 0.03
  slow_after: 30000
