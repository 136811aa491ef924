# @package _global_
# For bodies and arms that take a hundred thousand steps or more, whatever is hidden of them.
defaults: [plain, _self_]
model:
  core: chrono
  head_sizes: [128, 128]
  layer_norm: true
  action_gain: 2.0
algo:
  lr: 1e-3
  optimiser: soap
  prediction_weight: 0.0
  dynamics_weight: 1.0
  pessimism: 0.0
  target_noise: ${rtd3.td3_or_ddpg:0.1,0.0}
  action_penalty: 0.003
  curiosity: 0.15  # else a body that is paid for staying up learns to stand still
  noise: 0.25
  averaging: 0.02
  anneal_steps: 500000
  final_lr: 1e-4
  final_gamma: 0.995
  final_noise: 0.1
replay:
  capacity: 200000
  batch_size: 32
  sequence_length: 8
  burn_in: 0
  refresh_state: true
  reread_every: 2000
  her_focus: 30  # with hindsight: chance rarely moves an object
train:
  warmup_steps: 4000
  slow_after: 40000
