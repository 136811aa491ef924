# @package _global_
# Recurrent TD3 with few additions: an LSTM, Adam, n-step returns, burn-in and the critics' minimum.
model:
  core: lstm
  layer_norm: false
  reward_head: false
  action_gain: 1.0
  effect_size: 0
algo:
  gamma: 0.98
  tau: 0.05
  optimiser: adam
  n_step: 3
  trace_decay: 0.0
  prediction_weight: 1.0
  pessimism: 1.0
  action_penalty: 0.0
  smoothness: 0.0
  noise: ${rtd3.open:0.2}
  calm_episodes: 0.0
  pushes: 0.0
  averaging: 0.0
  anneal_steps: null
  final_lr: null
replay:
  capacity: ${rtd3.open:1000000}
  batch_size: 16
  sequence_length: 16
  burn_in: ${rtd3.open:4}
  refresh_state: false
  reread_every: 0
  her_focus: 1.0
train:
  slow_after: null
