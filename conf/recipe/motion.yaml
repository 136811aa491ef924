# @package _global_
# For readings that move smoothly, where what is hidden shows in the last few steps.
model:
  layer_norm: true
  action_gain: 5.0
algo:
  gamma: 0.985
  n_step: 5
  prediction_weight: 0.5
  pessimism: 0.3
  action_penalty: 0.003
  noise: 0.3
  pushes: 0.12
  averaging: 0.03
  anneal_steps: 100000
  final_lr: 5e-4
  final_gamma: 0.997
replay:
  burn_in: 0
  refresh_state: true
train:
  slow_after: 3000
