# @package _global_
# Wide heads on short windows, which `large` and the presets of the hard tasks build on.
model:
  embedding_size: 64
  head_sizes: [128, 128]
  layer_norm: true
  action_gain: 2.0
algo:
  lr: 1e-3
  prediction_weight: 0.1
  dynamics_weight: 1.0
  pessimism: 0.0
  target_noise: ${rtd3.td3_or_ddpg:0.1,0.0}
  action_penalty: 0.003
replay:
  capacity: 100000
  batch_size: 64
  sequence_length: 4
  burn_in: 0
  refresh_state: true
train:
  warmup_steps: 4000
